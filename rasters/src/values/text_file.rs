//! Opens a file of text.

use std::fs::File;
use std::io;
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub type Text = DecodeReaderBytes<File, Vec<u8>>;

/// The file's bytes, turned into UTF-8 if they start with a byte-order mark.
pub fn open_text(path: &Path) -> io::Result<Text> {
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}
