//! Chooses the width of lanes.

use crate::graph::{Kind, Node};
use crate::passes::{Pass, Pipeline, RulePair};

/// The width, in bits, of the narrowest lanes that are worth having.
///
/// Narrow lanes make long vectors, in which branches are seldom skipped and loops run longer, so
/// they have to save a fifth of the work.
pub fn lane_width(pipeline: &Pipeline, routines: &[RulePair]) -> u32 {
    let is_local = |node: &Node| matches!(node.kind, Kind::LocalStore(_) | Kind::LocalLoad(_));
    if routines.iter().any(|routine| routine.plain.rule.has(is_local)) {
        return 32;
    }
    let (mut best_width, mut best_cost) = (32, cost(pipeline, routines, 32));
    for width in [16, 8] {
        let cost = cost(pipeline, routines, width);
        if cost * 10 < best_cost * 8 {
            (best_width, best_cost) = (width, cost);
        }
    }
    best_width
}

pub fn passes(width: u32) -> [Pass; 2] {
    [Pass::Legalise, Pass::Narrow { floor: width }]
}

/// The instructions that 64 cells take in lanes of this width, with registers of 512 bits.
pub fn cost(pipeline: &Pipeline, routines: &[RulePair], width: u32) -> usize {
    let narrowed = routines.iter().map(|routine| pipeline.run(&routine.plain, &passes(width)));
    narrowed.map(|narrowed| narrowed.rule.cost(width) * width as usize / 8).sum()
}
