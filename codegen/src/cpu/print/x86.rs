//! The x86 intrinsics for each operation on one register. Where this gives `None`, and for the
//! baseline always, the operation is written lane by lane and left to the Rust compiler.

use carpet_lang::{Op, Ty};

use super::expressions::table_pointer;
use crate::cpu::vector::{Native, Type, Value};

use crate::target::Vectors::{self, Avx2, Avx512, Baseline};

pub fn intrinsic(vectors: Vectors, instruction: &Native, result: Type) -> Option<String> {
    let (to, name) = (result.lane(), |value: Value| value.to_string());
    match *instruction {
        Native::Arithmetic { op, ref operands } => {
            let names: Vec<_> = operands.iter().copied().map(name).collect();
            vectors.arithmetic(op, to, &names.iter().map(String::as_str).collect::<Vec<_>>())
        }
        Native::Shift { op, value, count } => vectors.shift(op, to, &name(value), count),
        Native::Compare { op, left, right } => {
            vectors.compare(op, left.ty.lane(), &name(left), &name(right))
        }
        Native::Select { mask, then, otherwise } => {
            vectors.select(to, &name(mask), &name(then), &name(otherwise))
        }
        Native::Convert { op, value } => vectors.convert(op, value.ty.lane(), to, &name(value)),
        Native::Widen { value, half } => vectors.widen(value.ty.lane(), to, &name(value), half),
        Native::Narrow { op, low, high } => {
            vectors.narrow(op, low.ty.lane(), to, &name(low), &name(high))
        }
        Native::NarrowMask { .. } => None,
        Native::Lookup { table, index } => {
            vectors.lookup(to, &table_pointer(table), table.length, &name(index))
        }
    }
}

fn suffix(ty: Ty) -> String {
    match ty {
        Ty::F32 => "ps".into(),
        Ty::F64 => "pd".into(),
        _ => format!("epi{}", ty.width()),
    }
}

/// The suffix of the instructions to which the sign matters.
fn signed_suffix(ty: Ty) -> String {
    if ty.is_signed() || ty.is_float() { suffix(ty) } else { format!("epu{}", ty.width()) }
}

fn register_of(width: u32, ty: Ty) -> String {
    let letter = match ty {
        Ty::F32 => "",
        Ty::F64 => "d",
        _ => "i",
    };
    format!("__m{width}{letter}")
}

impl Vectors {
    pub(super) fn register(self, ty: Ty) -> String {
        if self == Baseline { "Register".into() } else { register_of(self.width(), ty) }
    }

    fn prefix(self) -> Option<String> {
        (self != Baseline).then(|| format!("_mm{}", self.width()))
    }

    pub(super) fn splat(self, ty: Ty, value: &str) -> String {
        match self.prefix() {
            None => format!("bits::<_, Register>([{value}; {}])", self.width() / ty.width()),
            Some(p) if self == Avx2 && ty.is_integer() && ty.width() == 64 => {
                format!("{p}_set1_epi64x({value} as _)")
            }
            Some(p) => format!("{p}_set1_{}({value} as _)", suffix(ty)),
        }
    }

