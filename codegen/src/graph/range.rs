//! Bounds on integer values, worked out as nodes are added.

use carpet_lang::ir::Input;
use carpet_lang::limits::AXIS_LENGTH;
use carpet_lang::{Op, Ty};
use serde::{Deserialize, Serialize};

use super::{Graph, Id, Kind, Operands, Position};

/// Bounds on an integer, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const ZERO: Range = Range::new(0, 0);

    pub const fn new(low: i128, high: i128) -> Range {
        Range { low, high }
    }

    pub fn of(ty: Ty) -> Range {
        match ty {
            Ty::Bool => Range::new(0, 1),
            _ if ty.is_signed() => Range::new(-1 << (ty.width() - 1), (1 << (ty.width() - 1)) - 1),
            _ => Range::new(0, (1 << ty.width()) - 1),
        }
    }

    pub fn join(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn meet(self, other: Range) -> Range {
        Range::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn covers(self, other: Range) -> bool {
        self.join(other) == self
    }

    pub fn fits(self, ty: Ty) -> bool {
        Range::of(ty).covers(self)
    }

    pub fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    /// The binary digits that it takes, with a sign only if it has negative numbers.
    pub fn digits(self) -> u32 {
        let length = |value: i128| 128 - value.max(!value).leading_zeros();
        (length(self.low).max(length(self.high)) + u32::from(self.low < 0)).max(1)
    }

    /// Every number with as many digits.
    pub fn rounded_out(self) -> Range {
        match self.low < 0 {
            true => Range::new(-1 << (self.digits() - 1), (1 << (self.digits() - 1)) - 1),
            false => Range::new(0, (1 << self.digits()) - 1),
        }
    }

    fn corners(self, other: Range, of: impl Fn(i128, i128) -> i128) -> Range {
        let ends = |a| [other.low, other.high].map(|b| Range::new(of(a, b), of(a, b)));
        [ends(self.low), ends(self.high)].into_iter().flatten().reduce(Range::join).unwrap_or(self)
    }
}

/// Bounds that a node keeps to wherever some condition holds.
#[derive(Clone, Copy)]
struct Fact {
    id: Id,
    range: Range,
}

type Facts = Vec<Fact>;

/// How far below a select its condition is applied.
const FACT_DEPTH: u32 = 4;

impl Graph {
    pub(super) fn range_of(&self, kind: Kind, ty: Ty, operands: &[Id]) -> Range {
        match kind {
            _ if ty.is_float() => Range::of(ty),
            Kind::Constant(bits) => Range::new(ty.to_integer(bits), ty.to_integer(bits)),
            Kind::Input(Input::Step) => Range::new(0, i32::MAX.into()),
            Kind::Input(Input::Size(_))
            | Kind::Position(Position::X | Position::Row | Position::Slice(_)) => {
                Range::new(1, AXIS_LENGTH as i128)
            }
            _ if let Operands::LoopResult { value, .. } = Operands::named(kind, operands) => {
                self[value].range
            }
            Kind::Op(op) => self.range_given(op, ty, operands, &Facts::new(), FACT_DEPTH),
            _ => Range::of(ty),
        }
    }

    fn range_given(&self, op: Op, ty: Ty, operands: &[Id], facts: &Facts, depth: u32) -> Range {
        let of = |id: Id, facts: &Facts| {
            let node = &self[id];
            let range = match node.kind {
                Kind::Op(op) if depth > 0 && !facts.is_empty() && node.ty.is_integer() => {
                    node.range.meet(self.range_given(op, node.ty, &node.operands, facts, depth - 1))
                }
                _ => node.range,
            };
            let known = facts
                .iter()
                .filter(|fact| fact.id == id)
                .map(|fact| fact.range)
                .fold(range, Range::meet);
            // Facts that contradict mark a side that is never taken, so any range will do.
            if known.low <= known.high { known } else { Range::new(node.range.low, node.range.low) }
        };
        if let Operands::Select { condition, then, otherwise } =
            Operands::named(Kind::Op(op), operands)
        {
            let [then, otherwise] = [(then, true), (otherwise, false)].map(|(side, holds)| {
                let mut facts = facts.clone();
                self.learn(condition, holds, &mut facts);
                of(side, &facts)
            });
            return then.join(otherwise);
        }
        if self[operands[0]].ty.is_float() {
            return Range::of(ty);
        }
        let (a, b) = (of(operands[0], facts), of(operands[operands.len() - 1], facts));
        arithmetic(op, ty, a, b).filter(|range| range.fits(ty)).unwrap_or(Range::of(ty))
    }

    fn learn(&self, condition: Id, holds: bool, facts: &mut Facts) {
        let node = &self[condition];
        let (Kind::Op(op), true) = (node.kind, facts.len() < 16) else { return };
        let (left, right) = (node.operands[0], node.operands[node.operands.len() - 1]);
        let (a, b) = (self[left].range, self[right].range);
        let (found_a, found_b) = match (op, holds) {
            (Op::Not, _) => return self.learn(left, !holds, facts),
            (Op::And, true) | (Op::Or, false) => {
                // Counts towards the bound on the search.
                facts.push(Fact { id: condition, range: node.range });
                self.learn(right, holds, facts);
                return self.learn(left, holds, facts);
            }
            _ if !self[left].ty.is_integer() => return,
            (Op::Lt, true) => (Range::new(a.low, b.high - 1), Range::new(a.low + 1, b.high)),
            (Op::Le, true) => (Range::new(a.low, b.high), Range::new(a.low, b.high)),
            (Op::Lt, false) => (Range::new(b.low, a.high), Range::new(b.low, a.high)),
            (Op::Le, false) => (Range::new(b.low + 1, a.high), Range::new(b.low, a.high - 1)),
            (Op::Eq, true) | (Op::Ne, false) => (b, a),
            (Op::Eq, false) | (Op::Ne, true) if b.low == b.high => (
                Range::new(
                    a.low + i128::from(a.low == b.low),
                    a.high - i128::from(a.high == b.low),
                ),
                b,
            ),
            _ => return,
        };
        for (id, range) in [(left, found_a), (right, found_b)] {
            facts.push(Fact { id, range });
            if let Some([inner]) = self.matches(id, Op::Convert)
                && self[inner].ty.is_integer()
                && self[inner].range.fits(self[id].ty)
            {
                facts.push(Fact { id: inner, range });
            }
        }
    }
}

/// The range before any wrapping. A unary operation has its operand as both `a` and `b`.
fn arithmetic(op: Op, ty: Ty, a: Range, b: Range) -> Option<Range> {
    let decided = |always: bool, never: bool| Range::new(always.into(), (!never).into());
    let is_same = a == b && a.low == a.high;
    let is_apart = a.high < b.low || b.high < a.low;
    let is_count = Range::new(0, i128::from(ty.width()) - 1).covers(b);
    Some(match op {
        Op::Lt => decided(a.high < b.low, a.low >= b.high),
        Op::Le => decided(a.high <= b.low, a.low > b.high),
        Op::Eq => decided(is_same, is_apart),
        Op::Ne => decided(is_apart, is_same),
        _ if ty == Ty::Bool => return None,
        Op::Convert => a,
        Op::Neg => Range::new(-a.high, -a.low),
        Op::Not => Range::new(!a.high, !a.low),
        Op::Add => Range::new(a.low + b.low, a.high + b.high),
        Op::Sub => Range::new(a.low - b.high, a.high - b.low),
        Op::Mul => a.corners(b, i128::saturating_mul),
        Op::Min => a.corners(b, i128::min),
        Op::Max => a.corners(b, i128::max),
        Op::Div if b.low > 0 || b.high < 0 => a.corners(b, |a, b| a / b),
        Op::Div if a.low >= 0 && b.low >= 0 => Range::new(0, a.high),
        Op::Div => Range::new(-a.magnitude(), a.magnitude()),
        Op::Rem => {
            let most = (b.magnitude() - 1).max(0);
            Range::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
        }
        Op::And if a.low >= 0 || b.low >= 0 => {
            Range::new(0, [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?)
        }
        Op::And | Op::Or | Op::Xor => a.join(b).rounded_out(),
        Op::Shl if is_count => a.corners(b, |a, b| a.saturating_mul(1 << b)),
        Op::Shr if is_count => a.corners(b, |a, b| a >> b),
        Op::Shr => a.join(Range::ZERO),
        _ => return None,
    })
}
