//! Adds operations in their simplest form. No rule here changes a bit of any result.

use carpet_lang::{Op, Ty};

use super::{Graph, Id, Kind, Range};

impl Graph {
    pub fn op(&mut self, op: Op, ty: Ty, operands: &[Id]) -> Id {
        let from = self[operands[operands.len() - 1]].ty;
        let mut values = [0; 3];
        let mut known = values.iter_mut().zip(operands);
        if known.all(|(value, &id)| self.bits(id).map(|bits| *value = bits).is_some()) {
            return self.constant(ty, op.apply(ty, from, values));
        }
        let simpler = match *operands {
            [a] if op == Op::Convert => self.simpler_conversion(a, ty),
            [a] => self.matches(a, op).and_then(|[inner]| {
                let undoes = matches!(op, Op::Not | Op::Neg | Op::Reinterpret);
                (undoes && self[inner].ty == ty).then_some(inner)
            }),
            [a, b] if from == Ty::Bool => self.simpler_logic(op, a, b),
            [a, b]
                if commutes(op, from)
                    && (self.bits(a).is_some(), a) > (self.bits(b).is_some(), b) =>
            {
                Some(self.op(op, ty, &[b, a]))
            }
            [a, b] if op.is_comparison() => self.simpler_comparison(op, a, b),
            [a, b] if ty.is_float() => self.simpler_real(op, a, b),
            [a, b] => self.simpler_integer(op, a, b),
            [condition, a, b] if op == Op::Select => self.simpler_select(condition, a, b),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.add(Kind::Op(op), ty, operands))
    }

    pub fn unary(&mut self, op: Op, a: Id) -> Id {
        self.op(op, self[a].ty, &[a])
    }

