//! GDAL, for what the fast readers do not fully understand. It is found at run time, so neither the
//! build nor a plain file needs it. All `unsafe` code of this crate is in this folder.

mod dataset;
mod features;
mod library;
mod netcdf;
mod reference;
mod warp;

pub use dataset::Dataset;
pub use features::{Feature, VectorFile};
pub use netcdf::{Dimension, Variable, netcdf_header};
pub use reference::SpatialReference;
