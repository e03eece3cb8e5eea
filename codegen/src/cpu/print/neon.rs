//! The NEON intrinsics for each operation on one register. All registers have one type in Rust,
//! so each operand and result is cast.

use carpet_lang::{Op, Ty};

use super::expressions::{list, table_pointer};
use crate::cpu::vector::{Native, Type, Value};

/// Where this gives `None`, the operation is written lane by lane.
pub fn intrinsic(instruction: &Native, result: Type) -> Option<String> {
    let (to, cast) = (result.lane(), |value: Value| format!("bits({value})"));
    let text = match *instruction {
        Native::Arithmetic { op, ref operands } => {
            arithmetic(op, to, &operands.iter().copied().map(cast).collect::<Vec<_>>())?
        }
        Native::Shift { op, value, count } => {
            shift(op, to, &cast(value), &format!("vdupq_n_s{}({count})", to.width()))
        }
        Native::Compare { op, left, right } => {
            compare(op, left.ty.lane(), &cast(left), &cast(right))
        }
        Native::Select { mask, then, otherwise } => {
            format!("vbslq_u8({mask}, {then}, {otherwise})")
        }
        // Like Rust's `as`, it saturates, and takes NaN to 0.
        Native::Convert { value, .. } => {
            format!("vcvtq_{}_{}({})", suffix(to), suffix(value.ty.lane()), cast(value))
        }
        Native::Widen { value, half } => {
            let (from, s) = (value.ty.lane(), suffix(value.ty.lane()));
            let half = format!("vget_{}_{s}({})", ["low", "high"][half], cast(value));
            match (from.is_float(), to.is_float()) {
                (true, true) => format!("vcvt_f64_f32({half})"),
                (true, false) => format!("vcvtq_{}_f64(vcvt_f64_f32({half}))", suffix(to)),
                (false, true) => format!("vcvtq_f64_{}64(vmovl_{s}({half}))", &s[..1]),
                (false, false) => format!("vmovl_{s}({half})"),
            }
        }
        Native::Narrow { op, low, high } => {
            let both =
                |call: &str| list([low, high].map(|half| format!("bits({call}({}))", cast(half))));
            match (op, low.ty.lane().is_float(), to.is_float()) {
                (Op::Chop, ..) => format!("vuzp1q_u32({})", both("vcvtq_s64_f64")),
                (_, true, true) => format!("vcombine_f32({})", both("vcvt_f32_f64")),
                (_, false, false) => {
                    format!("vuzp1q_u{}({}, {})", to.width(), cast(low), cast(high))
                }
                _ => return None,
            }
        }
        Native::Lookup { table, index } if to.width() == 8 => {
            format!("vqtbl1q_u8(load({}, 0), {index})", table_pointer(table))
        }
        Native::Lookup { .. } | Native::NarrowMask { .. } => return None,
    };
    Some(format!("bits::<_, Register>({text})"))
}

pub fn any_lane(mask: Value) -> String {
    format!("vmaxvq_u32(bits({mask})) != 0")
}

/// A `u64` with a bit for each lane, as the sum of the weights of the lanes that are set.
pub fn mask_bits(mask: Value) -> String {
    let width = mask.ty.width();
    let weights = list((0..128 / width).map(|lane| format!("{}u{width}", 1 << (lane % 8))));
    let chosen = format!("vandq_u8({mask}, bits([{weights}]))");
    match width {
        8 => format!(
            "(vaddv_u8(vget_low_u8({chosen})) as u64 | (vaddv_u8(vget_high_u8({chosen})) as u64) << 8)"
        ),
        _ => format!("(vaddvq_u{width}(bits({chosen})) as u64)"),
    }
}

fn suffix(ty: Ty) -> String {
    ty.rust_name().replace('i', "s")
}

fn arithmetic(op: Op, ty: Ty, operands: &[String]) -> Option<String> {
    let (a, b, s, width) = (&operands[0], &operands[operands.len() - 1], suffix(ty), ty.width());
    let named = |name: &str, suffix: &str| format!("v{name}q_{suffix}({})", list(operands));
    Some(match op {
        Op::Add | Op::Sub | Op::Abs | Op::Sqrt => named(&op.name(), &s),
        Op::Mul if ty.is_float() || width < 64 => named("mul", &s),
        Op::Div if ty.is_float() => named("div", &s),
        Op::Fma => format!("vfmaq_{s}({b}, {a}, {})", operands[1]),
        Op::Neg => named("neg", &s.replace('u', "s")),
        Op::Rint => named("rndn", &s),
        Op::Floor => named("rndm", &s),
        Op::Ceil => named("rndp", &s),
        Op::Trunc => named("rnd", &s),
        Op::Min | Op::Max if ty.is_integer() && width < 64 => named(&op.name(), &s),
        // NEON's own minimum of floats treats NaN and zeros otherwise than `arith.rs`.
        Op::Min => format!("vbslq_{s}({}, {a}, {b})", compare(Op::Lt, ty, a, b)),
        Op::Max => format!("vbslq_{s}({}, {a}, {b})", compare(Op::Lt, ty, b, a)),
        Op::And => named("and", "u8"),
        Op::Or => named("orr", "u8"),
        Op::Xor => named("eor", "u8"),
        Op::Not => named("mvn", "u8"),
        Op::Shl | Op::Shr => {
            shift(op, ty, a, &format!("vandq_s{width}({b}, vdupq_n_s{width}({}))", width - 1))
        }
        _ => return None,
    })
}

/// A negative count shifts to the right.
fn shift(op: Op, ty: Ty, value: &str, counts: &str) -> String {
    let counts =
        if op == Op::Shl { counts.into() } else { format!("vnegq_s{}({counts})", ty.width()) };
    format!("vshlq_{}({value}, {counts})", suffix(ty))
}

fn compare(op: Op, ty: Ty, a: &str, b: &str) -> String {
    match op {
        Op::Ne => format!("vmvnq_u8(bits({}))", compare(Op::Eq, ty, a, b)),
        _ => format!("vc{}q_{}({a}, {b})", op.name(), suffix(ty)),
    }
}
