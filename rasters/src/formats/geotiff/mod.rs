//! GeoTIFF. The `tiff` crate handles the tags. The cells do not pass through it, because it holds
//! a whole strip in memory, inverts some grey images, and refuses palettes and sparse files.

mod compression;
mod lzw;
mod read;
mod rows;
mod write;

pub use read::open;
pub use write::SAVER;

use crate::geo::geo_keys::GDAL_DRIVER;

/// Its name for people, and for GDAL.
const FORMAT: (&str, &std::ffi::CStr) = ("GeoTIFF", GDAL_DRIVER);
