//! Functions that run one lane at a time: the rare ones, and the slow paths of the others.
//! The `libm` crate gives the same bits on every machine.

pub struct Function {
    pub name: &'static str,
    pub arity: usize,
    run: fn(f64, f64) -> f64,
}

macro_rules! functions {
    ($($unary:ident)+; $($binary:ident)+) => {
        &[
            $(Function { name: stringify!($unary), arity: 1, run: |x, _| libm::$unary(x) },)+
            $(Function { name: stringify!($binary), arity: 2, run: libm::$binary },)+
        ]
    };
}

pub const FUNCTIONS: &[Function] = functions!(
    exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh cbrt erf erfc tgamma lgamma;
    pow atan2 hypot fmod remainder nextafter
);

pub(crate) fn find(name: &str) -> Option<u8> {
    FUNCTIONS.iter().position(|function| function.name == name).map(|index| index as u8)
}

/// Kernels call back through a pointer to this.
pub extern "C" fn call(function: u32, x: f64, y: f64) -> f64 {
    (FUNCTIONS[function as usize].run)(x, y)
}
