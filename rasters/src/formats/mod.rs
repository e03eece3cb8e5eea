//! The table of formats. A new one is a module and a line in `READABLE`, `WRITABLE` or both.

pub mod gdal;
mod geotiff;
pub mod held;
mod image;
pub mod netcdf;
mod npy;
mod pattern;
pub mod picture;
mod text;
mod vtk;

use std::path::Path;

use crate::codec::{Open, Saver, has_extension};
use crate::error::{Fault, Result, bail};
use crate::table;

const PATTERNS: &[&str] = &["rle", "cells", "lif", "life"];

/// The usual ones among the formats that only GDAL reads.
const OF_GDAL: &[&str] = &[
    "nc", "nc4", "cdf", "vrt", "img", "hgt", "bil", "flt", "dem", "sdat", "jp2", "h5", "hdf",
    "grb", "grb2", "grib", "grib2", "geojson", "json", "shp", "gpkg", "kml", "gml", "fgb", "zip",
    "gz",
];

const READABLE: &[(&[&str], Open)] = &[
    (&["npy"], npy::open),
    (&["asc", "grd"], text::open_headed),
    (&["tif", "tiff"], geotiff::open),
    (&["csv", "tsv"], table::open_grid),
    (&["txt", "dat"], text::open_any),
    (PATTERNS, pattern::open),
    (&["png"], image::open),
];

const WRITABLE: &[(&[&str], Saver)] = &[
    (&["npy"], npy::SAVER),
    (&["asc", "grd"], text::ESRI_SAVER),
    (&["tif", "tiff"], geotiff::SAVER),
    (&["csv"], text::CSV_SAVER),
    (&["rle"], pattern::SAVER),
    (&["nc"], netcdf::SAVER),
    (&["vti"], vtk::SAVER),
    (&["png"], picture::PNG_SAVER),
    (&["gif"], picture::GIF_SAVER),
];

/// Whether a file of this name may be smaller than the grid that it is loaded into.
pub fn is_pattern(path: &Path) -> bool {
    PATTERNS.iter().any(|extension| has_extension(path, extension))
}

/// Whether the name is that of a usual format, of rasters or of vectors.
pub fn is_known(path: &Path) -> bool {
    opener(path).is_some() || OF_GDAL.iter().any(|extension| has_extension(path, extension))
}

/// There is none for a format that only GDAL reads.
pub fn opener(path: &Path) -> Option<Open> {
    by_extension(READABLE, path).or_else(|| held::HeldGrid::is_one(path).then_some(held::open))
}

/// Why a file with a name that is not known cannot be loaded, if GDAL does not read it either.
pub fn unknown_type() -> Fault {
    let names = extensions(READABLE);
    Fault(format!(
        "cannot load this type of file; the name must end in one of {names}, or GDAL must read it"
    ))
}

pub fn saver(path: &Path) -> Result<Saver> {
    match by_extension(WRITABLE, path) {
        Some(saver) => Ok(saver),
        None => bail!(
            "cannot save this type of file; the name must end in one of {}",
            extensions(WRITABLE)
        ),
    }
}

fn by_extension<T: Copy>(table: &[(&[&str], T)], path: &Path) -> Option<T> {
    let is_it = |(names, _): &&(&[&str], T)| names.iter().any(|name| has_extension(path, name));
    table.iter().find(is_it).map(|(_, format)| *format)
}

fn extensions<T>(table: &[(&[&str], T)]) -> String {
    let names: Vec<_> = table.iter().flat_map(|(names, _)| names.iter().copied()).collect();
    format!(".{}", names.join(", ."))
}
