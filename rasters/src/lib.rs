//! Streams grids to and from files in bands, so that nobody holds a whole grid.
//!
//! [`open`] reads and [`create`] writes; the extension picks the format. This crate knows no
//! models or domains: it reports which cells are missing and leaves their meaning to the caller.

pub mod align;
mod codec;
mod error;
mod formats;
mod geo;
mod grid;
pub mod hexagons;
mod output;
mod reader;
pub mod table;
mod values;
mod writer;

pub use codec::sidecars::sidecar_names;
pub use codec::{is_animation, is_picture, is_stack};
pub use error::Error;
pub use formats::held::HeldGrid;
pub use formats::is_pattern;
pub use formats::netcdf::{StackWriter, TimeAxis};
pub use formats::picture::{
    Animation, MapAxes, Palette, Scale, font, paint, round_up, rounded_threshold,
};
pub use geo::geo_keys::GeoKeys;
pub use geo::georef::{Georef, misalignment};
pub use geo::sidecar::sidecars_read_by_gdal;
pub use grid::look::{ColourMap, Look, NAN_COLOUR, Slice};
pub use grid::{Compression, Header, Layout, Summary, xyz};
pub use output::{Output, Progress, check_file, is_standard_output, is_stream, write_file};
pub use reader::{Reader, file_and_part, is_readable, open, open_for};
pub use values::Band;
pub use values::kind::Kind;
pub use writer::{Writer, check_writable, create};
