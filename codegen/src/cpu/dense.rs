//! Decides whether a routine gets a `dense` kernel, and how many slices fit the registers.

use crate::graph::{Kind, Rule};
use crate::layout::Layout;
use crate::passes::{Pass, Pipeline, Traced};
use crate::target::{Target, Technique, Vectors};

/// Beside a rule of more instructions, the bookkeeping of the `single` kernel does not matter.
const MOST_FOR_ONE_SLICE: usize = 2000;
/// Sharing rows is tried only for a rule of fewer instructions than this.
const SHARING_LIMIT: usize = 1000;

/// The rule of a kernel that computes every vector, `slices` slices at a time.
pub struct Dense {
    pub traced: Traced,
    pub slices: usize,
}

/// `unfinished` is the routine before [`Layout::passes`], and `finished` the same after them.
pub fn dense(
    pipeline: &Pipeline,
    target: &Target,
    layout: Layout,
    unfinished: &Traced,
    finished: &Traced,
) -> Option<Dense> {
    if !is_straight(&unfinished.rule) {
        return None;
    }
    let cost = finished.rule.cost(layout.floor());
    if pipeline.model.dimension > 1
        && target.uses(Technique::RowSharing)
        && cost < SHARING_LIMIT
        && std::env::var("X_SH").as_deref() != Ok("1")
    {
        for slices in [4, 2] {
            let passes = [vec![Pass::ShareRows { slices }], layout.passes(target)].concat();
            let Ok(shared) = pipeline.try_run(unfinished, &passes) else { continue };
            let joint = shared.rule.cost(layout.floor());
            // A rule that spills registers must save a third of its instructions to make up.
            if std::env::var("X_SH") == Ok(slices.to_string())
                || joint <= register_budget(target.vectors)
                || joint * 3 < cost * slices * 2
            {
                return Some(Dense { traced: shared, slices });
            }
        }
    }
    (cost <= MOST_FOR_ONE_SLICE).then(|| Dense { traced: finished.clone(), slices: 1 })
}

/// Roughly the instructions of the longest rule whose values stay in registers.
fn register_budget(vectors: Vectors) -> usize {
    if vectors == Vectors::Avx512 { 240 } else { 110 }
}

/// Whether the rule has no loop, no local array and no load from a computed place.
fn is_straight(rule: &Rule) -> bool {
    !rule.has(|node| match node.kind {
        Kind::Start | Kind::Trap => false,
        kind => kind.is_effect() || matches!(kind, Kind::Gather { .. }),
    })
}
