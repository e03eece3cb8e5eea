//! How a checkpoint's header stores the types of other crates. These names are those of the file. A
//! field that is renamed there no longer compiles here, so the file cannot change unnoticed.

use camelot_rasters::{GeoKeys, Georef};
use carpet_lang::World;
use carpet_lang::ir::Boundary;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "World")]
pub struct WorldFormat {
    size: [usize; 3],
    boundary: [Boundary; 3],
    seed: u64,
    masked: bool,
    loaded: Vec<bool>,
    map_edge: [f64; 2],
    map_stride: [f64; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Georef")]
struct GeorefFormat {
    west: f64,
    north: f64,
    cell_width: f64,
    cell_height: f64,
    crs: Option<String>,
    geo_keys: Option<GeoKeys>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredGeoref(#[serde(with = "GeorefFormat")] pub Georef);
