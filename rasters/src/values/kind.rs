//! The types of values, and conversions that never wrap or cut.

use std::fmt;

/// From here on, a float64 stands for more than one integer.
pub(crate) const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Kind {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Kind::I8 | Kind::U8 => 1,
            Kind::I16 | Kind::U16 => 2,
            Kind::I32 | Kind::U32 | Kind::F32 => 4,
            Kind::I64 | Kind::U64 | Kind::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Kind::F32 | Kind::F64)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Kind::U8 | Kind::U16 | Kind::U32 | Kind::U64)
    }

    #[inline(always)]
    pub(crate) fn load(self, bytes: &[u8]) -> Number {
        macro_rules! load {
            ($type:ty, $variant:ident) => {{
                let bytes = bytes.try_into().expect("the bytes of one value");
                Number::$variant(<$type>::from_ne_bytes(bytes).into())
            }};
        }
        match self {
            Kind::I8 => load!(i8, Signed),
            Kind::U8 => load!(u8, Signed),
            Kind::I16 => load!(i16, Signed),
            Kind::U16 => load!(u16, Signed),
            Kind::I32 => load!(i32, Signed),
            Kind::U32 => load!(u32, Signed),
            Kind::I64 => load!(i64, Signed),
            Kind::U64 => load!(u64, Unsigned),
            Kind::F32 => load!(f32, Real),
            Kind::F64 => load!(f64, Real),
        }
    }

    /// Writes `number` into the bytes of one value, or gives `None` if this kind cannot hold it.
    #[inline(always)]
    pub(crate) fn store(self, number: Number, bytes: &mut [u8]) -> Option<()> {
        macro_rules! store {
            ($type:ty) => {
                bytes.copy_from_slice(&<$type>::try_from(number.whole()?).ok()?.to_ne_bytes())
            };
        }
        match self {
            Kind::I8 => store!(i8),
            Kind::U8 => store!(u8),
            Kind::I16 => store!(i16),
            Kind::U16 => store!(u16),
            Kind::I32 => store!(i32),
            Kind::U32 => store!(u32),
            Kind::I64 => store!(i64),
            Kind::U64 => store!(u64),
            Kind::F32 => bytes.copy_from_slice(&number.single()?.to_ne_bytes()),
            Kind::F64 => bytes.copy_from_slice(&number.real().to_ne_bytes()),
        }
        Some(())
    }

    /// Writes `number`, which this kind must be able to hold, over the flagged values.
    pub(crate) fn fill(self, values: &mut [u8], flags: &[bool], number: Number) {
        let mut bytes = [0; 8];
        self.store(number, &mut bytes[..self.bytes()]).expect("the kind holds the number");
        self.specialise(
            #[inline(always)]
            |kind| {
                let pairs = values.chunks_exact_mut(kind.bytes()).zip(flags);
                for (value, _) in pairs.filter(|pair| *pair.1) {
                    value.copy_from_slice(&bytes[..kind.bytes()]);
                }
            },
        );
    }

    /// Compiles `work` once for each kind, so that its loops do not ask which one they have.
    #[inline(always)]
    pub(crate) fn specialise<T>(self, work: impl FnOnce(Kind) -> T) -> T {
        macro_rules! each {
            ($($kind:ident)*) => { match self { $(Kind::$kind => work(Kind::$kind),)* } };
        }
        each!(I8 U8 I16 U16 I32 U32 I64 U64 F32 F64)
    }

    /// Says why `store` refused `value`.
    pub(crate) fn refusal(self, value: impl fmt::Display) -> String {
        let bits = 8 * self.bytes();
        if self.is_float() {
            return format!("{value} is too large for a {bits}-bit float");
        }
        let min = if self.is_unsigned() { 0 } else { -1i128 << (bits - 1) };
        format!("{value} is not a whole number from {min} to {}", min + (1 << bits) - 1)
    }
}

/// A value of any kind, held exactly.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
}

impl Number {
    #[inline]
    pub fn real(self) -> f64 {
        match self {
            Number::Signed(value) => value as f64,
            Number::Unsigned(value) => value as f64,
            Number::Real(value) => value,
        }
    }

    #[inline]
    fn single(self) -> Option<f32> {
        match self {
            Number::Signed(value) => Some(value as f32),
            Number::Unsigned(value) => Some(value as f32),
            Number::Real(value) => {
                Some(value as f32).filter(|single| single.is_finite() || !value.is_finite())
            }
        }
    }

    #[inline]
    fn whole(self) -> Option<i128> {
        match self {
            Number::Signed(value) => Some(value.into()),
            Number::Unsigned(value) => Some(value.into()),
            // The cast to i64 is one instruction; that to i128 is a call.
            Number::Real(value) if value.abs() < 1e18 => {
                (value as i64 as f64 == value).then_some((value as i64).into())
            }
            Number::Real(value) => value.is_finite().then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Signed(value) => write!(formatter, "{value}"),
            Number::Unsigned(value) => write!(formatter, "{value}"),
            Number::Real(value) => write!(formatter, "{value:?}"),
        }
    }
}
