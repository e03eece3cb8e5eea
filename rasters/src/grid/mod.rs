//! What is known of a grid apart from its values.

pub mod look;
pub mod nodata;

use serde::{Deserialize, Serialize};

use self::look::Look;
use crate::geo::crs::Crs;
use crate::geo::georef::Georef;
use crate::values::Band;
use crate::values::kind::Kind;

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
    pub fn new(format: &'static str, shape: &[usize], stored: Option<Kind>) -> Header {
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
    /// For a GeoTIFF.
    pub compression: Compression,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Deflate,
    None,
}

impl Layout {
    pub(crate) fn xyz(&self) -> [usize; 3] {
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

impl Summary {
    pub fn of(band: &Band, kind: Kind) -> Summary {
        let finite = band.numbers(kind).flatten().map(|it| it.real()).filter(|it| it.is_finite());
        let (min, max) =
            finite.fold((f64::MAX, f64::MIN), |(min, max), it| (min.min(it), max.max(it)));
        Summary { min, max, any_missing: band.missing.contains(&true) }
    }
}
