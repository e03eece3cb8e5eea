//! Operations on single numbers, as `arith.rs` defines them.

use std::cmp::Ordering;

use carpet_lang::{Op, Ty};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::translator::{Translator, field, scalar_type, signature};
use crate::cpu::vector::Type;
use crate::graph::Range;

impl Translator<'_> {
    /// `from` is the type of the first operand.
    pub fn on_numbers(&mut self, op: Op, from: Ty, to: Ty, operands: &[ir::Value]) -> ir::Value {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match op {
            Op::Convert | Op::Chop => self.convert(a, from, to),
            Op::Reinterpret => self.cast(a, scalar_type(to)),
            Op::Select => self.ins().select(a, operands[1], b),
            Op::Libm(function) => {
                let signature = self.builder.import_signature(signature(
                    self.convention,
                    &[I32, F64, F64],
                    F64,
                ));
                let (libm, function) =
                    (self.argument(I64, field!(libm)), self.ins().iconst(I32, i64::from(function)));
                let call = self.ins().call_indirect(signature, libm, &[function, a, b]);
                self.builder.inst_results(call)[0]
            }
            Op::Not if from == Ty::Bool => {
                let one = self.constant(Type::Scalar(from), 1);
                self.ins().bxor(a, one)
            }
            Op::Div | Op::Rem if !from.is_float() => self.divide(op, from, a, b),
            Op::Min | Op::Max => {
                let takes_first = self.is_better(op, from, a, b);
                self.ins().select(takes_first, a, b)
            }
            _ => self.direct(op, from, operands),
        }
    }

    pub fn is_better(&mut self, op: Op, ty: Ty, a: ir::Value, b: ir::Value) -> ir::Value {
        self.direct(Op::Lt, ty, &if op == Op::Min { [a, b] } else { [b, a] })
    }

    /// An operation that is one instruction, on numbers and on registers alike.
    pub fn direct(&mut self, op: Op, ty: Ty, operands: &[ir::Value]) -> ir::Value {
        let (a, b, ins) = (operands[0], operands[operands.len() - 1], self.ins());
        match (op, ty.is_float(), ty.is_signed()) {
            (Op::Neg, true, _) => ins.fneg(a),
            (Op::Abs, ..) => ins.fabs(a),
            (Op::Sqrt, ..) => ins.sqrt(a),
            (Op::Floor, ..) => ins.floor(a),
            (Op::Ceil, ..) => ins.ceil(a),
            (Op::Trunc, ..) => ins.trunc(a),
            (Op::Rint, ..) => ins.nearest(a),
            (Op::Add, true, _) => ins.fadd(a, b),
            (Op::Sub, true, _) => ins.fsub(a, b),
            (Op::Mul, true, _) => ins.fmul(a, b),
            (Op::Div, true, _) => ins.fdiv(a, b),
            (Op::Fma, ..) => ins.fma(a, operands[1], b),
            (Op::Eq, true, _) => ins.fcmp(FloatCC::Equal, a, b),
            (Op::Ne, true, _) => ins.fcmp(FloatCC::NotEqual, a, b),
            (Op::Lt, true, _) => ins.fcmp(FloatCC::LessThan, a, b),
            (Op::Le, true, _) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            (Op::Neg, ..) => ins.ineg(a),
            (Op::Not, ..) => ins.bnot(a),
            (Op::Add, ..) => ins.iadd(a, b),
            (Op::Sub, ..) => ins.isub(a, b),
            (Op::Mul, ..) => ins.imul(a, b),
            (Op::And, ..) => ins.band(a, b),
            (Op::Or, ..) => ins.bor(a, b),
            (Op::Xor, ..) => ins.bxor(a, b),
            (Op::Shl, ..) => ins.ishl(a, b),
            (Op::Shr, _, true) => ins.sshr(a, b),
            (Op::Shr, ..) => ins.ushr(a, b),
            (Op::Min, false, true) => ins.smin(a, b),
            (Op::Min, false, _) => ins.umin(a, b),
            (Op::Max, false, true) => ins.smax(a, b),
            (Op::Max, false, _) => ins.umax(a, b),
            (Op::Eq, ..) => ins.icmp(IntCC::Equal, a, b),
            (Op::Ne, ..) => ins.icmp(IntCC::NotEqual, a, b),
            (Op::Lt, _, true) => ins.icmp(IntCC::SignedLessThan, a, b),
            (Op::Lt, ..) => ins.icmp(IntCC::UnsignedLessThan, a, b),
            (Op::Le, _, true) => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            (Op::Le, ..) => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            _ => unreachable!("{op:?} of {ty:?} is no single instruction"),
        }
    }

    /// The processor would trap at a divisor of 0, and may at one of -1.
    fn divide(&mut self, op: Op, ty: Ty, a: ir::Value, b: ir::Value) -> ir::Value {
        let [zero, one, minus_one] = [0, 1, !0].map(|bits| self.constant(Type::Scalar(ty), bits));
        let mut is_special = self.ins().icmp(IntCC::Equal, b, zero);
        if ty.is_signed() {
            let negates = self.ins().icmp(IntCC::Equal, b, minus_one);
            is_special = self.ins().bor(is_special, negates);
        }
        let divisor = self.ins().select(is_special, one, b);
        let quotient = match (op, ty.is_signed()) {
            (Op::Rem, true) => return self.ins().srem(a, divisor),
            (Op::Rem, false) => return self.ins().urem(a, divisor),
            (_, true) => self.ins().sdiv(a, divisor),
            (_, false) => self.ins().udiv(a, divisor),
        };
        let special = self.ins().imul(a, b);
        self.ins().select(is_special, special, quotient)
    }

    /// As Rust's `as`.
    pub fn convert(&mut self, number: ir::Value, from: Ty, to: Ty) -> ir::Value {
        let (before, after) = (scalar_type(from), scalar_type(to));
        match (from.is_float(), to.is_float(), before.bits().cmp(&after.bits())) {
            _ if before == after => number,
            (true, true, Ordering::Less) => self.ins().fpromote(F64, number),
            (true, true, _) => self.ins().fdemote(F32, number),
            (true, false, _) if after.bits() < 32 => {
                let (mut whole, range) = (self.convert(number, from, Ty::I32), Range::of(to));
                for (op, bound) in [(Op::Max, range.low), (Op::Min, range.high)] {
                    let bound = self.constant(Type::Scalar(Ty::I32), bound as u64);
                    whole = self.direct(op, Ty::I32, &[whole, bound]);
                }
                self.ins().ireduce(after, whole)
            }
            (true, false, _) if to.is_signed() => self.ins().fcvt_to_sint_sat(after, number),
            (true, false, _) => self.ins().fcvt_to_uint_sat(after, number),
            (false, true, _) if from.is_signed() => self.ins().fcvt_from_sint(after, number),
            (false, true, _) => self.ins().fcvt_from_uint(after, number),
            (false, false, Ordering::Greater) => self.ins().ireduce(after, number),
            (false, false, _) if from.is_signed() => self.ins().sextend(after, number),
            (false, false, _) => self.ins().uextend(after, number),
        }
    }
}
