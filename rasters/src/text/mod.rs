//! Grids as text with a header of keys: ESRI and GRASS ASCII. CSV is written here too.

mod esri;
mod grass;
pub mod numbers;
mod read;
mod words;
mod write;

pub use read::{open_any, open_headed};
pub use write::{CSV_SAVER, ESRI_SAVER};

use std::fs::File;
use std::io;
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub type Text = DecodeReaderBytes<File, Vec<u8>>;

/// The file's bytes, turned into UTF-8 if they start with a byte-order mark.
pub fn open_text(path: &Path) -> io::Result<Text> {
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}
