//! Covers a circuit with as few three-input gates as it can, for processors that have them.

use carpet_lang::{Op, Ty};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Kind, Level, Rule};

/// Covers tried for each gate.
const MOST_CUTS: usize = 12;

pub fn fuse_logic(rule: &Rule) -> Rule {
    let (old, uses) = (&rule.graph, rule.uses());
    // For each gate, the sets of up to three nodes that decide it, cheapest first.
    let mut cuts: FxHashMap<Id, Vec<Vec<Id>>> = FxHashMap::default();
    // The gates that a node needs, with shared ones split among their users.
    let mut burden: FxHashMap<Id, f32> = FxHashMap::default();
    for id in rule.live().into_iter().filter(|&id| is_gate(old, id)) {
        let mut found = vec![vec![]];
        for operand in &old[id].operands {
            let own = [vec![*operand]];
            let ways = || own.iter().chain(cuts.get(operand).into_iter().flatten());
            found = found
                .iter()
                .flat_map(|cut| ways().filter_map(move |way| union(cut, way)))
                .collect();
        }
        let weight = |cut: &Vec<Id>| cut.iter().filter_map(|leaf| burden.get(leaf)).sum::<f32>();
        found.sort_by(|a, b| weight(a).total_cmp(&weight(b)).then(a.cmp(b)));
        found.dedup();
        found.truncate(MOST_CUTS);
        burden.insert(id, (1.0 + weight(&found[0])) / uses[id.index()] as f32);
        cuts.insert(id, found);
    }
    let mut new = FxHashMap::default();
    rule.rewrite(|graph, id, operands| {
        let fused = match cuts.get(&id).map(|cuts| &cuts[0]) {
            Some(cut) if *cut != old[id].operands => {
                let leaves = [0, 1, 2].map(|index| cut[index.min(cut.len() - 1)]);
                graph.op(
                    Op::Logic(truth_table(old, id, cut)),
                    Ty::U64,
                    &leaves.map(|leaf| new[&leaf]),
                )
            }
            _ => graph.copy(&old[id], operands),
        };
        new.insert(id, fused);
        fused
    })
    .pruned()
}

/// The halves of a shift across two words are left for the double-width shift instruction.
fn is_gate(graph: &Graph, id: Id) -> bool {
    let node = &graph[id];
    let is_shift = |&operand: &Id| matches!(graph[operand].kind, Kind::Op(Op::Shl | Op::Shr));
    matches!(node.kind, Kind::Op(Op::And | Op::Or | Op::Xor | Op::Not))
        && (node.ty, node.level) == (Ty::U64, Level::Lanes)
        && !node.operands.iter().any(is_shift)
}

fn union(a: &[Id], b: &[Id]) -> Option<Vec<Id>> {
    let mut all = [a, b].concat();
    all.sort_unstable();
    all.dedup();
    (all.len() <= 3).then_some(all)
}

fn truth_table(graph: &Graph, id: Id, leaves: &[Id]) -> u8 {
    if let Some(index) = leaves.iter().position(|&leaf| leaf == id) {
        return [0xf0, 0xcc, 0xaa][index];
    }
    let Kind::Op(op) = graph[id].kind else { unreachable!("a cut is bounded by its leaves") };
    let mut inputs = [0; 3];
    for (input, &operand) in inputs.iter_mut().zip(&graph[id].operands) {
        *input = truth_table(graph, operand, leaves).into();
    }
    op.apply(Ty::U8, Ty::U8, inputs) as u8
}
