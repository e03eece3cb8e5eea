//! Operations on one register. Several are spelt in the form that Cranelift knows from
//! WebAssembly, and turns into a single instruction.

use carpet_lang::{Op, Ty};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder};

use super::translator::{MEMORY, Translator, field, register_type};
use crate::cpu::shape::Shape;
use crate::cpu::vector::{Native, Type};
use crate::target::{Architecture, Vectors};

/// Whether [`Translator::native`] can do this with a result of this type.
pub fn has_instruction(shape: &Shape, instruction: &Native, result: Type) -> bool {
    let to = result.lane();
    let shuffles_bytes =
        shape.architecture != Architecture::X86 || shape.vectors > Vectors::Baseline;
    match *instruction {
        Native::Arithmetic { op: Op::Div, .. } => to.is_float(),
        Native::Arithmetic { op, .. } => !matches!(op, Op::Rem | Op::Shl | Op::Shr | Op::Libm(_)),
        Native::Shift { .. } | Native::Compare { .. } | Native::Select { .. } => true,
        Native::Convert { op, value } => op == Op::Chop || value.ty.lane() == Ty::I32,
        Native::Widen { value, .. } => {
            value.ty.lane().is_float() == to.is_float() || value.ty.lane() == Ty::I32
        }
        Native::Narrow { op, low, .. } => {
            op == Op::Chop
                || low.ty.lane().is_float() == to.is_float() && (shuffles_bytes || to.width() == 32)
        }
        Native::NarrowMask { .. } => to.width() < 32,
        Native::Lookup { table, .. } => {
            let has_short_words =
                shape.architecture == Architecture::X86 && to.width() == 32 && table.length <= 8;
            shuffles_bytes && (to.width() == 8 || has_short_words)
        }
    }
}

