//! Turns a costly function of one of two cells, `f(c ? a : b)`, into `c ? f(a) : f(b)`.
//!
//! Upwind schemes take the depth of whichever cell is higher. That alone doubles the work, but
//! `share_translates` then finds `f` to be a function of one cell.

use carpet_lang::Op;
use rustc_hash::FxHashMap;

use super::translates::translates;
use crate::graph::{Id, Level, Rule};

/// The instructions that a function must take.
const LEAST_COST: usize = 16;

/// The rule must have no effect but `Trap`.
pub fn split_upwind(rule: &Rule) -> Rule {
    let (old, translates) = (&rule.graph, translates(&rule.graph));
    // For each node that varies only with one such choice, that choice; and the work since each.
    let (mut sources, mut costs) =
        (FxHashMap::<Id, Id>::default(), FxHashMap::<Id, usize>::default());
    // The condition in the new graph, and the node on either side of it.
    let mut sides: FxHashMap<Id, [Id; 3]> = FxHashMap::default();
    rule.rewrite(|graph, id, operands| {
        let node = &old[id];
        if let Some([_, a, b]) = old.matches(id, Op::Select)
            && let (Some(a), Some(b)) = (translates[a.index()], translates[b.index()])
            && a.class == b.class
            && a.place != b.place
        {
            sources.insert(id, id);
            sides.insert(id, [operands[0], operands[1], operands[2]]);
            return graph.copy(node, operands);
        }
        let varying: Vec<_> =
            node.operands.iter().filter(|&&it| old[it].level > Level::Uniform).collect();
        let found: Option<Vec<_>> = varying.iter().map(|it| sources.get(it).copied()).collect();
        let Some(found @ [choice, ..]) = found.as_deref() else {
            return graph.copy(node, operands);
        };
        if found.iter().any(|it| it != choice) {
            return graph.copy(node, operands);
        }
        let cost = costs.entry(*choice).or_default();
        *cost += node.cost();
        let [then, otherwise] = [1, 2].map(|side| {
            let pairs = node.operands.iter().zip(operands);
            let operands: Vec<_> =
                pairs.map(|(was, &now)| sides.get(was).map_or(now, |it| it[side])).collect();
            graph.copy(node, &operands)
        });
        let condition = sides[choice][0];
        sources.insert(id, *choice);
        sides.insert(id, [condition, then, otherwise]);
        match *cost >= LEAST_COST && node.ty.is_float() {
            true => graph.select(condition, then, otherwise),
            false => graph.copy(node, operands),
        }
    })
}
