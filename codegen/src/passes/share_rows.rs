//! Computes several slices at once, so that they share loads and partial sums.

use crate::graph::{Kind, Position, Rule, Store};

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
