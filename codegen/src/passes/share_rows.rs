//! Computes several slices at once, so that they share loads and partial sums.

use std::collections::BTreeMap;

use carpet_lang::Op;

use crate::graph::{Graph, Id, Kind, Level, Position, Rule, Store};

/// The rule for `count` slices. It must have no effect but `Trap`.
pub fn share_rows(rule: &Rule, count: i32) -> Rule {
    (1..count).fold(rule.pruned(), |joint, shift| {
        let Rule { graph, stores, effects, .. } = joint;
        let next = rule.rewrite_into(graph, |graph, id, operands| {
            let mut node = rule.graph[id].clone();
            match &mut node.kind {
                Kind::Start => return effects,
                Kind::Load { offset: [_, _, slice], .. }
                | Kind::Position(Position::Slice(slice)) => *slice += shift,
                _ => {}
            }
            graph.copy(&node, operands)
        });
        let shifted = next.stores.iter().map(|&store| Store { slice: shift, ..store });
        Rule { stores: stores.into_iter().chain(shifted).collect(), ..next }
    })
}

/// Where in the neighbourhood a value comes from: slice, row and x.
type Place = Option<[i32; 3]>;

/// Adds up integers slice by slice, whichever way the model wrote the sum, so that the sums over
/// overlapping neighbourhoods have parts in common.
pub fn group_sums(rule: &Rule) -> Rule {
    let (old, uses) = (&rule.graph, rule.uses());
    let is_sum = |id: Id| {
        old[id].kind == Kind::Op(Op::Add)
            && old[id].ty.is_integer()
            && old[id].level == Level::Lanes
    };
    // The farthest load that each node depends on, which places it in the neighbourhood.
    let mut place: Vec<Place> = Vec::new();
    let mut is_inner = vec![false; old.len()];
    for id in old.ids() {
        place.push(match old[id].kind {
            Kind::Load { offset: [x, row, slice], .. } => Some([slice, row, x]),
            _ => old[id]
                .operands
                .iter()
                .filter_map(|operand| place[operand.index()])
                .max_by_key(|p| p.map(i32::abs)),
        });
    }
    for id in rule.live().into_iter().filter(|&id| is_sum(id)) {
        for &operand in &old[id].operands {
            is_inner[operand.index()] = is_sum(operand)
                && uses[operand.index()] == 1
                && old[operand].scope == old[id].scope;
        }
    }
    let mut terms: BTreeMap<Id, Vec<(Place, Id)>> = BTreeMap::new();
    rule.rewrite(|graph, id, operands| {
        if !is_sum(id) {
            return graph.copy(&old[id], operands);
        }
        let parts = old[id].operands.iter().zip(operands);
        let parts = parts
            .flat_map(|(was, &now)| terms.remove(was).unwrap_or(vec![(place[was.index()], now)]));
        let mut parts: Vec<_> = parts.collect();
        if is_inner[id.index()] {
            terms.insert(id, parts);
            return operands[0];
        }
        parts.sort();
        let slices = parts.chunk_by(|a, b| a.0.map(|place| place[0]) == b.0.map(|place| place[0]));
        let sums: Vec<_> =
            slices.map(|slice| sum(graph, slice.iter().map(|part| part.1))).collect();
        sum(graph, sums.into_iter())
    })
}

fn sum(graph: &mut Graph, terms: impl Iterator<Item = Id>) -> Id {
    terms.reduce(|sum, term| graph.binary(Op::Add, sum, term)).expect("a sum has terms")
}
