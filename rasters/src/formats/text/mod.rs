//! Grids as text with a header of keys: ESRI and GRASS ASCII. CSV is written here too.

mod esri;
mod grass;
mod read;
mod words;
mod write;

pub use read::{open_any, open_headed};
pub use write::{CSV_SAVER, ESRI_SAVER};
