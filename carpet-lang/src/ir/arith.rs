// The arithmetic of CARPET on single numbers. This file is compiled into the interpreter and
// pasted into every kernel. Conversions are Rust's `as`, and comparisons its operators.

pub trait Integer: Copy + PartialOrd {
    fn neg(self) -> Self;
    fn not(self) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// A zero divisor gives 0: lanes that the program did not take divide too.
    fn div(self, other: Self) -> Self;
    fn rem(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn shl(self, count: Self) -> Self;
    fn shr(self, count: Self) -> Self;
}

pub trait Real: Copy + PartialOrd {
    fn neg(self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn rint(self) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn fma(self, factor: Self, term: Self) -> Self;
}

#[inline(always)]
pub fn min<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn max<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

macro_rules! define {
    ($kind:ident for $($ty:ty),+; $functions:tt) => { $(define!($kind, $ty, $functions);)+ };
    ($kind:ident, $ty:ty, { $($name:ident($a:ident $(, $rest:ident)*) = $value:expr;)+ }) => {
        impl $kind for $ty {
            $(#[inline(always)]
            fn $name(self $(, $rest: Self)*) -> Self {
                let $a = self;
                $value
            })+
        }
    };
}

define!(Integer for i8, u8, i16, u16, i32, u32, i64, u64; {
    neg(a) = a.wrapping_neg();
    not(a) = !a;
    add(a, b) = a.wrapping_add(b);
    sub(a, b) = a.wrapping_sub(b);
    mul(a, b) = a.wrapping_mul(b);
    div(a, b) = if b == 0 { 0 } else { a.wrapping_div(b) };
    rem(a, b) = if b == 0 { 0 } else { a.wrapping_rem(b) };
    and(a, b) = a & b;
    or(a, b) = a | b;
    xor(a, b) = a ^ b;
    shl(a, b) = a.wrapping_shl(b as _);
    shr(a, b) = a.wrapping_shr(b as _);
});

define!(Real for f32, f64; {
    neg(a) = -a;
    abs(a) = a.abs();
    sqrt(a) = a.sqrt();
    floor(a) = a.floor();
    ceil(a) = a.ceil();
    trunc(a) = a.trunc();
    rint(a) = a.round_ties_even();
    add(a, b) = a + b;
    sub(a, b) = a - b;
    mul(a, b) = a * b;
    div(a, b) = a / b;
    fma(a, b, c) = a.mul_add(b, c);
});
