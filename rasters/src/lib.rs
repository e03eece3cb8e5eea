//! Streams grids to and from files in bands, so that nobody holds a whole grid.
//!
//! [`open`] reads and [`create`] writes; the extension picks the format. This crate knows no
//! models or domains: it reports which cells are missing and leaves their meaning to the caller.

mod convert;
mod crs;
mod error;
mod format;
mod gdal;
mod georef;
mod geotiff;
mod image;
mod kind;
mod look;
mod nodata;
mod npy;
mod output;
mod pattern;
mod picture;
mod reader;
mod rounding;
mod sidecar;
pub mod table;
mod text;
mod vtk;
mod writer;

pub use error::Error;
pub use format::{is_animation, is_pattern, is_picture, is_readable};
pub use georef::{GeoKeys, Georef, misalignment};
pub use kind::Kind;
pub use look::{ColourMap, Look, NAN_COLOUR, Slice};
pub use output::{Output, check_file, is_standard_output, is_stream, sidecar_names, write_file};
pub use picture::{Animation, Progress, Scale, paint, round_up};
pub use reader::{Reader, file_and_part, open};
pub use sidecar::sidecars_read_by_gdal;
pub use writer::{Writer, check_writable, create};

use std::borrow::Cow;

use crs::Crs;
use kind::Number;

/// DejaVu Sans, in which legends are set, so that no system font is needed.
pub fn font() -> &'static [u8] {
    dejavu::sans::regular()
}

/// What a file says about the grid it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Slowest axis first, as in NumPy. There is at least one axis, and none is empty.
    pub shape: Vec<usize>,
    pub georef: Option<Georef>,
    /// The declared marker of missing cells; NaN for `nan` and `null`. NaN cells are missing even
    /// when no marker is declared, but those of a `.npy` stay NaN where they are read as floats.
    pub nodata: Option<f64>,
    /// A pattern may be smaller than the grid that it is loaded into.
    pub is_pattern: bool,
    /// The file's own type of values; text grids have none.
    pub stored: Option<Kind>,
    /// The name of the format, for people.
    pub format: &'static str,
    /// The values in each cell, which `shape` leaves out. Alpha bands do not count.
    pub bands: usize,
    /// The unit of each band as the file spells it, or nothing where it names none.
    pub units: Vec<String>,
    pub description: Option<String>,
}

impl Header {
    fn new(format: &'static str, shape: &[usize], stored: Option<Kind>) -> Header {
        Header {
            shape: shape.to_vec(),
            georef: None,
            nodata: None,
            is_pattern: false,
            stored,
            format,
            bands: 1,
            units: Vec::new(),
            description: None,
        }
    }

    /// The unit of the values, or else that of heights in the coordinate system.
    pub fn unit(&self) -> Option<String> {
        let of_values = self.units.iter().find(|unit| !unit.is_empty()).cloned();
        of_values.or_else(|| Crs::of(self.georef.as_ref()?)?.height_unit())
    }
}

/// Consecutive values of a grid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Band {
    /// Native-endian values of one [`Kind`], in C order. A missing value's bytes are 0.
    pub values: Vec<u8>,
    /// One flag per value, or empty when none is missing.
    pub missing: Vec<bool>,
}

impl Band {
    fn zeros(count: usize, kind: Kind) -> Band {
        Band { values: vec![0; count * kind.bytes()], missing: Vec::new() }
    }

    fn value_mut(&mut self, index: usize, kind: Kind) -> &mut [u8] {
        &mut self.values[index * kind.bytes()..][..kind.bytes()]
    }

    fn mark_missing(&mut self, index: usize, kind: Kind) {
        if self.missing.is_empty() {
            self.missing = vec![false; self.values.len() / kind.bytes()];
        }
        self.missing[index] = true;
    }

    /// `None` for a missing value.
    #[inline]
    fn number(&self, index: usize, kind: Kind) -> Option<Number> {
        let bytes = &self.values[index * kind.bytes()..][..kind.bytes()];
        (self.missing.get(index) != Some(&true)).then(|| kind.load(bytes))
    }

    fn numbers(&self, kind: Kind) -> impl Iterator<Item = Option<Number>> {
        (0..self.values.len() / kind.bytes()).map(move |index| self.number(index, kind))
    }

    /// The values, with NaN for those that are missing if `kind` has one.
    fn with_nan(&self, kind: Kind) -> Cow<'_, [u8]> {
        let mut values = Cow::from(&self.values);
        if kind.is_float() && !self.missing.is_empty() {
            kind.fill(values.to_mut(), &self.missing, Number::Real(f64::NAN));
        }
        values
    }
}

/// The grid that is to be saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The cells along (z,) (y,) x.
    pub shape: Vec<usize>,
    /// The length of an array substate, which becomes a last axis.
    pub components: Option<usize>,
    pub kind: Kind,
    pub georef: Option<Georef>,
    pub look: Look,
    /// What a reader of the file must know about it. A format without room has it in a sidecar.
    pub description: Option<String>,
}

impl Layout {
    fn xyz(&self) -> [usize; 3] {
        xyz(&self.shape)
    }
}

/// The cells along x, y and z, which is 1 for the axes that a shape lacks.
pub fn xyz(shape: &[usize]) -> [usize; 3] {
    [0, 1, 2].map(|axis| shape.iter().rev().nth(axis).copied().unwrap_or(1))
}

/// What a format must know about all the values before it writes the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The least finite value that is not missing; anything, if there is none.
    pub min: f64,
    /// The greatest such value.
    pub max: f64,
    pub any_missing: bool,
}
