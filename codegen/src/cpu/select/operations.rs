//! Arithmetic, comparisons and conversions on whole vectors.
//!
//! A mask goes with lanes of one width, and is resized to go with another.

use std::cmp::Ordering;

use carpet_lang::{Op, Ty};

use super::{Registers, Selector, viewed_as};
use crate::cpu::vector::{Instruction, Native, Source, Stmt, Type, Value};
use crate::cpu::{cranelift, print};
use crate::graph::{Id, Level, Node, Operands};
use crate::target::Compiler;
use crate::target::Vectors::{Avx2, Avx512};

/// Bitwise operations do not care about lanes, and are done on whole words.
const WORDS: Type = Type::Vector(Ty::U64);

impl Selector<'_> {
    pub(super) fn operation(&mut self, op: Op, node: &Node) -> Registers {
        let (ty, ids) = (Type::Vector(node.ty), &node.operands[..]);
        if node.level == Level::Scalar {
            let operands = ids.iter().map(|&id| self.scalar(id)).collect();
            return vec![self.emit(Type::Scalar(node.ty), Instruction::Scalar { op, operands })];
        }
        if let Operands::Select { condition, then, otherwise } = node.named() {
            return self.select_node(condition, then, otherwise);
        }
        if self.graph[ids[0]].ty == Ty::Bool {
            return self.operation_on_masks(op, node);
        }
        let mut operands: Vec<_> = ids.iter().map(|&id| self.vector(id)).collect();
        match op {
            Op::Convert | Op::Chop => self.convert(op, operands.remove(0), node.ty),
            Op::Reinterpret => {
                let registers = operands.remove(0).into_iter();
                registers.map(|value| self.emit(ty, Instruction::Reinterpret(value))).collect()
            }
            _ if op.is_comparison() => {
                let mask = Type::Mask { width: operands[0][0].ty.width() };
                let compare = |x: Registers| Native::Compare { op, left: x[0], right: x[1] };
                self.native(mask, side_by_side(&operands).map(compare))
                    .unwrap_or_else(|| self.by_lane(op, operands, mask))
            }
            Op::Shl | Op::Shr if let Some(count) = self.graph.bits(ids[1]) => {
                let shifts = operands[0].iter().map(|&value| Native::Shift { op, value, count });
                self.native(ty, shifts).unwrap_or_else(|| self.arithmetic(op, operands))
            }
            _ => self.arithmetic(op, operands),
        }
    }

    /// Logic on conditions, or the conversion of one to 0 or 1.
    fn operation_on_masks(&mut self, op: Op, node: &Node) -> Registers {
        let ids = &node.operands;
        if node.ty == Ty::Bool {
            let wide = ids.iter().filter(|&&id| self.graph[id].level == Level::Lanes);
            let width = wide.map(|&id| self.mask_width(id)).min().unwrap_or(self.shape.floor);
            let masks = ids.iter().map(|&id| self.mask(id, width)).collect();
            return self.mask_logic(op, masks);
        }
        let [one, zero] = [1, 0].map(|number| {
            let constant = Source::Constant(node.ty.convert(Ty::U64, number));
            self.splat(Type::Vector(node.ty), Value::scalar(constant, node.ty))
        });
        let mask = self.mask(ids[0], node.ty.width());
        self.select(mask, one, zero)
    }

    fn select_node(&mut self, condition: Id, then: Id, otherwise: Id) -> Registers {
        if self.graph[condition].level == Level::Lanes {
            let mask = self.mask(condition, self.graph[then].ty.width());
            let (then, otherwise) = (self.vector(then), self.vector(otherwise));
            return self.select(mask, then, otherwise);
        }
        let condition = self.scalar(condition);
        let sides = self.vector(then).into_iter().zip(self.vector(otherwise));
        let choose = |(then, otherwise): (Value, Value)| {
            self.emit(then.ty, Instruction::Choose { condition, then, otherwise })
        };
        sides.map(choose).collect()
    }

    /// An operation whose operands and result all have one type.
    pub(super) fn arithmetic(&mut self, op: Op, operands: Vec<Registers>) -> Registers {
        let ty = operands[0][0].ty;
        self.native(ty, side_by_side(&operands).map(|operands| Native::Arithmetic { op, operands }))
            .unwrap_or_else(|| self.by_lane(op, operands, ty))
    }

    pub(super) fn select(
        &mut self,
        mask: Registers,
        then: Registers,
        otherwise: Registers,
    ) -> Registers {
        let (ty, operands) = (then[0].ty, vec![mask, then, otherwise]);
        let select = |x: Registers| Native::Select { mask: x[0], then: x[1], otherwise: x[2] };
        self.native(ty, side_by_side(&operands).map(select)).unwrap_or_else(|| {
            // Only the baseline gets here, and it has one type of register for all lanes.
            let retyped = |registers: Registers, ty| {
                registers.into_iter().map(|each| Value { ty, ..each }).collect()
            };
            let words = operands.into_iter().map(|each| retyped(each, WORDS)).collect();
            retyped(self.by_lane(Op::Select, words, WORDS), ty)
        })
    }

    pub(super) fn splat(&mut self, ty: Type, value: Value) -> Registers {
        vec![self.emit(ty, Instruction::Splat(value)); self.count(ty)]
    }

    /// Converts every lane of the registers. Fewer lanes than fill a register are repeated.
    pub(super) fn convert(&mut self, op: Op, mut value: Registers, to: Ty) -> Registers {
        let (from, ty) = (value[0].ty.lane(), Type::Vector(to));
        let (before, after) = (from.width(), to.width());
        if from == to || from.is_integer() && to.is_integer() && before == after {
            return viewed_as(value, ty);
        }
        let via = match (from.is_integer(), to.is_integer()) {
            (true, true) if after > 2 * before => Some(Ty::integer(2 * before, from.is_signed())),
            (true, true) if before > 2 * after => Some(Ty::integer(before / 2, true)),
            (true, false) if before < 32 => Some(Ty::I32),
            _ => None,
        };
        if let Some(via) = via {
            let value = self.convert(op, value, via);
            return self.convert(op, value, to);
        }
        if before > after && value.len() == 1 {
            value.push(value[0]);
        }
        let halves = |&value: &Value| [0, 1].map(|half| Native::Widen { value, half });
        let joined = |pair: &[Value]| Native::Narrow { op, low: pair[0], high: pair[1] };
        let native = match before.cmp(&after) {
            Ordering::Equal => {
                self.native(ty, value.iter().map(|&value| Native::Convert { op, value }))
            }
            Ordering::Less => self.native(ty, value.iter().flat_map(halves)),
            Ordering::Greater => self.native(ty, value.chunks(2).map(joined)),
        };
        native.unwrap_or_else(|| self.by_lane(Op::Convert, vec![value], ty))
    }

    pub(super) fn mask_logic(&mut self, op: Op, masks: Vec<Registers>) -> Registers {
        let ty = masks[0][0].ty;
        if self.shape.vectors == Avx512 {
            let logic = |operands| self.emit(ty, Instruction::MaskLogic { op, operands });
            return side_by_side(&masks).map(logic).collect();
        }
        let words = masks.into_iter().map(|mask| viewed_as(mask, WORDS)).collect();
        viewed_as(self.arithmetic(op, words), ty)
    }

    /// The mask for lanes of `width` bits.
    pub(super) fn resize_mask(&mut self, mask: Registers, width: u32) -> Registers {
        let (from, to) = (mask[0].ty, Type::Mask { width });
        if from == to {
            return mask;
        }
        if self.shape.vectors != Avx512 {
            let join =
                |pair: &[Value]| Native::NarrowMask { low: pair[0], high: pair[pair.len() - 1] };
            if from.width() > width
                && let Some(joined) =
                    self.native(Type::Mask { width: from.width() / 2 }, mask.chunks(2).map(join))
            {
                return self.resize_mask(joined, width);
            }
            let lanes = viewed_as(mask, Type::Vector(from.lane()));
            return viewed_as(self.convert(Op::Convert, lanes, to.lane()), to);
        }
        if from.width() < width {
            let parts = |mask| {
                (0..width / from.width()).map(move |part| Instruction::MaskPart { mask, part })
            };
            return mask.into_iter().flat_map(parts).map(|part| self.emit(to, part)).collect();
        }
        // Joining two at a time is what the processor's own instruction does.
        let half = Type::Mask { width: from.width() / 2 };
        let join =
            |pair: &[Value]| self.emit(half, Instruction::MaskJoin { low: pair[0], high: pair[1] });
        let joined = mask.chunks(2).map(join).collect();
        self.resize_mask(joined, width)
    }

    /// A condition as a `u64` with a bit for each lane.
    pub(super) fn lane_bits(&mut self, condition: Id) -> Value {
        let width = match self.mask_width(condition).max(self.shape.floor) {
            // AVX2 cannot take the top bits of 16-bit lanes.
            16 if (self.shape.vectors, self.shape.compiler) == (Avx2, Compiler::Rustc) => 32,
            width => width,
        };
        let masks = self.mask(condition, width);
        self.emit(Type::Scalar(Ty::U64), Instruction::LaneBits(masks))
    }

    /// Adds the instructions if the processor has them all.
    pub(super) fn native(
        &mut self,
        ty: Type,
        instructions: impl Iterator<Item = Native>,
    ) -> Option<Registers> {
        let instructions: Vec<_> = instructions.collect();
        let has_instruction = match self.shape.compiler {
            Compiler::Rustc => print::has_instruction,
            Compiler::Cranelift => cranelift::has_instruction,
        };
        if !instructions.iter().all(|each| has_instruction(self.shape, each, ty)) {
            return None;
        }
        Some(
            instructions.into_iter().map(|each| self.emit(ty, Instruction::Native(each))).collect(),
        )
    }

    fn by_lane(&mut self, op: Op, operands: Vec<Registers>, ty: Type) -> Registers {
        let first = &operands[0];
        let count = first.len() * ty.width() as usize / first[0].ty.width() as usize;
        let results: Registers = (0..count).map(|_| self.fresh(ty)).collect();
        self.push(Stmt::ByLane { results: results.clone(), op, operands });
        results
    }
}

/// The first register of every operand, then the second of every operand, and so on.
fn side_by_side(operands: &[Registers]) -> impl Iterator<Item = Registers> {
    (0..operands[0].len()).map(|index| operands.iter().map(|each| each[index]).collect())
}
