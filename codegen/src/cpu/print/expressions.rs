//! Values, instructions, tests and addresses as Rust expressions.

use std::fmt::{self, Display};

use carpet_lang::{Bits, Op, Ty};

use super::{BUFFER_LENGTH, Printer, intrinsic, neon};
use crate::cpu::vector::{
    Address, Distance, Instruction, RowBuffer, ScalarTest, Source, Test, Type, Value,
};
use crate::graph::PlaneId;
use crate::program::Table;
use crate::target::Vectors;

/// An address as a pointer and an index from it, in elements.
pub struct Pointer {
    pub base: String,
    pub index: String,
}

/// A register as several vectors, each of which rustc moves in one piece.
pub struct Parts {
    pub ty: &'static str,
    pub count: usize,
}

impl Printer<'_> {
    pub(super) fn instruction(&self, instruction: &Instruction, result: Type) -> String {
        let (vectors, ty) = (self.shape.vectors, result.lane());
        let per_register = |ty: Type| self.shape.per_register(ty.width());
        let register = || vectors.register(ty);
        match *instruction {
            Instruction::Scalar { op, ref operands } => {
                on_numbers(op, operands[0].ty.lane(), ty, operands)
            }
            Instruction::RowCoordinate => "*call.coordinates[1].offset(row)".into(),
            Instruction::Element { table, index } => {
                let Pointer { base, index } = self.pointer(Address::Table { table, index });
                format!("*{base}.add({index})")
            }
            Instruction::Copy(value) => value.to_string(),
            Instruction::Splat(value) => match (result, vectors) {
                (Type::Mask { .. }, Vectors::Avx512) => {
                    format!("({value} as u{}).wrapping_neg()", per_register(result))
                }
                (Type::Mask { .. }, _) => vectors.splat(Ty::I32, &format!("-({value} as i32)")),
                _ => vectors.splat(ty, &value.to_string()),
            },
            Instruction::ConvertAndSplat(value) => {
                vectors.splat(ty, &format!("({value} as {})", ty.rust_name()))
            }
            Instruction::Choose { condition, then, otherwise } => {
                on_numbers(Op::Select, ty, ty, &[condition, then, otherwise])
            }
            Instruction::Reinterpret(value) => format!("bits::<_, {}>({value})", register()),
            Instruction::Native(ref native) => {
                intrinsic(self.shape, native, result).expect("selection has asked for it")
            }
            Instruction::Load { address, first_lane } => {
                let Pointer { base, index } = self.pointer(address);
                format!("load::<{}, _>({base}, {index} + {first_lane})", register())
            }
            Instruction::LoadRepeated { address } => {
                let Pointer { base, index } = self.pointer(address);
                let Parts { ty, count } = self.parts_of_register(ty).expect("the vector is short");
                format!("bits::<_, {}>([load::<{ty}, _>({base}, {index}); {count}])", register())
            }
            Instruction::LoadAhead { row, first_lane } => {
                self.load_from_row(row, &format!("at + {first_lane}"))
            }
            Instruction::Align { low, high, lanes } => {
                let align = format!("_mm512_alignr_epi{}::<{lanes}>", ty.width());
                format!("bits::<_, {}>({align}(bits({high}), bits({low})))", register())
            }
            Instruction::MaskLogic { op, ref operands } => {
                on_numbers(op, Ty::Bool, Ty::Bool, operands)
            }
            Instruction::MaskPart { mask, part } => {
                let lanes = per_register(result);
                format!("({mask} >> {}) as u{lanes}", part as usize * lanes)
            }
            Instruction::MaskJoin { low, high } => {
                let lanes = per_register(result);
                format!("{low} as u{lanes} | ({high} as u{lanes}) << {}", lanes / 2)
            }
            Instruction::LaneBits(ref masks) => self.lane_bits(masks),
            Instruction::Spill(ref registers) => {
                format!(
                    "bits::<_, [{}; {}]>([{}])",
                    ty.rust_name(),
                    self.shape.lanes,
                    list(registers)
                )
            }
        }
    }

    fn lane_bits(&self, masks: &[Value]) -> String {
        let parts = masks.iter().enumerate().map(|(index, &mask)| {
            format!(
                "{} << {}",
                self.mask_bits(mask),
                index * self.shape.per_register(mask.ty.width())
            )
        });
        parts.collect::<Vec<_>>().join(" | ")
    }

    /// One mask as a `u64` with a bit for each lane.
    fn mask_bits(&self, mask: Value) -> String {
        if self.shape.has_neon() {
            return neon::mask_bits(mask);
        }
        let width = mask.ty.width();
        self.shape.vectors.mask_bits(width, &mask.to_string()).unwrap_or_else(|| {
            let lanes =
                format!("bits::<_, [i{width}; {}]>({mask})", self.shape.per_register(width));
            format!("{lanes}.iter().rev().fold(0, |all, &lane| all << 1 | (lane & 1) as u64)")
        })
    }

    pub(super) fn test(&self, test: &Test) -> String {
        let scalars = test.scalars.iter().map(|&ScalarTest { condition, holds }| {
            format!("{}{condition}", if holds { "" } else { "!" })
        });
        let any_lane = test.mask.map(|mask| match self.shape.vectors {
            Vectors::Avx512 => format!("{mask} != 0"),
            Vectors::Avx2 => format!("_mm256_movemask_epi8({mask}) != 0"),
            Vectors::Baseline if self.shape.has_neon() => neon::any_lane(mask),
            Vectors::Baseline => format!("bits::<_, u128>({mask}) != 0"),
        });
        let mut all: Vec<_> = scalars.chain(any_lane).collect();
        if test.is_rare && !test.masks.is_empty() {
            let real =
                format!("({}) & span([0, min(64, end - x)]) != 0", self.lane_bits(&test.masks));
            all.push(format!("{{ rarely(); {real} }}"));
        }
        all.join(" && ")
    }

    pub(super) fn pointer(&self, address: Address) -> Pointer {
        match address {
            Address::Input { plane, offset: [x, row, slice] } => Pointer {
                base: pointer_name("inputs", plane, slice),
                index: format!("at + {row} * pitch + {x}"),
            },
            Address::ComputedInput { first, count, element, offset } => {
                let element = clamped(element, 0, count as i128 - 1);
                let [x, row, slice] =
                    offset.map(|Distance { value, reach }| clamped(value, -reach, reach));
                let slices = format!("(*call.inputs.offset({first} + {element}))");
                let ty = self.shape.planes[first.index()].rust_name();
                Pointer {
                    base: format!("(*{slices}.offset(slice + {slice}) as *const {ty})"),
                    index: format!("at + {row} * pitch + {x}"),
                }
            }
            Address::Temporary { index, offset: [x, slice] } => {
                let RowBuffer { rows, first, .. } = self.function.buffers[index];
                Pointer {
                    base: format!(
                        "temporary_{index}.offset((slice + {slice} & {}) * {BUFFER_LENGTH})",
                        rows - 1
                    ),
                    index: format!("x - strip + {}", x - first),
                }
            }
            Address::XCoordinates => {
                Pointer { base: "call.coordinates[0]".into(), index: "x".into() }
            }
            Address::ColumnKeys => Pointer { base: "call.column_keys".into(), index: "x".into() },
            Address::Local { array, index } => {
                let (last, lanes) = (self.function.arrays[array].length - 1, self.shape.lanes);
                Pointer {
                    base: format!("array_{array}"),
                    index: format!("min({} as usize, {last}) as isize * {lanes}", in_lane(index)),
                }
            }
            Address::Table { table, index } => Pointer {
                base: table_pointer(table),
                index: format!("{} as usize & {}", in_lane(index), table.length - 1),
            },
        }
    }

    /// How a register divides into vectors of these lanes, if it holds more than one.
    pub(super) fn parts_of_register(&self, lane: Ty) -> Option<Parts> {
        let count = self.shape.per_register(lane.width()) / self.shape.lanes;
        let ty = match self.shape.lanes * lane.bytes() {
            4 => "u32",
            8 => "u64",
            16 => "__m128i",
            _ => "__m256i",
        };
        (count > 1).then_some(Parts { ty, count })
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.source {
            Source::Variable(serial) => write!(f, "v{serial}"),
            Source::Constant(bits) => f.write_str(&literal(self.ty.lane(), bits)),
            Source::Uniform(slot) => write!(f, "u{slot}"),
            Source::FirstLane => f.write_str("(x as i32)"),
            Source::Valid(end) => write!(f, "call.valid[{end}]"),
            Source::SliceCoordinate(slice) => write!(f, "coordinate_{slice}"),
        }
    }
}

