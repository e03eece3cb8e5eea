//! The table of formats. A new one is a module and a line in `READABLE`, `WRITABLE` or both.

mod gdal;
mod geotiff;
mod image;
mod npy;
mod pattern;
pub mod picture;
mod text;
mod vtk;

use std::path::Path;

use crate::codec::{Open, Saver, has_extension};
use crate::error::{Result, bail};
use crate::table;

const PATTERNS: &[&str] = &["rle", "cells", "lif", "life"];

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
    (&["vti"], vtk::SAVER),
    (&["png"], picture::PNG_SAVER),
    (&["gif"], picture::GIF_SAVER),
];

/// Whether a file of this name may be smaller than the grid that it is loaded into.
pub fn is_pattern(path: &Path) -> bool {
    PATTERNS.iter().any(|extension| has_extension(path, extension))
}

pub fn opener(path: &Path) -> Result<Open> {
    by_extension(READABLE, path, "load")
}

pub fn saver(path: &Path) -> Result<Saver> {
    by_extension(WRITABLE, path, "save")
}

fn by_extension<T: Copy>(table: &[(&[&str], T)], path: &Path, verb: &str) -> Result<T> {
    if let Some((_, format)) =
        table.iter().find(|(names, _)| names.iter().any(|name| has_extension(path, name)))
    {
        return Ok(*format);
    }
    let names: Vec<_> = table.iter().flat_map(|(names, _)| names.iter().copied()).collect();
    bail!("cannot {verb} this type of file; the name must end in one of .{}", names.join(", ."))
}
