//! Decides whether a routine gets a `dense` kernel, and how many slices fit the registers.

use carpet_lang::ir::Model;

use crate::graph::{Kind, Rule};
use crate::guards::share_at;
use crate::layout::Layout;
use crate::passes::{Pass, Pipeline, Traced, join_parities};
use crate::target::{Target, Technique, Vectors};

/// A rule of more nodes would take too long to compile twice.
const MOST_NODES: usize = 2500;
/// The part of the instructions that may remain if a usual case, or temporaries, are to pay.
const USUAL_CASE_SHARE: f64 = 0.92;
const TEMPORARIES_SHARE: f64 = 0.85;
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
    if !is_straight(&unfinished.rule) || finished.rule.live().len() > MOST_NODES {
        return None;
    }
    let finish = |passes: &[Pass], slices: usize| {
        let traced = pipeline.try_run(unfinished, &[passes, &layout.passes(target)].concat());
        traced.ok().map(|traced| Dense { traced, slices })
    };
    let dimension = pipeline.model.dimension;
    let with_shared_rows = |one: Dense, finish: &dyn Fn(&[Pass], usize) -> Option<Dense>| {
        let cost = one.traced.rule.usual_part().cost(layout.floor());
        let may_share = dimension > 1 && target.uses(Technique::RowSharing) && cost < SHARING_LIMIT;
        let counts = [4, 2].into_iter().filter(|_| may_share);
        let mut shared = counts.filter_map(|slices| finish(&[Pass::ShareRows { slices }], slices));
        let pays = |shared: &Dense| {
            let joint = shared.traced.rule.usual_part().cost(layout.floor());
            // A rule that spills registers must save a third of its instructions to make up.
            joint <= register_budget(target.vectors) || joint * 3 < cost * shared.slices * 2
        };
        shared.find(pays).unwrap_or(one)
    };
    let mut best = with_shared_rows(Dense { traced: finished.clone(), slices: 1 }, &finish);
    let slices = best.slices;
    let rows = Vec::from_iter((slices > 1).then_some(Pass::ShareRows { slices }));
    let cost =
        |it: &Dense| usual_cost(pipeline.model, &it.traced.rule, layout.floor()) / it.slices as f64;

    let by_parity = |passes: &[Pass], slices: usize| {
        let form = |parity| {
            finish(&[passes, &[Pass::RowParity { parity }, Pass::GroupSums]].concat(), slices)
        };
        let (even, odd) = (form(0)?.traced, form(1)?.traced);
        let joined = join_parities([&even.rule, &odd.rule]);
        Some(Dense { traced: pipeline.record("join_parities", joined, &even.dumps), slices })
    };
    if pipeline.model.is_hexagonal()
        && target.uses(Technique::UsualCase)
        && let Some(one) = by_parity(&[], 1)
    {
        let forms = with_shared_rows(one, &by_parity);
        best = if cost(&forms) < cost(&best) { forms } else { best };
    }
    if layout == Layout::Bits {
        return Some(best);
    }

    let finished = |traced: &Traced, slices| Dense {
        traced: pipeline.run(traced, &layout.passes(target)),
        slices,
    };
    let with_usual_case = |traced: &Traced| {
        let usual =
            target.uses(Technique::UsualCase).then(|| pipeline.run(traced, &[Pass::UsualCase]));
        usual.filter(|it| it.rule.usual.is_some())
    };
    let mut least = cost(&best);
    if let Some(shorter) = with_usual_case(&pipeline.run(unfinished, &rows)) {
        let shorter = finished(&shorter, slices);
        let cost = cost(&shorter);
        if cost < USUAL_CASE_SHARE * least {
            (best, least) = (shorter, cost);
        }
    }
    if dimension == 2 && target.uses(Technique::FaceSharing) {
        least *= TEMPORARIES_SHARE;
        let split = pipeline.run(unfinished, &[Pass::SplitUpwind]);
        let has_upwind = split.rule.live().len() > unfinished.rule.live().len();
        let start = if has_upwind { &split } else { unfinished };
        // Temporaries of the usual case are worked out for all vectors, but exceptions are few.
        let start = with_usual_case(start).unwrap_or_else(|| start.clone());
        let shared = pipeline.run(&start, &[Pass::ShareTranslates]);
        if !shared.rule.temporaries.is_empty() {
            let shared = finished(&shared, 1);
            best = if cost(&shared) < least { shared } else { best };
        }
    }
    Some(best)
}

/// The instructions of a vector that is no exception, and that takes every branch but rare ones.
fn usual_cost(model: &Model, rule: &Rule, floor: u32) -> f64 {
    let usual = rule.usual_part();
    usual.cost(floor) as f64 * share_at(model, &usual, 1.0)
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
