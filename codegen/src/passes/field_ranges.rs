//! Finds bounds that the integer fields never leave, starting from the values that they have.

use carpet_lang::Ty;

use crate::graph::{Assumptions, Range, Rule, lower};

/// Rounds in which a range may grow by just what it needs, before it grows in leaps.
const EXACT_ROUNDS: usize = 4;

/// Bounds on each field, and the routines as lowered under them.
pub struct Bounded {
    pub ranges: Vec<Range>,
    pub rules: Vec<Rule>,
}

/// Lowers the processes again and again, until no store leaves the bounds.
pub fn field_ranges(given: Assumptions) -> Bounded {
    let (model, mut ranges) = (given.model, given.ranges.to_vec());
    for round in 0.. {
        let given = Assumptions { ranges: &ranges, ..given };
        let rules: Vec<_> =
            model.routines(false).iter().map(|process| lower(given, &process.body)).collect();
        let mut grown = ranges.clone();
        for rule in &rules {
            for store in &rule.stores {
                let (range, stored) =
                    (&mut grown[store.plane.field()], rule.graph[store.value].range);
                if !range.covers(stored) {
                    *range = range.join(stored);
                    if round >= EXACT_ROUNDS {
                        *range = widen(*range, rule, model.field_type(store.plane.field()), round);
                    }
                }
            }
        }
        for substate in &model.substates {
            // A computed index picks among the elements of an array, so they are stored alike.
            let elements = &mut grown[substate.fields.indices()];
            elements.fill(elements.iter().fold(Range::ZERO, |all, &each| all.join(each)));
        }
        if grown == ranges {
            return Bounded { ranges, rules };
        }
        ranges = grown;
    }
    unreachable!("a range ends at its type's")
}

/// A rule that counts states stops at one of its own constants, so those are tried first.
fn widen(range: Range, rule: &Rule, ty: Ty, round: usize) -> Range {
    let graph = &rule.graph;
    let constants = graph.ids().filter(|&id| graph[id].ty.is_integer() && graph.bits(id).is_some());
    let near = constants.map(|id| graph[id].range.low).flat_map(|value| [value - 1, value]);
    let stops: Vec<_> = match round - EXACT_ROUNDS {
        0..6 => near.chain([0, 7, 15, 31, 63]).collect(),
        6..10 => vec![0, -128, 127, 255, -32768, 32767],
        _ => vec![],
    };
    let all = Range::of(ty);
    let low = stops.iter().copied().filter(|&stop| stop <= range.low).fold(all.low, i128::max);
    let high = stops.iter().copied().filter(|&stop| stop >= range.high).fold(all.high, i128::min);
    Range::new(low, high)
}
