//! Streams grids to and from files in bands, so that nobody holds a whole grid.
//!
//! [`open`] reads and [`create`] writes; the extension picks the format. This crate knows no
//! models or domains: it reports which cells are missing and leaves their meaning to the caller.

mod asc;
mod error;
mod format;
mod kind;
mod npy;
mod output;
mod picture;
mod reader;
mod writer;

pub use error::Error;
pub use kind::Kind;
pub use reader::{Reader, open};
pub use writer::{Writer, check_writable, create};

use serde::{Deserialize, Serialize};

/// Where a grid lies on the map, by its upper-left corner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Georef {
    pub west: f64,
    pub north: f64,
    pub cell_width: f64,
    pub cell_height: f64,
    /// The text of the `.prj` file beside the grid.
    pub crs: Option<String>,
}

/// What a file says about the grid it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Slowest axis first, as in NumPy. There is at least one axis, and none is empty.
    pub shape: Vec<usize>,
    pub georef: Option<Georef>,
    /// The declared marker of missing cells; NaN for `nan` and `null`. In a text grid those two
    /// words are missing even when no marker is declared.
    pub nodata: Option<f64>,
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
    /// The values in order, with `None` for a missing one.
    fn numbers(&self, kind: Kind) -> impl Iterator<Item = Option<kind::Number>> {
        let values = self.values.chunks_exact(kind.bytes()).enumerate();
        values.map(move |(i, bytes)| (self.missing.get(i) != Some(&true)).then(|| kind.load(bytes)))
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
