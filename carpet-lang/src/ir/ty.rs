//! The number types, and conversions between them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number without its type: an integer extended to 64 bits, or the bits of a float.
pub type Bits = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ty {
    Bool,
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

impl Ty {
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Ty::Bool | Ty::I8 | Ty::U8 => 1,
            Ty::I16 | Ty::U16 => 2,
            Ty::I32 | Ty::U32 | Ty::F32 => 4,
            Ty::I64 | Ty::U64 | Ty::F64 => 8,
        }
    }

    #[inline]
    pub fn width(self) -> u32 {
        self.bytes() as u32 * 8
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Ty::Bool
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64)
    }

    pub fn integer(width: u32, signed: bool) -> Ty {
        let (with_sign, without) = match width {
            8 => (Ty::I8, Ty::U8),
            16 => (Ty::I16, Ty::U16),
            32 => (Ty::I32, Ty::U32),
            _ => (Ty::I64, Ty::U64),
        };
        if signed { with_sign } else { without }
    }

    /// C's integer promotion.
    pub fn promoted(self) -> Ty {
        self.max(Ty::I32)
    }

    /// C's usual arithmetic conversions, which the order of the variants spells out.
    pub fn common(self, other: Ty) -> Ty {
        self.promoted().max(other)
    }

    /// The value of an integer or truth value of this type.
    pub fn to_integer(self, bits: Bits) -> i128 {
        if self.is_signed() { (bits as i64).into() } else { bits.into() }
    }

    #[inline]
    pub fn to_f64(self, bits: Bits) -> f64 {
        f64::from_bits(Ty::F64.convert(self, bits))
    }

    #[inline]
    pub fn of_f64(self, value: f64) -> Bits {
        self.convert(Ty::F64, value.to_bits())
    }

    /// Converts to this type as C's assignment does, saturating where C leaves it undefined.
    #[inline(always)]
    pub fn convert(self, from: Ty, bits: Bits) -> Bits {
        macro_rules! cast {
            ($value:expr, $zero:literal) => {
                match self {
                    Ty::Bool => ($value != $zero) as u64,
                    Ty::I8 => $value as i8 as u64,
                    Ty::U8 => $value as u8 as u64,
                    Ty::I16 => $value as i16 as u64,
                    Ty::U16 => $value as u16 as u64,
                    Ty::I32 => $value as i32 as u64,
                    Ty::U32 => $value as u32 as u64,
                    Ty::I64 => $value as i64 as u64,
                    Ty::U64 => $value as u64,
                    Ty::F32 => ($value as f32).to_bits() as u64,
                    Ty::F64 => ($value as f64).to_bits(),
                }
            };
        }
        match from {
            Ty::F32 => cast!(f32::from_bits(bits as u32), 0.0),
            Ty::F64 => cast!(f64::from_bits(bits), 0.0),
            Ty::U64 => cast!(bits, 0),
            _ => cast!(bits as i64, 0),
        }
    }

    /// Reads one native-endian number from the start of `bytes`.
    #[inline(always)]
    pub fn load(self, bytes: &[u8]) -> Bits {
        let mut raw = [0; 8];
        raw[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        let raw = u64::from_le_bytes(raw);
        if self.is_signed() { self.convert(Ty::U64, raw) } else { raw }
    }

    #[inline]
    pub fn store(self, bits: Bits, bytes: &mut [u8]) {
        bytes[..self.bytes()].copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    /// Reads a number that this type holds, exactly or, for a float, to the nearest.
    pub fn parse(self, text: &str) -> Result<Bits, String> {
        let text = text.trim();
        let real: f64 = text
            .parse()
            .ok()
            .filter(|real: &f64| !real.is_nan())
            .ok_or(format!("`{text}` is not a number"))?;
        let whole = text
            .parse::<i128>()
            .ok()
            .or((real.fract() == 0.0 && real.abs() < 9e15).then_some(real as i128));
        let bits = match self {
            Ty::F64 => Some(real.to_bits()),
            Ty::F32 => text
                .parse::<f32>()
                .ok()
                .filter(|x| x.is_finite() == real.is_finite())
                .map(|x| x.to_bits().into()),
            _ => whole
                .filter(|&whole| self.to_integer(self.convert(Ty::U64, whole as Bits)) == whole)
                .map(|whole| whole as Bits),
        };
        bits.ok_or_else(|| format!("`{self}` cannot hold {text}"))
    }

    /// The shortest text that gives this number back.
    pub fn show(self, bits: Bits) -> String {
        match self {
            Ty::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Ty::F64 => format!("{:?}", f64::from_bits(bits)),
            _ => self.to_integer(bits).to_string(),
        }
    }

    pub fn rust_name(self) -> &'static str {
        ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"][self as usize]
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "grids and kernels are little-endian");

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Ty::Bool => "bool",
            Ty::I8 => "char",
            Ty::U8 => "unsigned char",
            Ty::I16 => "short",
            Ty::U16 => "unsigned short",
            Ty::I32 => "int",
            Ty::U32 => "unsigned int",
            Ty::I64 => "long",
            Ty::U64 => "unsigned long",
            Ty::F32 => "float",
            Ty::F64 => "double",
        })
    }
}
