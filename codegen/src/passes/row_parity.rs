//! Gives a rule on hexagons a form for odd rows and one for even rows.
//!
//! Where a neighbour lies depends on the row, so the rule chooses between two loads for each. With
//! the parity known, it does the work of a rule on squares.

use carpet_lang::{Op, Ty};

use crate::graph::{Kind, Position, Rule, UsualCase};

/// The rule for vectors whose first slice has a coordinate of this parity.
pub fn row_parity(rule: &Rule, parity: i32) -> Rule {
    let old = &rule.graph;
    rule.rewrite(|graph, id, operands| match old.matches(id, Op::And) {
        Some([row, one])
            if let (Kind::Position(Position::Slice(slice)), Some(1)) =
                (old[row].kind, old.bits(one)) =>
        {
            graph.number(old[id].ty, ((parity + slice) & 1).into())
        }
        _ => graph.copy(&old[id], operands),
    })
}

/// One rule from the two forms, with that for even rows as its usual case.
pub fn join_parities([even, odd]: [&Rule; 2]) -> Rule {
    let Rule { mut graph, stores, effects, .. } = even.pruned();
    let row = graph.add(Kind::Position(Position::Slice(0)), Ty::I32, &[]);
    let parity = graph.with(Op::And, row, 1);
    let exception = graph.convert(parity, Ty::Bool);
    let odd = odd.rewrite_into(graph, |graph, id, operands| graph.copy(&odd.graph[id], operands));
    Rule { usual: Some(UsualCase { exception, stores, effects }), ..odd }
}
