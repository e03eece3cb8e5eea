//! The small grid of numbers that a stamp copies.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Kind;
use camelot_runtime::files::{bands, type_of};
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

use super::stored::StoredPattern;
use crate::error::{Error, Result};

const LARGEST_PATTERN: usize = 1 << 24;
/// From here on, a `double` stands for more than one integer.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

/// A small grid of numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPattern", into = "StoredPattern")]
pub struct Pattern {
    /// Where it comes from, unless it is written out.
    pub file: Option<PathBuf>,
    /// Along x, y and z.
    pub size: [usize; 3],
    /// With x fastest.
    pub values: Values,
}

/// Finite numbers, in a type that holds each exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub(crate) ty: Ty,
    pub(crate) bytes: Arc<Vec<u8>>,
}

impl Pattern {
    /// From any file that `--load` takes. Its missing cells are 0, and so are not copied.
    pub fn read(file: &Path) -> Result<Pattern> {
        let header = camelot_rasters::open(file)?.header().clone();
        let count = header.shape.iter().product();
        if header.shape.len() > 3 || count > LARGEST_PATTERN {
            let limit = format!("a stamp has up to 3 axes and {LARGEST_PATTERN} cells");
            return Err(Error::at(file)(limit));
        }
        let mut values = Values::read(file, count, header.stored.unwrap_or(Kind::F64))?;
        if header.stored.is_none() && values.numbers().any(|it| it.abs() >= FIRST_INEXACT) {
            let exact = Values::read(file, count, Kind::I64);
            values = exact.or_else(|_| Values::read(file, count, Kind::U64)).unwrap_or(values);
        }
        Ok(Pattern { file: Some(file.into()), size: camelot_rasters::xyz(&header.shape), values })
    }
}

impl Values {
    fn read(file: &Path, count: usize, kind: Kind) -> Result<Values> {
        let (mut reader, ty) = (camelot_rasters::open(file)?, type_of(kind));
        let mut bytes = Vec::with_capacity(count * ty.bytes());
        for cells in bands(count, ty.bytes()) {
            bytes.extend(reader.read(cells.len(), kind)?.values);
        }
        for value in bytes.chunks_mut(ty.bytes()).filter(|it| !ty.to_f64(ty.load(it)).is_finite()) {
            value.fill(0);
        }
        Ok(Values { ty, bytes: bytes.into() })
    }

    fn of_bits(ty: Ty, all: impl ExactSizeIterator<Item = Bits>) -> Values {
        let mut bytes = vec![0; all.len() * ty.bytes()];
        bytes.chunks_mut(ty.bytes()).zip(all).for_each(|(slot, bits)| ty.store(bits, slot));
        Values { ty, bytes: bytes.into() }
    }

    /// `None` unless all are finite numbers.
    pub(super) fn parse(texts: &[impl AsRef<str>]) -> Option<Values> {
        let as_type = |ty: Ty| {
            let all: Option<Vec<_>> = texts.iter().map(|it| ty.parse(it.as_ref()).ok()).collect();
            Some(Values::of_bits(ty, all?.into_iter()))
        };
        let reals = as_type(Ty::F64).filter(|it| it.numbers().all(f64::is_finite))?;
        if reals.numbers().all(|number| number.abs() < FIRST_INEXACT) {
            return Some(reals);
        }
        as_type(Ty::I64).or_else(|| as_type(Ty::U64)).or(Some(reals))
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    pub(super) fn get(&self, index: usize) -> Bits {
        self.ty.load(&self.bytes[index * self.ty.bytes()..])
    }

    pub(super) fn number(&self, index: usize) -> f64 {
        self.ty.to_f64(self.get(index))
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        (0..self.len()).map(|index| self.number(index))
    }

    /// The value as one of another type, unless more than rounding to a float would change it.
    pub(crate) fn converted(&self, index: usize, to: Ty) -> Option<Bits> {
        let (from, bits) = (self.ty, to.convert(self.ty, self.get(index)));
        let is_kept = if to.is_float() {
            to.to_f64(bits).is_finite()
        } else if from.is_float() {
            self.number(index).fract() == 0.0 && to.to_integer(bits) == self.number(index) as i128
        } else {
            to.to_integer(bits) == from.to_integer(self.get(index))
        };
        is_kept.then_some(bits)
    }

    /// A value with all its digits.
    pub(super) fn show(&self, index: usize) -> impl fmt::Display {
        if self.ty.is_float() {
            self.number(index).to_string()
        } else {
            self.ty.show(self.get(index))
        }
    }
}

impl Default for Values {
    fn default() -> Values {
        Vec::new().into()
    }
}

impl From<Vec<f64>> for Values {
    fn from(numbers: Vec<f64>) -> Values {
        Values::of_bits(Ty::F64, numbers.into_iter().map(f64::to_bits))
    }
}

/// As a list of reals, in which only an integer that no real holds stands as itself. The digests of
/// restart files and studies are made of this text.
impl Serialize for Values {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq((0..self.len()).map(|index| match self.number(index) {
            large if self.ty.is_integer() && large.abs() >= FIRST_INEXACT => {
                Number::from_i128(self.ty.to_integer(self.get(index)))
            }
            real => Number::from_f64(real),
        }))
    }
}

impl<'a> Deserialize<'a> for Values {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Values, D::Error> {
        let numbers = Vec::<Number>::deserialize(from)?;
        if numbers.iter().all(Number::is_f64) {
            return Ok(numbers.iter().filter_map(Number::as_f64).collect::<Vec<_>>().into());
        }
        let texts: Vec<_> = numbers.iter().map(Number::to_string).collect();
        Values::parse(&texts).ok_or_else(|| serde::de::Error::custom("a stamp has only numbers"))
    }
}
