//! Gives a rule a second, shorter form for vectors that are far from all edges and obstacles.
//!
//! Most cells lie neither at the grid's edge nor beside a cell that is flagged in a map, such as
//! one outside the domain. One test for the whole vector then saves a select for each neighbour.

use std::collections::BTreeSet;

use carpet_lang::ir::{self, Input, Model, Stmt};
use carpet_lang::{FieldId, Op, Ty};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Kind, Level, Position, Range, Rule, Store, UsualCase};

/// A coordinate up to this is near the first edge.
const NEAR_EDGE: i128 = 8;

/// The rule must have no effect but `Trap`.
pub fn usual_case(rule: &Rule, model: &Model) -> Rule {
    let mut written = BTreeSet::<FieldId>::new();
    for process in &model.processes {
        ir::walk(&process.body, &mut |statement| {
            if let Stmt::Update(update) = statement {
                written.extend(model.substates[update.substate].fields);
            }
        });
    }
    let (live, mut graph) = (rule.live(), rule.graph.clone());
    let (mut exception, mut flags) = (graph.truth(false), graph.number(Ty::I32, 0));
    let mut usual: FxHashMap<Id, Id> = FxHashMap::default();
    for id in live {
        let node = graph[id].clone();
        graph.span = node.span;
        let value = match node.kind {
            Kind::Load { plane, .. }
                if node.range == Range::new(0, 1) && !written.contains(&plane.field()) =>
            {
                let flag = graph.convert(id, Ty::I32);
                flags = graph.or(flags, flag);
                graph.number(node.ty, 0)
            }
            _ if let Some(holds) = usual_truth(&graph, id) => {
                let differs = if holds { graph.not(id) } else { id };
                exception = graph.or(exception, differs);
                graph.truth(holds)
            }
            _ => {
                let operands: Vec<_> = node.operands.iter().map(|it| usual[it]).collect();
                graph.copy(&node, &operands)
            }
        };
        usual.insert(id, value);
    }
    let is_flagged = graph.convert(flags, Ty::Bool);
    let exception = graph.or(exception, is_flagged);
    let stores = rule.stores.iter().map(|&it| Store { value: usual[&it.value], ..it }).collect();
    let effects = usual[&rule.effects];
    let usual = graph.bits(exception).is_none().then_some(UsualCase { exception, stores, effects });
    Rule { graph, usual, ..rule.clone() }
}

/// What a comparison of a coordinate gives for nearly all cells, if that is known.
fn usual_truth(graph: &Graph, id: Id) -> Option<bool> {
    let (Kind::Op(op), &[a, b]) = (graph[id].kind, &graph[id].operands[..]) else { return None };
    let is_coordinate = |id| {
        matches!(base(graph, id), Kind::Position(Position::X | Position::Row | Position::Slice(_)))
    };
    let (limit, is_on_left) = if is_coordinate(a) { (b, true) } else { (a, false) };
    if !is_coordinate(if is_on_left { a } else { b }) || graph[limit].level > Level::Uniform {
        return None;
    }
    match op {
        Op::Eq | Op::Ne => Some(op == Op::Ne),
        Op::Lt | Op::Le if graph[limit].range.high <= NEAR_EDGE => Some(!is_on_left),
        Op::Lt | Op::Le if matches!(base(graph, limit), Kind::Input(Input::Size(_))) => {
            Some(is_on_left)
        }
        _ => None,
    }
}

/// What a value is, give or take a constant.
fn base(graph: &Graph, id: Id) -> Kind {
    match graph.matches(id, Op::Add).or(graph.matches(id, Op::Sub)) {
        Some([value, step]) if graph.bits(step).is_some() => graph[value].kind,
        _ => graph[id].kind,
    }
}
