//! GDAL, for what the fast readers do not fully understand. It is found at run time, so neither the
//! build nor a plain file needs it. All `unsafe` code of this crate is in this folder.

mod dataset;
mod library;
mod reference;

pub use dataset::Dataset;
pub use reference::SpatialReference;
