//! The table of formats. A new one is a module and a line in `READABLE`, `WRITABLE` or both.

use std::ops::Range;
use std::path::Path;

use crate::error::{Result, bail};
use crate::output::Output;
use crate::rounding::Rounding;
use crate::{Band, Header, Kind, Layout, Summary};
use crate::{geotiff, image, npy, pattern, picture, table, text, vtk};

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

/// Must refuse a shape that the file is too small for, since callers allocate by it.
pub type Open = fn(&Path) -> Result<(Header, Box<dyn Decoder>)>;

pub trait Decoder: Send {
    /// Reads `count` values from `position` on. Calls come in order and stay within the shape.
    /// `rounding` is shown the values, if `kind` may not hold them exactly.
    fn read(
        &mut self,
        position: usize,
        count: usize,
        kind: Kind,
        rounding: Option<&mut Rounding>,
    ) -> Result<Band>;

    /// From now on, gives these bands of each cell in turn.
    fn choose_bands(&mut self, _: Range<usize>) {}
}

#[derive(Clone, Copy)]
pub struct Saver {
    /// Refuses a layout that the format cannot hold.
    pub check: Check,
    /// Starts a file whose layout has passed `check`.
    pub create: Create,
    /// Whether the coordinate system goes into a `.prj` file.
    pub has_prj: bool,
    pub description: Description,
}

/// Where a format keeps a grid's description.
#[derive(Clone, Copy)]
pub enum Description {
    Within,
    Beside,
}

impl Saver {
    pub const fn new(check: Check, create: Create) -> Saver {
        Saver { check, create, has_prj: false, description: Description::Beside }
    }
}

type Check = fn(&Layout) -> Result<()>;
type Create = fn(&Layout, &Summary, &mut Output) -> Result<Box<dyn Encoder>>;

pub trait Encoder: Send {
    /// Writes the values from `position` on. Calls come in order and stay within the layout.
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()>;

    /// Like `write`, with the height of the terrain in each cell.
    fn write_over(
        &mut self,
        position: usize,
        band: &Band,
        _terrain: &[f64],
        output: &mut Output,
    ) -> Result<()> {
        self.write(position, band, output)
    }

    fn finish(self: Box<Self>, _output: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// Whether a grid saved under this name becomes a picture, and so follows a [`crate::Look`].
pub fn is_picture(path: &Path) -> bool {
    has_extension(path, "png") || is_animation(path)
}

/// Whether a file of this name may be smaller than the grid that it is loaded into.
pub fn is_pattern(path: &Path) -> bool {
    PATTERNS.iter().any(|extension| has_extension(path, extension))
}

/// Whether a file of this name takes several frames.
pub fn is_animation(path: &Path) -> bool {
    has_extension(path, "gif")
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn check_scalar(layout: &Layout, format: &str) -> Result<()> {
    if layout.components.is_some() {
        bail!("{format} cannot hold an array substate; save it as .npy, .tif or .vti");
    }
    Ok(())
}

pub fn check_flat(layout: &Layout, format: &str) -> Result<()> {
    if layout.shape.len() > 2 {
        bail!("{format} cannot hold three dimensions; save it as .npy or .vti");
    }
    Ok(())
}

/// Whether [`crate::open`] knows the name's extension.
pub fn is_readable(path: &Path) -> bool {
    opener(path).is_ok() || opener(&crate::file_and_part(path).0).is_ok()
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