    /// An operation whose operands and result all have type `ty`.
    fn arithmetic(self, op: Op, ty: Ty, operands: &[&str]) -> Option<String> {
        let (p, s, w, width) = (self.prefix()?, suffix(ty), self.width(), ty.width());
        let (a, b, all) = (operands[0], operands[operands.len() - 1], operands.join(", "));
        let round = if self == Avx512 { "roundscale" } else { "round" };
        let name = op.name();
        Some(match op {
            Op::Add | Op::Sub => format!("{p}_{name}_{s}({all})"),
            Op::Mul | Op::Div | Op::Sqrt if ty.is_float() => format!("{p}_{name}_{s}({all})"),
            Op::Fma => format!("{p}_fmadd_{s}({all})"),
            Op::Neg if ty.is_float() => format!("{p}_xor_{s}({a}, {p}_set1_{s}(-0.0))"),
            Op::Neg => format!("{p}_sub_{s}({p}_setzero_si{w}(), {a})"),
            Op::Abs => format!("{p}_andnot_{s}({p}_set1_{s}(-0.0), {a})"),
            Op::Rint => format!("{p}_{round}_{s}::<8>({a})"),
            Op::Floor => format!("{p}_{round}_{s}::<9>({a})"),
            Op::Ceil => format!("{p}_{round}_{s}::<10>({a})"),
            Op::Trunc => format!("{p}_{round}_{s}::<11>({a})"),
            Op::Min | Op::Max if self == Avx512 || width < 64 || ty.is_float() => {
                format!("{p}_{name}_{}({all})", signed_suffix(ty))
            }
            Op::And | Op::Or | Op::Xor => format!("{p}_{name}_si{w}({all})"),
            Op::Not => format!("{p}_xor_si{w}({a}, {p}_set1_epi32(-1))"),
            Op::Logic(table) if self == Avx512 => {
                format!("{p}_ternarylogic_epi64::<{table:#x}>({all})")
            }
            Op::Mul if self == Avx2 && width == 64 => {
                let high =
                    |x: &str, y: &str| format!("{p}_mul_epu32({p}_srli_epi64::<32>({x}), {y})");
                let cross =
                    format!("{p}_slli_epi64::<32>({p}_add_epi64({}, {}))", high(a, b), high(b, a));
                format!("{p}_add_epi64({p}_mul_epu32({all}), {cross})")
            }
            Op::Mul if width > 8 => format!("{p}_mullo_{s}({all})"),
            Op::Shl | Op::Shr if width >= 32 => {
                let count =
                    format!("{p}_and_si{w}({b}, {})", self.splat(ty, &(width - 1).to_string()));
                format!("{p}_{}v_{s}({a}, {count})", self.shifter(op, ty)?)
            }
            _ => return None,
        })
    }

    fn shift(self, op: Op, ty: Ty, value: &str, count: u64) -> Option<String> {
        Some(format!(
            "{}_{}i_{}::<{count}>({value})",
            self.prefix()?,
            self.shifter(op, ty)?,
            suffix(ty)
        ))
    }