fn literal(ty: Ty, bits: Bits) -> String {
    match ty {
        Ty::Bool => (bits == 1).to_string(),
        _ if ty.is_float() && !ty.to_f64(bits).is_finite() => {
            format!("{}::from_bits({bits:#x})", ty.rust_name())
        }
        _ if ty.show(bits).starts_with('-') => format!("({}{})", ty.show(bits), ty.rust_name()),
        _ => format!("{}{}", ty.show(bits), ty.rust_name()),
    }
}

/// An operation on single numbers, by the definitions that the interpreter uses.
pub fn on_numbers(op: Op, from: Ty, to: Ty, operands: &[impl Display]) -> String {
    let (a, b, all) = (&operands[0], &operands[operands.len() - 1], list(operands));
    let infix = |symbol: &str| format!("({a} {symbol} {b})");
    match op {
        Op::Convert | Op::Chop => format!("({a} as {})", to.rust_name()),
        Op::Reinterpret => format!("bits::<_, {}>({a})", to.rust_name()),
        Op::Select => format!("if {a} {{ {} }} else {{ {b} }}", operands[1]),
        Op::Libm(function) => format!("(call.libm)({function}, {all})"),
        Op::Eq => infix("=="),
        Op::Ne => infix("!="),
        Op::Lt => infix("<"),
        Op::Le => infix("<="),
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Not => format!("!{a}"),
        Op::Min | Op::Max => format!("{}({all})", op.name()),
        _ => format!("{}::{}({all})", if from.is_float() { "Real" } else { "Integer" }, op.name()),
    }
}

/// A scalar, or the element of an array at the variable `lane`.
pub fn in_lane(value: Value) -> String {
    match value.ty {
        Type::Array(_) => format!("{value}[lane]"),
        _ => value.to_string(),
    }
}

fn clamped(value: Value, least: i128, most: i128) -> String {
    format!("max(min({} as isize, {most}), {least})", in_lane(value))
}

/// The variable that points to a slice of a plane. `side` is `inputs` or `outputs`.
pub fn pointer_name(side: &str, plane: PlaneId, slice: i32) -> String {
    format!("{side}_{plane}_{slice}").replace('-', "m")
}

pub fn table_pointer(table: Table) -> String {
    format!("(call.tables.add({}) as *const {})", table.offset, table.ty.rust_name())
}

/// The items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
