//! Formats report a place and a cause; the public functions add the file's name.

use std::io;
use std::path::{Path, PathBuf};

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", .path.display(), .fault.0)]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug)]
pub(crate) struct Fault(pub String);

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Fault("the file is cut short or damaged".to_owned()),
            _ => Fault(error.to_string()),
        }
    }
}

impl From<tiff::TiffError> for Fault {
    fn from(error: tiff::TiffError) -> Self {
        match error {
            tiff::TiffError::IoError(error) => error.into(),
            _ => Fault(format!("this is not a sound TIFF file ({error})")),
        }
    }
}

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::Fault(format!($($message)*))) };
}
pub(crate) use bail;

/// A piece of a file, made fit for a message.
pub(crate) fn quoted(word: &[u8]) -> String {
    let word = String::from_utf8_lossy(&word[..word.len().min(200)]);
    let shown: String = word.chars().take(40).collect();
    format!("`{}{}`", shown.escape_debug(), if shown.len() < word.len() { "..." } else { "" })
}

/// Names the value that comes `position`-th in C order.
pub(crate) fn place(shape: &[usize], mut position: usize) -> String {
    let mut index = vec![0; shape.len()];
    for (coordinate, length) in index.iter_mut().zip(shape).rev() {
        *coordinate = position % length;
        position /= length;
    }
    match index[..] {
        [row, column] => format!("row {row}, column {column} (from 0)"),
        _ => format!("index {index:?}"),
    }
}
