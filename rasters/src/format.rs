//! The table of formats. A new one is a module and a line in `READABLE`, `WRITABLE` or both.

use std::path::Path;

use crate::error::{Result, bail};
use crate::output::Output;
use crate::{Band, Header, Kind, Layout, Summary, asc, npy, picture};

const READABLE: &[(&str, Open)] = &[("npy", npy::open), ("asc", asc::open), ("grd", asc::open)];

const WRITABLE: &[(&str, Saver)] =
    &[("npy", npy::SAVER), ("asc", asc::SAVER), ("grd", asc::SAVER), ("png", picture::SAVER)];

/// Must refuse a shape that the file is too small for, since callers allocate by it.
pub type Open = fn(&Path) -> Result<(Header, Box<dyn Decoder>)>;

pub trait Decoder: Send {
    /// Reads `count` values from `position` on. Calls come in order and stay within the shape.
    fn read(&mut self, position: usize, count: usize, kind: Kind) -> Result<Band>;
}

#[derive(Clone, Copy)]
pub struct Saver {
    /// Refuses a layout that the format cannot hold.
    pub check: fn(&Path, &Layout) -> Result<()>,
    /// Starts a file whose layout has passed `check`.
    pub create: Create,
}

type Create = fn(&Path, &Layout, &Summary, &mut Output) -> Result<Box<dyn Encoder>>;

pub trait Encoder: Send {
    /// Writes the values from `position` on. Calls come in order and stay within the layout.
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()>;

    fn finish(self: Box<Self>, _output: &mut Output) -> Result<()> {
        Ok(())
    }
}

pub fn opener(path: &Path) -> Result<Open> {
    by_extension(READABLE, path, "load")
}

pub fn saver(path: &Path) -> Result<Saver> {
    by_extension(WRITABLE, path, "save")
}

fn by_extension<T: Copy>(table: &[(&str, T)], path: &Path, verb: &str) -> Result<T> {
    let extension = path.extension().unwrap_or_default();
    if let Some((_, format)) = table.iter().find(|(name, _)| extension.eq_ignore_ascii_case(name)) {
        return Ok(*format);
    }
    let names: Vec<_> = table.iter().map(|(name, _)| *name).collect();
    bail!("cannot {verb} this type of file; the name must end in one of .{}", names.join(", ."))
}
