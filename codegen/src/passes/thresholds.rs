//! Moves the work of a comparison to its uniform side.
//!
//! `count >= p` with a `float` parameter, or `uniform() < p`, becomes a comparison of small
//! integers, and `h > 0.1` one of `float`s. The lanes then stay narrow.

use carpet_lang::{Op, Ty};

use crate::graph::{Graph, Id, Kind, Level, Range, Rule};

pub fn thresholds(rule: &Rule) -> Rule {
    rule.rewrite(|graph, id, operands| {
        let simpler = match (rule.graph[id].kind, operands) {
            (Kind::Op(op), &[a, b]) if op.is_comparison() => match (graph[a].level, graph[b].level)
            {
                (Level::Lanes, Level::Constant | Level::Uniform) => compare(graph, op, a, b, false),
                (Level::Constant | Level::Uniform, Level::Lanes) => compare(graph, op, b, a, true),
                _ => None,
            },
            _ => None,
        };
        simpler.unwrap_or_else(|| graph.copy(&rule.graph[id], operands))
    })
}

/// `value op limit`, or if `swapped`, `limit op value`.
fn compare(graph: &mut Graph, op: Op, value: Id, limit: Id, swapped: bool) -> Option<Id> {
    // Of two neighbouring values, `x < limit` and `limit <= x` turn on the one above the limit.
    let rounds_up = (op == Op::Lt) != swapped;
    let (value, limit) = match scaled_integer(graph, value) {
        Some(Scaled { whole, scale }) if graph.is_exact_as(limit, Ty::F64) => {
            let range = graph[whole].range;
            let beyond = Range::new(range.low - 1, range.high + 1);
            if !beyond.fits(Ty::I32) || whole == value && beyond.covers(graph[limit].range) {
                return None;
            }
            let (limit, scale) =
                (graph.convert(limit, Ty::F64), graph.constant(Ty::F64, scale.to_bits()));
            let limit = graph.binary(Op::Div, limit, scale);
            let rounded = graph.unary(if rounds_up { Op::Ceil } else { Op::Floor }, limit);
            // Nothing equals a fraction, and nothing is on either side of NaN.
            let can_hold = graph.binary(
                Op::Eq,
                rounded,
                if matches!(op, Op::Eq | Op::Ne) { limit } else { rounded },
            );
            let never = graph.number(Ty::I32, if swapped { beyond.high } else { beyond.low });
            let rounded = graph.convert(rounded, Ty::I32);
            let limit = graph.select(can_hold, rounded, never);
            let limit = graph.with(Op::Max, limit, beyond.low);
            (graph.convert(whole, Ty::I32), graph.with(Op::Min, limit, beyond.high))
        }
        _ if matches!(op, Op::Lt | Op::Le) => {
            let (value, exact) = (graph.as_single(value)?, f64::from_bits(graph.bits(limit)?));
            let limit = match exact as f32 {
                near if rounds_up && f64::from(near) < exact => near.next_up(),
                near if !rounds_up && f64::from(near) > exact => near.next_down(),
                near => near,
            };
            (value, graph.constant(Ty::F32, limit.to_bits().into()))
        }
        _ => return None,
    };
    Some(if swapped { graph.binary(op, limit, value) } else { graph.binary(op, value, limit) })
}

/// An integer times a power of two that is no greater than 1.
struct Scaled {
    whole: Id,
    scale: f64,
}

/// The product that `id` is exactly, if it is one.
fn scaled_integer(graph: &Graph, id: Id) -> Option<Scaled> {
    let ty = graph[id].ty;
    if ty.is_integer() {
        return Some(Scaled { whole: id, scale: 1.0 });
    }
    if let Some([inner]) = graph.matches(id, Op::Convert) {
        return if graph.is_exact_as(inner, ty) { scaled_integer(graph, inner) } else { None };
    }
    let [inner, factor] = graph.matches(id, Op::Mul)?;
    let factor = ty.to_f64(graph.bits(factor)?);
    let Scaled { whole, scale } = scaled_integer(graph, inner)?;
    (factor.to_bits() << 12 == 0 && (1e-20..=1.0).contains(&(scale * factor)))
        .then_some(Scaled { whole, scale: scale * factor })
}
