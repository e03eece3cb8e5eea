//! Spells out what processors have no vector instruction for: integer division, and conversion
//! that saturates.

use carpet_lang::{Op, Ty};

use crate::graph::{Graph, Id, Kind, Level, Range, Rule};

pub fn legalise(rule: &Rule) -> Rule {
    rule.rewrite(|graph, id, operands| {
        let node = &rule.graph[id];
        let spelt = match (node.kind, operands) {
            _ if node.level < Level::Lanes || !node.ty.is_integer() => None,
            (Kind::Op(Op::Div), &[a, b]) => quotient(graph, a, b),
            (Kind::Op(Op::Rem), &[a, b]) => quotient(graph, a, b).map(|quotient| {
                let whole = graph.binary(Op::Mul, quotient, b);
                let rest = graph.binary(Op::Sub, a, whole);
                let range = node.range.rounded_out();
                // The mask changes nothing, but tells later passes how small the result is.
                if range.low == 0 && range.digits() < 16 {
                    graph.with(Op::And, rest, range.high)
                } else {
                    rest
                }
            }),
            (Kind::Op(Op::Convert), &[a]) if graph[a].ty.is_float() => saturated(graph, a, node.ty),
            _ => None,
        };
        spelt.unwrap_or_else(|| graph.copy(node, operands))
    })
}

fn quotient(graph: &mut Graph, a: Id, b: Id) -> Option<Id> {
    let (ty, dividend, divisor) = (graph[a].ty, graph[a].range, graph[b].range);
    if !dividend.join(divisor).fits(Ty::I32) {
        return None;
    }
    let [a, b] = [a, b].map(|value| graph.convert(value, Ty::I32));
    let quotient = if let Some((factor, shift)) = reciprocal(dividend, divisor) {
        let product = graph.with(Op::Mul, a, factor);
        graph.with(Op::Shr, product, shift)
    } else {
        // A quotient that is not whole is further from the next whole number than rounding goes.
        let real = if dividend.join(divisor).magnitude() < 1 << 23 { Ty::F32 } else { Ty::F64 };
        let [x, y] = [a, b].map(|value| graph.convert(value, real));
        let ratio = graph.binary(Op::Div, x, y);
        let chopped = graph.op(Op::Chop, Ty::I32, &[ratio]);
        if dividend.low == i32::MIN.into() && divisor.covers(Range::new(-1, -1)) {
            let (negates, negated) = (graph.with(Op::Eq, b, -1), graph.unary(Op::Neg, a));
            (ty == Ty::I32).then(|| graph.select(negates, negated, chopped))?
        } else {
            chopped
        }
    };
    Some(graph.convert(quotient, ty))
}

/// A multiplication and a shift that divide every number of the range by a constant.
fn reciprocal(dividend: Range, divisor: Range) -> Option<(i128, i128)> {
    let by = Some(divisor.low).filter(|&by| by == divisor.high && by > 0 && dividend.low >= 0)?;
    (0..31).map(|shift| (((1 << shift) + by - 1) / by, shift)).find(|&(factor, shift)| {
        (factor * by - (1 << shift)) * dividend.high < 1 << shift
            && factor * dividend.high < 1 << 31
    })
}

fn saturated(graph: &mut Graph, value: Id, ty: Ty) -> Option<Id> {
    let range = Some(Range::of(ty)).filter(|range| range.fits(Ty::I32))?;
    let real = graph[value].ty;
    let (is_number, zero) = (graph.binary(Op::Eq, value, value), graph.number(real, 0));
    let number = graph.select(is_number, value, zero);
    let number = graph.with(Op::Max, number, range.low);
    if (real, ty) == (Ty::F32, Ty::I32) {
        // The greatest `int` is no `float`.
        let (fits, greatest) = (graph.with(Op::Lt, number, 1 << 31), graph.number(ty, range.high));
        let chopped = graph.op(Op::Chop, ty, &[number]);
        return Some(graph.select(fits, chopped, greatest));
    }
    let number = graph.with(Op::Min, number, range.high);
    let chopped = graph.op(Op::Chop, Ty::I32, &[number]);
    Some(graph.convert(chopped, ty))
}
