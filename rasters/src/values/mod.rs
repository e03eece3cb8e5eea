//! Numbers: their types, how files spell them, and bands of them.

pub mod kind;
pub mod numbers;
pub mod rounding;
pub mod text_file;

use std::borrow::Cow;

use self::kind::{Kind, Number};

/// Consecutive values of a grid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Band {
    /// Native-endian values of one [`Kind`], in C order. A missing value's bytes are 0.
    pub values: Vec<u8>,
    /// One flag per value, or empty when none is missing.
    pub missing: Vec<bool>,
}

impl Band {
    pub(crate) fn zeros(count: usize, kind: Kind) -> Band {
        Band { values: vec![0; count * kind.bytes()], missing: Vec::new() }
    }

    pub(crate) fn value_mut(&mut self, index: usize, kind: Kind) -> &mut [u8] {
        &mut self.values[index * kind.bytes()..][..kind.bytes()]
    }

    pub(crate) fn mark_missing(&mut self, index: usize, kind: Kind) {
        if self.missing.is_empty() {
            self.missing = vec![false; self.values.len() / kind.bytes()];
        }
        self.missing[index] = true;
    }

    /// `None` for a missing value.
    #[inline]
    pub(crate) fn number(&self, index: usize, kind: Kind) -> Option<Number> {
        let bytes = &self.values[index * kind.bytes()..][..kind.bytes()];
        (self.missing.get(index) != Some(&true)).then(|| kind.load(bytes))
    }

    pub(crate) fn numbers(&self, kind: Kind) -> impl Iterator<Item = Option<Number>> {
        (0..self.values.len() / kind.bytes()).map(move |index| self.number(index, kind))
    }

    /// The values, with NaN for those that are missing if `kind` has one.
    pub(crate) fn with_nan(&self, kind: Kind) -> Cow<'_, [u8]> {
        let mut values = Cow::from(&self.values);
        if kind.is_float() && !self.missing.is_empty() {
            kind.fill(values.to_mut(), &self.missing, Number::Real(f64::NAN));
        }
        values
    }
}
