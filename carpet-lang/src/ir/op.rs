//! The pure operations that the checked program and the dataflow graph share.

use serde::{Deserialize, Serialize};

use super::arith::{Integer, Real, max, min};
use super::ty::{Bits, Ty};
use crate::library::libm;

/// Operands have one type, except for the condition of `Select`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Neg,
    Not,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Rint,
    Convert,
    /// `Convert` from a float that is known to fit an `int`.
    Chop,
    /// The same bits as another type of the same width.
    Reinterpret,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// `a < b ? a : b`.
    Min,
    /// `a > b ? a : b`.
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Fma,
    Select,
    /// Any bitwise function of three words. Bit `4a + 2b + c` of the table is its value.
    Logic(u8),
    /// A function of two doubles in [`libm::FUNCTIONS`], which has no vector form.
    Libm(u8),
}

impl Op {
    /// The number of its operands.
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Neg | Not | Abs | Sqrt | Floor | Ceil | Trunc | Rint => 1,
            Convert | Chop | Reinterpret => 1,
            Add | Sub | Mul | Div | Rem | And | Or | Xor | Shl | Shr | Min | Max => 2,
            Eq | Ne | Lt | Le | Libm(_) => 2,
            Fma | Select | Logic(_) => 3,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Lt | Op::Le)
    }

    /// The result, of type `ty`, for operands of which the last has type `from`.
    #[inline(always)]
    pub fn apply(self, ty: Ty, from: Ty, operands: [Bits; 3]) -> Bits {
        let [a, b, c] = operands;
        macro_rules! integer {
            ($t:ty) => {
                self.on_integers(a as $t, b as $t, |value| value as Bits)
            };
        }
        match (self, from) {
            (Op::Convert | Op::Chop, _) => ty.convert(from, a),
            (Op::Reinterpret, _) => ty.load(&a.to_le_bytes()),
            (Op::Select, _) => [c, b][a as usize],
            (Op::Libm(function), _) => {
                libm::call(function.into(), f64::from_bits(a), f64::from_bits(b)).to_bits()
            }
            (Op::Logic(table), _) => {
                (0..8).filter(|row| table >> row & 1 == 1).fold(0, |sum, row| {
                    let literal = |word: Bits, bit: u8| if row & bit == 0 { !word } else { word };
                    sum | literal(a, 4) & literal(b, 2) & literal(c, 1)
                })
            }
            (_, Ty::F32) => {
                self.on_reals(operands.map(|x| f32::from_bits(x as u32)), |x| x.to_bits().into())
            }
            (_, Ty::F64) => self.on_reals(operands.map(f64::from_bits), f64::to_bits),
            (_, Ty::Bool) => integer!(u8) & 1,
            (_, Ty::I8) => integer!(i8),
            (_, Ty::U8) => integer!(u8),
            (_, Ty::I16) => integer!(i16),
            (_, Ty::U16) => integer!(u16),
            (_, Ty::I32) => integer!(i32),
            (_, Ty::U32) => integer!(u32),
            (_, Ty::I64) => integer!(i64),
            (_, Ty::U64) => integer!(u64),
        }
    }

    #[inline]
    fn on_integers<T: Integer>(self, a: T, b: T, bits: impl Fn(T) -> Bits) -> Bits {
        bits(match self {
            Op::Neg => a.neg(),
            Op::Not => a.not(),
            Op::Add => a.add(b),
            Op::Sub => a.sub(b),
            Op::Mul => a.mul(b),
            Op::Div => a.div(b),
            Op::Rem => a.rem(b),
            Op::And => a.and(b),
            Op::Or => a.or(b),
            Op::Xor => a.xor(b),
            Op::Shl => a.shl(b),
            Op::Shr => a.shr(b),
            Op::Min => min(a, b),
            Op::Max => max(a, b),
            _ => return self.compare(a, b),
        })
    }

    #[inline(always)]
    fn on_reals<T: Real>(self, [a, b, c]: [T; 3], bits: impl Fn(T) -> Bits) -> Bits {
        bits(match self {
            Op::Neg => a.neg(),
            Op::Abs => a.abs(),
            Op::Sqrt => a.sqrt(),
            Op::Floor => a.floor(),
            Op::Ceil => a.ceil(),
            Op::Trunc => a.trunc(),
            Op::Rint => a.rint(),
            Op::Add => a.add(b),
            Op::Sub => a.sub(b),
            Op::Mul => a.mul(b),
            Op::Div => a.div(b),
            Op::Fma => a.fma(b, c),
            Op::Min => min(a, b),
            Op::Max => max(a, b),
            _ => return self.compare(a, b),
        })
    }

    #[inline(always)]
    fn compare<T: PartialOrd>(self, a: T, b: T) -> Bits {
        Bits::from(match self {
            Op::Eq => a == b,
            Op::Ne => a != b,
            Op::Lt => a < b,
            Op::Le => a <= b,
            _ => unreachable!("{self:?} does not take this type"),
        })
    }

    /// The operator or function, as listings and kernels spell it.
    pub fn name(self) -> String {
        match self {
            Op::Libm(function) => libm::FUNCTIONS[function as usize].name.into(),
            Op::Logic(table) => format!("logic_{table:02x}"),
            _ => format!("{self:?}").to_lowercase(),
        }
    }
}