    pub fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.op(op, if op.is_comparison() { Ty::Bool } else { self[a].ty }, &[a, b])
    }

    /// `a` with a whole number of its own type.
    pub fn with(&mut self, op: Op, a: Id, number: i128) -> Id {
        let number = self.number(self[a].ty, number);
        self.binary(op, a, number)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.unary(Op::Not, a)
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.binary(Op::And, a, b)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.binary(Op::Or, a, b)
    }

    pub fn all(&mut self, conditions: &[Id]) -> Id {
        let always = self.truth(true);
        conditions.iter().fold(always, |all, &each| self.and(all, each))
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.op(Op::Select, self[then].ty, &[condition, then, otherwise])
    }

    pub fn convert(&mut self, a: Id, ty: Ty) -> Id {
        self.op(Op::Convert, ty, &[a])
    }

    /// The condition that an integer is the 0 or 1 of.
    pub fn as_truth(&mut self, id: Id) -> Option<Id> {
        match (self.bits(id), self.matches(id, Op::Convert)) {
            _ if !self[id].ty.is_integer() => None,
            (Some(bits @ (0 | 1)), _) => Some(self.truth(bits == 1)),
            (_, Some([inner])) if self[inner].ty == Ty::Bool => Some(inner),
            _ => None,
        }
    }

    /// Whether every value of `id` is a value of `ty` too.
    pub fn is_exact_as(&self, id: Id, ty: Ty) -> bool {
        let node = &self[id];
        match ty {
            _ if node.ty.is_float() => ty >= node.ty,
            Ty::F32 => node.range.magnitude() <= 1 << 24,
            Ty::F64 => node.range.magnitude() <= 1 << 53,
            _ => node.range.fits(ty),
        }
    }

    /// The `float` that a `double` is exactly.
    pub fn as_single(&mut self, id: Id) -> Option<Id> {
        let is_single = match (self.bits(id), self.matches(id, Op::Convert)) {
            (Some(bits), _) => f64::from(f64::from_bits(bits) as f32).to_bits() == bits,
            (_, Some([inner])) => self.is_exact_as(inner, Ty::F32),
            _ => false,
        };
        (self[id].ty == Ty::F64 && is_single).then(|| self.convert(id, Ty::F32))
    }

    fn simpler_conversion(&mut self, a: Id, ty: Ty) -> Option<Id> {
        let node = self[a].clone();
        if node.ty == ty {
            return Some(a);
        }
        if ty == Ty::Bool {
            return Some(self.with(Op::Ne, a, 0));
        }
        if node.ty == Ty::Bool && ty.is_float() {
            let (one, zero) = (self.number(ty, 1), self.number(ty, 0));
            return Some(self.select(a, one, zero));
        }
        match (node.kind, &node.operands[..]) {
            (Kind::Op(Op::Convert), &[inner]) => {
                let from = self[inner].ty;
                // Integers wrap where floats saturate.
                let differs =
                    node.ty.is_float() && !from.is_float() && !self.is_exact_as(inner, ty);
                let keeps_value = self.is_exact_as(inner, node.ty) && !(differs && ty.is_integer());
                let cuts = [from, node.ty, ty].iter().all(|t| t.is_integer())
                    && ty.width() <= node.ty.width();
                (keeps_value || cuts).then(|| self.convert(inner, ty))
            }
            (Kind::Op(Op::Select), &[condition, x, y])
                if self.bits(x).and(self.bits(y)).is_some() =>
            {
                let (x, y) = (self.convert(x, ty), self.convert(y, ty));
                Some(self.select(condition, x, y))
            }
            // Rounding one of these twice, first to 53 digits and then to 24, does no harm.
            (Kind::Op(op), operands) if (node.ty, ty) == (Ty::F64, Ty::F32) => {
                use Op::*;
                let is_basic = matches!(
                    op,
                    Add | Sub | Mul | Div | Sqrt | Neg | Abs | Floor | Ceil | Min | Max
                );
                let singles = operands.iter().map(|&each| {
                    let single = self.as_single(each)?;
                    is_basic.then_some(single)
                });
                let singles = singles.collect::<Option<Vec<_>>>()?;
                Some(self.op(op, ty, &singles))
            }
            _ => None,
        }
    }

    /// The order of the operands is kept: the second is needed only where the first leaves it open.
    fn simpler_logic(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let (other, known) = match (self.bits(a), self.bits(b)) {
            (Some(bits), _) => (b, bits == 1),
            (_, Some(bits)) => (a, bits == 1),
            _ if op == Op::Xor => return None,
            _ if a == b => return Some(a),
            _ if self.matches(a, Op::Not) == Some([b]) || self.matches(b, Op::Not) == Some([a]) => {
                return Some(self.truth(op == Op::Or));
            }
            _ => return None,
        };
        Some(match (op, known) {
            (Op::And, false) | (Op::Or, true) => self.truth(known),
            (Op::Xor, true) => self.not(other),
            _ => other,
        })
    }

    fn simpler_comparison(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        if let (Some(a), Some(b)) = (self.as_single(a), self.as_single(b)) {
            return Some(self.binary(op, a, b));
        }
        if a == b && self[a].ty.is_integer() {
            return Some(self.truth(matches!(op, Op::Eq | Op::Le)));
        }
        // A choice of two constants against a third is the choice's condition, or a constant.
        let (choice, limit) = if self.bits(b).is_some() { (a, b) } else { (b, a) };
        self.bits(limit)?;
        let ty = self[choice].ty;
        let [condition, x, y] = match self.as_truth(choice) {
            Some(condition) => [condition, self.number(ty, 1), self.number(ty, 0)],
            None => self.matches(choice, Op::Select)?,
        };
        self.bits(x).and(self.bits(y))?;
        let [x, y] = [x, y].map(|side| match choice == a {
            true => self.binary(op, side, limit),
            false => self.binary(op, limit, side),
        });
        Some(self.select(condition, x, y))
    }

    fn simpler_real(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let (ty, bits) = (self[a].ty, self.bits(b)?);
        let value = ty.to_f64(bits);
        let is_power_of_two = value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs());
        match op {
            Op::Mul | Op::Div if value == 1.0 => Some(a),
            Op::Mul | Op::Div if value == -1.0 => Some(self.unary(Op::Neg, a)),
            Op::Sub if bits == 0 => Some(a),
            Op::Div if is_power_of_two => {
                let reciprocal = self.constant(ty, ty.of_f64(1.0 / value));
                Some(self.binary(Op::Mul, a, reciprocal))
            }
            _ => None,
        }
    }

    fn simpler_integer(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let (ty, range) = (self[a].ty, self[a].range);
        if matches!(op, Op::And | Op::Or | Op::Xor | Op::Mul)
            && let (Some(a), Some(b)) = (self.as_truth(a), self.as_truth(b))
        {
            let truth = self.binary(if op == Op::Mul { Op::And } else { op }, a, b);
            return Some(self.convert(truth, ty));
        }
        if a == b && matches!(op, Op::And | Op::Or | Op::Min | Op::Max) {
            return Some(a);
        }
        if a == b && matches!(op, Op::Xor | Op::Sub) {
            return Some(self.number(ty, 0));
        }
        let value = ty.to_integer(self.bits(b)?);
        let exponent =
            (value > 0 && value & (value - 1) == 0).then(|| value.trailing_zeros().into());
        let is_ones = value == ty.to_integer(ty.convert(Ty::I64, !0));
        let width = i128::from(ty.width());
        match (op, value) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr, 0)
            | (Op::Mul | Op::Div, 1) => Some(a),
            (Op::Shl | Op::Shr, _) if !(0..width).contains(&value) => {
                Some(self.with(op, a, value & (width - 1)))
            }
            (Op::And, _)
                if is_ones || value & (value + 1) == 0 && Range::new(0, value).covers(range) =>
            {
                Some(a)
            }
            (Op::Or, _) if is_ones => Some(b),
            (Op::Xor, _) if is_ones => Some(self.not(a)),
            (Op::Mul, _) if let Some(condition) = self.as_truth(a) => {
                let zero = self.number(ty, 0);
                Some(self.select(condition, b, zero))
            }
            (Op::Div, _) if range.low >= 0 => Some(self.with(Op::Shr, a, exponent?)),
            (Op::Rem, _) if range.low >= 0 => exponent.map(|_| self.with(Op::And, a, value - 1)),
            (Op::Min, _) if range.high <= value => Some(a),
            (Op::Max, _) if range.low >= value => Some(a),
            _ => None,
        }
    }

    fn simpler_select(&mut self, condition: Id, a: Id, b: Id) -> Option<Id> {
        let ty = self[a].ty;
        if let Some(bits) = self.bits(condition) {
            return Some(if bits == 1 { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if let Some([opposite]) = self.matches(condition, Op::Not) {
            return Some(self.select(opposite, b, a));
        }
        if ty == Ty::Bool {
            let opposite = self.not(condition);
            return Some(match (self.bits(a), self.bits(b)) {
                (Some(1), _) => self.or(condition, b),
                (_, Some(1)) => self.or(opposite, a),
                _ => {
                    let (then, otherwise) = (self.and(condition, a), self.and(opposite, b));
                    self.or(then, otherwise)
                }
            });
        }
        if let Some([_, inner, _]) = self.matches(a, Op::Select).filter(|s| s[0] == condition) {
            return Some(self.select(condition, inner, b));
        }
        if let Some([_, _, inner]) = self.matches(b, Op::Select).filter(|s| s[0] == condition) {
            return Some(self.select(condition, a, inner));
        }
        if let Some([inner, taken, _]) = self.matches(a, Op::Select).filter(|s| s[2] == b) {
            let both = self.and(condition, inner);
            return Some(self.select(both, taken, b));
        }
        let or_equal = if ty.is_integer() { self.matches(condition, Op::Le) } else { None };
        match self.matches(condition, Op::Lt).or(or_equal) {
            Some(order) if order == [a, b] => return Some(self.binary(Op::Min, a, b)),
            Some(order) if order == [b, a] => return Some(self.binary(Op::Max, a, b)),
            _ => {}
        }
        if let (Some(a), Some(b)) = (self.as_truth(a), self.as_truth(b)) {
            let truth = self.select(condition, a, b);
            return Some(self.convert(truth, ty));
        }
        let opposite = self.not(condition);
        self.as_count(condition, a, b).or_else(|| self.as_count(opposite, b, a))
    }

    /// `if (c) n++` is `n += c`, unless the condition is what keeps `n` in bounds.
    fn as_count(&mut self, condition: Id, a: Id, b: Id) -> Option<Id> {
        let ty = self[a].ty;
        let [base, one] = self.matches(a, Op::Add)?;
        let is_next = base == b && self.bits(one) == Some(1);
        let selected = self.range_of(Kind::Op(Op::Select), ty, &[condition, a, b]);
        (is_next && ty.is_integer() && selected.covers(self[a].range.join(self[b].range))).then(
            || {
                let one = self.convert(condition, ty);
                self.binary(Op::Add, b, one)
            },
        )
    }
}

pub fn commutes(op: Op, ty: Ty) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne)
        || ty.is_integer() && matches!(op, Op::Min | Op::Max)
}
