//! Where a grid lies on the map: its position, its coordinate system and the files that give them.

pub mod crs;
pub mod gdal;
pub mod geo_keys;
pub mod georef;
pub mod sidecar;
