//! Adds up integers slice by slice, whichever way the model wrote the sum, so that the sums over
//! overlapping neighbourhoods have parts in common.

use std::collections::BTreeMap;

use carpet_lang::Op;

use crate::graph::{Graph, Id, Kind, Level, Rule};

/// Where in the neighbourhood a value comes from: slice, row and x.
type Origin = Option<[i32; 3]>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    origin: Origin,
    value: Id,
}

impl Term {
    fn slice(&self) -> Option<i32> {
        self.origin.map(|[slice, _, _]| slice)
    }
}

pub fn group_sums(rule: &Rule) -> Rule {
    let (old, uses) = (&rule.graph, rule.uses());
    let is_sum = |id: Id| {
        old[id].kind == Kind::Op(Op::Add)
            && old[id].ty.is_integer()
            && old[id].level == Level::Lanes
    };
    // The farthest load that each node depends on, which places it in the neighbourhood.
    let mut origins: Vec<Origin> = Vec::new();
    let mut is_inner = vec![false; old.len()];
    for id in old.ids() {
        origins.push(match old[id].kind {
            Kind::Load { offset: [x, row, slice], .. } => Some([slice, row, x]),
            _ => old[id]
                .operands
                .iter()
                .filter_map(|operand| origins[operand.index()])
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
    let mut terms: BTreeMap<Id, Vec<Term>> = BTreeMap::new();
    rule.rewrite(|graph, id, operands| {
        if !is_sum(id) {
            return graph.copy(&old[id], operands);
        }
        let parts = old[id].operands.iter().zip(operands);
        let parts = parts.flat_map(|(was, &now)| {
            terms.remove(was).unwrap_or(vec![Term { origin: origins[was.index()], value: now }])
        });
        let mut parts: Vec<_> = parts.collect();
        if is_inner[id.index()] {
            terms.insert(id, parts);
            return operands[0];
        }
        parts.sort();
        let slices = parts.chunk_by(|a, b| a.slice() == b.slice());
        let sums: Vec<_> =
            slices.map(|slice| sum(graph, slice.iter().map(|part| part.value))).collect();
        sum(graph, sums.into_iter())
    })
}

fn sum(graph: &mut Graph, terms: impl Iterator<Item = Id>) -> Id {
    terms.reduce(|sum, term| graph.binary(Op::Add, sum, term)).expect("a sum has terms")
}