    fn shifter(self, op: Op, ty: Ty) -> Option<&'static str> {
        match (op, ty) {
            (_, Ty::I8 | Ty::U8) => None,
            (Op::Shl, _) => Some("sll"),
            (_, Ty::I64) if self == Avx2 => None,
            _ => Some(if ty.is_signed() { "sra" } else { "srl" }),
        }
    }

    fn compare(self, op: Op, ty: Ty, a: &str, b: &str) -> Option<String> {
        let (p, s) = (self.prefix()?, signed_suffix(ty));
        let (predicate, name) = match op {
            Op::Eq => ("_CMP_EQ_OQ", "eq"),
            Op::Ne => ("_CMP_NEQ_UQ", "neq"),
            Op::Lt => ("_CMP_LT_OQ", "lt"),
            _ => ("_CMP_LE_OQ", "le"),
        };
        let equal = format!("{p}_cmpeq_{}({a}, {b})", suffix(ty));
        // Flipping the top bit puts unsigned numbers in signed order.
        let ordered = |x: &str| match ty.is_signed() {
            true => x.to_owned(),
            false => {
                format!("{p}_xor_si256({x}, {})", self.splat(ty, &format!("i{}::MIN", ty.width())))
            }
        };
        let greater = |x, y| format!("{p}_cmpgt_{}({}, {})", suffix(ty), ordered(x), ordered(y));
        match (self, op) {
            (Avx512, _) if ty.is_float() => {
                Some(format!("{p}_cmp_{s}_mask::<{predicate}>({a}, {b})"))
            }
            (Avx512, _) => Some(format!("{p}_cmp{name}_{s}_mask({a}, {b})")),
            _ if ty.is_float() => {
                Some(format!("{p}_cast{s}_si256({p}_cmp_{s}::<{predicate}>({a}, {b}))"))
            }
            (_, Op::Eq) => Some(equal),
            (_, Op::Lt) => Some(greater(b, a)),
            (_, Op::Ne) => self.arithmetic(Op::Not, ty, &[&equal]),
            _ => self.arithmetic(Op::Not, ty, &[&greater(a, b)]),
        }
    }

    fn select(self, ty: Ty, mask: &str, then: &str, otherwise: &str) -> Option<String> {
        let (p, s) = (self.prefix()?, suffix(ty));
        Some(match self {
            Avx512 => format!("{p}_mask_blend_{s}({mask}, {otherwise}, {then})"),
            _ if ty.is_float() => {
                format!("{p}_blendv_{s}({otherwise}, {then}, {p}_castsi256_{s}({mask}))")
            }
            _ => format!("{p}_blendv_epi8({otherwise}, {then}, {mask})"),
        })
    }

    /// A conversion between types of one width, one of them a float.
    fn convert(self, op: Op, from: Ty, to: Ty, a: &str) -> Option<String> {
        let p = self.prefix()?;
        match (op, from, to) {
            (Op::Chop, ..) => Some(format!("{p}_cvttps_epi32({a})")),
            _ if to.is_float() && (self == Avx512 || from == Ty::I32) => {
                Some(format!("{p}_cvt{}_{}({a})", signed_suffix(from), suffix(to)))
            }
            _ => None,
        }
    }

    /// One half of a register, converted to a type twice as wide.
    fn widen(self, from: Ty, to: Ty, a: &str, half: usize) -> Option<String> {
        let is_direct = from.is_float() == to.is_float()
            || from == Ty::I32
            || (self, from) == (Avx512, Ty::U32);
        let half = format!("bits::<_, [{}; 2]>({a})[{half}]", register_of(self.width() / 2, from));
        let p = self.prefix()?;
        is_direct.then(|| format!("{p}_cvt{}_{}({half})", signed_suffix(from), suffix(to)))
    }

    /// Two registers, converted to a type half as wide.
    fn narrow(self, op: Op, from: Ty, to: Ty, a: &str, b: &str) -> Option<String> {
        let p = self.prefix()?;
        let joined = |name: String| {
            format!("bits::<_, {}>([{p}_{name}({a}), {p}_{name}({b})])", self.register(to))
        };
        let in_order = |packed: String| format!("{p}_permute4x64_epi64::<0xd8>({packed})");
        match (op, self, from.width()) {
            (Op::Chop, ..) => Some(joined("cvttpd_epi32".into())),
            _ if from.is_float() != to.is_float() => None,
            _ if from.is_float() || self == Avx512 => {
                Some(joined(format!("cvt{}_{}", suffix(from), suffix(to))))
            }
            (_, _, 64) => {
                Some(in_order(format!("bits({p}_shuffle_ps::<0x88>(bits({a}), bits({b})))")))
            }
            (_, _, width) => {
                let low = |x| {
                    format!(
                        "{p}_and_si256({x}, {})",
                        self.splat(from, &((1 << (width / 2)) - 1).to_string())
                    )
                };
                Some(in_order(format!("{p}_packus_epi{width}({}, {})", low(a), low(b))))
            }
        }
    }

    /// The top bit of each lane of an AVX2 mask.
    pub(super) fn mask_bits(self, width: u32, mask: &str) -> Option<String> {
        match (self, width) {
            (Avx512, _) => Some(format!("({mask} as u64)")),
            (Avx2, 8) => Some(format!("(_mm256_movemask_epi8({mask}) as u32 as u64)")),
            (Avx2, 32) => Some(format!("(_mm256_movemask_ps(bits({mask})) as u64)")),
            (Avx2, 64) => Some(format!("(_mm256_movemask_pd(bits({mask})) as u64)")),
            _ => None,
        }
    }

    /// Elements of the table at `table`, whose length is a power of two.
    fn lookup(self, ty: Ty, table: &str, length: usize, index: &str) -> Option<String> {
        let (p, s, w) = (self.prefix()?, suffix(ty), self.width());
        let lanes = (w / ty.width()) as usize;
        Some(match (self, ty.width()) {
            (Avx512, 8) => {
                format!("{p}_shuffle_epi8({p}_broadcast_i32x4(load({table}, 0)), {index})")
            }
            (_, 8) => {
                format!("{p}_shuffle_epi8({p}_broadcastsi128_si256(load({table}, 0)), {index})")
            }
            (Avx512, _) if length <= lanes => {
                format!("{p}_permutexvar_{s}({index}, load({table}, 0))")
            }
            (Avx512, _) if length <= 2 * lanes => {
                format!("{p}_permutex2var_{s}(load({table}, 0), {index}, load({table}, {lanes}))")
            }
            (Avx2, 32) if length <= lanes => {
                format!("{p}_permutevar8x32_{s}(load({table}, 0), {index})")
            }
            // Four plain loads are quicker than this gather.
            (Avx2, 64) => return None,
            (_, width) => {
                let last = self.splat(Ty::integer(width, true), &(length - 1).to_string());
                let (index, table) =
                    (format!("{p}_and_si{w}({index}, {last})"), format!("{table} as _"));
                let (first, second) = if self == Avx512 { (index, table) } else { (table, index) };
                format!("{p}_i{width}gather_{s}::<{}>({first}, {second})", ty.bytes())
            }
        })
    }
}
