//! CARPET's arithmetic as C expressions: the twin of `arith.rs`, with nothing left undefined.

use carpet_lang::{Bits, Op, Ty};

use crate::graph::Range;

/// The type in which a plane or a table holds values of this type.
pub fn in_memory(ty: Ty) -> &'static str {
    if ty == Ty::Bool { "u8" } else { ty.rust_name() }
}

pub fn constant(ty: Ty, bits: Bits) -> String {
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        Ty::I32 if bits < 1 << 31 => bits.to_string(),
        _ => of_bits(ty, &format!("{bits:#x}ul")),
    }
}

/// The value that a 64-bit word stands for.
pub fn of_bits(ty: Ty, word: &str) -> String {
    match ty {
        Ty::F32 | Ty::F64 => format!("{}_of_bits({word})", ty.rust_name()),
        _ => format!("(({}){word})", ty.rust_name()),
    }
}

pub fn to_bits(ty: Ty, value: &str) -> String {
    match ty {
        Ty::F32 | Ty::F64 => format!("bits_of_{}({value})", ty.rust_name()),
        _ => format!("(u64){value}"),
    }
}

/// What [`Op::apply`] gives. Each operand is a name or is in brackets.
pub fn operation(op: Op, ty: Ty, from: Ty, operands: &[String]) -> String {
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or("", String::as_str));
    match op {
        Op::Convert | Op::Chop => conversion(ty, from, a),
        Op::Reinterpret => of_bits(ty, &to_bits(from, a)),
        Op::Select => format!("{a} ? {b} : {c}"),
        Op::Min => format!("{a} < {b} ? {a} : {b}"),
        Op::Max => format!("{a} > {b} ? {a} : {b}"),
        Op::Eq | Op::Ne | Op::Lt | Op::Le => format!("{a} {} {b}", symbol(op)),
        Op::Abs => format!("fabs({a})"),
        Op::Sqrt | Op::Floor | Op::Ceil | Op::Trunc | Op::Rint | Op::Fma => {
            format!("{}({})", op.name(), operands.join(", "))
        }
        Op::Libm(_) | Op::Logic(_) => unreachable!("{op:?} has no form in C"),
        Op::Neg if ty.is_float() => format!("-{a}"),
        _ if ty.is_float() => format!("{a} {} {b}", symbol(op)),
        Op::Not if ty == Ty::Bool => format!("!{a}"),
        Op::And | Op::Or | Op::Xor if ty == Ty::Bool => format!("{a} {} {b}", symbol(op)),
        _ if ty == Ty::Bool => format!("({} & 1) != 0", on_integers(op, Ty::U8, a, b)),
        _ => on_integers(op, ty, a, b),
    }
}

fn on_integers(op: Op, ty: Ty, a: &str, b: &str) -> String {
    // Signed overflow is undefined in C, and narrow types are promoted to `int`.
    let unsigned = Ty::integer(ty.width().max(32), false).rust_name();
    let (symbol, count) = (symbol(op), format!("((u32){b} & {})", ty.width() - 1));
    let value = match op {
        Op::Neg | Op::Not => format!("{symbol}({unsigned}){a}"),
        Op::Shl => format!("({unsigned}){a} << {count}"),
        Op::Shr => format!("{a} >> {count}"),
        Op::Div if ty.is_signed() => {
            format!("{b} == 0 ? 0 : {b} == -1 ? -({unsigned}){a} : ({unsigned})({a} / {b})")
        }
        Op::Rem if ty.is_signed() => format!("{b} == 0 || {b} == -1 ? 0 : {a} % {b}"),
        Op::Div | Op::Rem => format!("{b} == 0 ? 0 : {a} {symbol} {b}"),
        _ => format!("({unsigned}){a} {symbol} ({unsigned}){b}"),
    };
    format!("({})({value})", ty.rust_name())
}

fn conversion(ty: Ty, from: Ty, value: &str) -> String {
    let name = ty.rust_name();
    if ty == Ty::Bool {
        return format!("{value} != 0");
    }
    if !(from.is_float() && ty.is_integer()) {
        return format!("({name}){value}");
    }
    let Range { low, high } = Range::of(ty);
    let [below, above] = [low, high + 1].map(|end| constant(from, from.of_f64(end as f64)));
    let [low, high] = [low, high].map(|end| constant(ty, end as Bits));
    format!(
        "{value} != {value} ? ({name})0 : {value} <= {below} ? {low} : {value} >= {above} ? {high} \
         : ({name}){value}"
    )
}

fn symbol(op: Op) -> &'static str {
    match op {
        Op::Neg | Op::Sub => "-",
        Op::Not => "~",
        Op::Add => "+",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::Shr => ">>",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::Lt => "<",
        Op::Le => "<=",
        _ => unreachable!("{op:?} is no operator"),
    }
}
