//! GeoTIFF. The `tiff` crate handles the tags. The cells do not pass through it, because it holds
//! a whole strip in memory, inverts some grey images, and refuses palettes and sparse files.

mod compression;
mod crs;
mod lzw;
mod read;
mod rows;
mod write;

pub use read::open;
pub use write::SAVER;

use crate::error::Fault;

/// Its name for people, and for GDAL.
const FORMAT: (&str, &std::ffi::CStr) = ("GeoTIFF", c"GTiff");

impl From<tiff::TiffError> for Fault {
    fn from(error: tiff::TiffError) -> Self {
        match error {
            tiff::TiffError::IoError(error) => error.into(),
            _ => Fault(format!("this is not a sound TIFF file ({error})")),
        }
    }
}