impl Translator<'_> {
    pub fn native(&mut self, instruction: &Native, to: Ty) -> ir::Value {
        let is_x86 = self.shape.architecture == Architecture::X86;
        match *instruction {
            Native::Arithmetic { op, ref operands } => {
                let operands = self.get_all(operands);
                self.on_registers(op, to, &operands)
            }
            Native::Shift { op, value, count } => {
                let operands = [self.get(value), self.index(count as i64)];
                self.direct(op, to, &operands)
            }
            Native::Compare { op, left, right } => {
                let operands = self.get_all(&[left, right]);
                self.direct(op, left.ty.lane(), &operands)
            }
            Native::Select { mask, then, otherwise } => {
                let operands = [mask, then, otherwise].map(|it| self.get(it));
                let ty = if to.width() < 32 { I8X16 } else { register_type(to).as_int() };
                let [mask, then, otherwise] = operands.map(|it| self.cast(it, ty));
                if is_x86 && self.shape.vectors > Vectors::Baseline {
                    self.ins().blendv(mask, then, otherwise)
                } else {
                    self.ins().bitselect(mask, then, otherwise)
                }
            }
            Native::Convert { op, value } => {
                let value = self.get(value);
                if op == Op::Chop {
                    self.chop(I32X4, value)
                } else {
                    self.ins().fcvt_from_sint(F32X4, value)
                }
            }
            Native::Widen { value, half } => {
                let (from, value) = (value.ty.lane(), self.get(value));
                self.widen(value, half, from, to)
            }
            Native::Narrow { op, low, high } => {
                let halves = [low, high].map(|it| self.get(it));
                self.narrow(op, halves, to)
            }
            Native::NarrowMask { low, high } => {
                let [low, high] = [low, high].map(|it| self.get(it));
                self.ins().snarrow(low, high)
            }
            Native::Lookup { table, index } if to.width() == 32 => {
                let (index, tables) = (self.get(index), self.argument(I64, field!(tables)));
                let [picks, is_high] = self.picks_of(index);
                let [low, high] = [0, 16].map(|half| {
                    let half = self.ins().load(I8X16, MEMORY, tables, table.offset as i32 + half);
                    let words = self.ins().x86_pshufb(half, picks);
                    self.cast(words, I32X4)
                });
                self.ins().blendv(is_high, high, low)
            }
            Native::Lookup { table, index } => {
                let (index, tables) = (self.get(index), self.argument(I64, field!(tables)));
                let table = self.ins().load(I8X16, MEMORY, tables, table.offset as i32);
                if is_x86 {
                    self.ins().x86_pshufb(table, index)
                } else {
                    self.ins().swizzle(table, index)
                }
            }
        }
    }

    fn on_registers(&mut self, op: Op, ty: Ty, operands: &[ir::Value]) -> ir::Value {
        let (a, b, sign) = (operands[0], operands[operands.len() - 1], 1 << (ty.width() - 1));
        match op {
            Op::Min | Op::Max if ty.is_float() => {
                let takes_first = self.is_better(op, ty, a, b);
                let takes_first = self.cast(takes_first, register_type(ty));
                self.ins().bitselect(takes_first, a, b)
            }
            // Cranelift's own would build the mask anew each time.
            Op::Neg | Op::Abs if ty.is_float() => {
                let (op, bits) = if op == Op::Neg { (Op::Xor, sign) } else { (Op::And, !sign) };
                let mask = self.constant(Type::Vector(ty), bits);
                self.direct(op, ty, &[a, mask])
            }
            Op::Mul if ty.width() == 8 => {
                let ([a, b], eight) = ([a, b].map(|it| self.cast(it, I16X8)), self.index(8));
                let [low, high] =
                    [0x00ff, 0xff00].map(|bits| self.constant(Type::Vector(Ty::U16), bits));
                let even = self.ins().imul(a, b);
                let (a, b) = (self.ins().ushr(a, eight), self.ins().band(b, high));
                let (even, odd) = (self.ins().band(even, low), self.ins().imul(a, b));
                self.ins().bor(even, odd)
            }
            _ => self.direct(op, ty, operands),
        }
    }

    /// The bytes of the words that these indices name within a register, and in each lane's sign
    /// whether that is the second register. Tables that go together share an index.
    fn picks_of(&mut self, index: ir::Value) -> [ir::Value; 2] {
        let key = (self.builder.current_block().expect("a block is open"), index);
        if let Some(&known) = self.picks.get(&key) {
            return known;
        }
        let [firsts, is_high] = [2, 29].map(|count| {
            let count = self.index(count);
            self.ins().ishl(index, count)
        });
        let (firsts, within) = (
            self.shuffle([firsts; 2], 1, |byte| byte & !3),
            self.constant(Type::Vector(Ty::U32), 0x0302_0100),
        );
        let within = self.cast(within, I8X16);
        let picks = [self.ins().bor(firsts, within), is_high];
        self.picks.insert(key, picks);
        picks
    }

    /// The lanes that matter are known to fit.
    fn chop(&mut self, ty: ir::Type, floats: ir::Value) -> ir::Value {
        match self.shape.architecture {
            Architecture::X86 => self.ins().x86_cvtt2dq(ty, floats),
            _ => self.ins().fcvt_to_sint_sat(ty, floats),
        }
    }

    fn widen(&mut self, mut register: ir::Value, half: usize, from: Ty, to: Ty) -> ir::Value {
        if to.is_float() && half == 1 {
            let upper = self.shuffle([register; 2], 8, |_| 1);
            register = self.cast(upper, register_type(from));
        }
        match (from.is_float(), to.is_float(), from.is_signed(), half) {
            (true, ..) => self.ins().fvpromote_low(register),
            (_, true, ..) => {
                let wide = self.ins().swiden_low(register);
                self.ins().fcvt_from_sint(F64X2, wide)
            }
            (_, _, true, 0) => self.ins().swiden_low(register),
            (_, _, true, _) => self.ins().swiden_high(register),
            (_, _, false, 0) => self.ins().uwiden_low(register),
            (_, _, false, _) => self.ins().uwiden_high(register),
        }
    }

    fn narrow(&mut self, op: Op, halves: [ir::Value; 2], to: Ty) -> ir::Value {
        if op != Op::Chop && !to.is_float() {
            return self.shuffle(halves, to.bytes(), |lane| 2 * lane);
        }
        let halves = halves.map(|half| {
            if to.is_float() {
                return self.ins().fvdemote(half);
            }
            let (whole, zeros) = (self.chop(I64X2, half), self.constant(Type::Vector(Ty::I64), 0));
            self.ins().snarrow(whole, zeros)
        });
        self.shuffle(halves, 8, |lane| 2 * lane)
    }

    /// A register whose lanes of so many bytes are picked from those of two others.
    fn shuffle(
        &mut self,
        sources: [ir::Value; 2],
        bytes: usize,
        pick: fn(usize) -> usize,
    ) -> ir::Value {
        let [a, b] = sources.map(|it| self.cast(it, I8X16));
        let picks = (0..16).map(|byte| (pick(byte / bytes) * bytes + byte % bytes) as u8).collect();
        let picks = self.builder.func.dfg.immediates.push(picks);
        self.ins().shuffle(a, b, picks)
    }
}
