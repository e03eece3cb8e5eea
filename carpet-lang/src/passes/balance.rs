//! Hands some float additions to the multipliers, as `a * 1 + b`, which has the same bits.
//!
//! Stencils add far more than they multiply, and many processors have separate units for each.

use crate::graph::{Id, Kind, Level, Rule};
use crate::op::Op;

pub fn balance(rule: &Rule) -> Rule {
    let is = |id: Id, ops: &[Op]| {
        let node = &rule.graph[id];
        node.level == Level::Lanes && node.ty.is_float() && ops.iter().any(|&op| node.kind == Kind::Op(op))
    };
    let count = |ops: &[Op]| rule.live().into_iter().filter(|&id| is(id, ops)).count();
    let (additions, products) = (count(&[Op::Add]), count(&[Op::Mul, Op::Fma]));
    let surplus = ((additions + count(&[Op::Sub])).saturating_sub(products) / 2).min(additions);
    let surplus = surplus * std::env::var("BAL").map_or(100, |text| text.parse().unwrap()) / 100;
    let mut owed = 0;
    rule.rewrite(|graph, id, operands| {
        let node = &rule.graph[id];
        owed += if is(id, &[Op::Add]) { surplus } else { 0 };
        if !is(id, &[Op::Add]) || owed < additions {
            return graph.copy(node, operands);
        }
        owed -= additions;
        let one = graph.add(Kind::One, node.ty, &[]);
        graph.op(Op::Fma, node.ty, &[operands[0], one, operands[1]])
    })
}
