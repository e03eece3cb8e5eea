//! What a format implements, and the parts that formats share.

pub mod convert;
pub mod sidecars;

use std::ops::Range;
use std::path::Path;

use crate::error::{Result, bail};
use crate::grid::{Header, Layout, Summary};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::Kind;
use crate::values::rounding::Rounding;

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

/// Whether a file of this name takes several grids, each at several times.
pub fn is_stack(path: &Path) -> bool {
    has_extension(path, "nc")
}

/// Whether a file of this name takes several pictures.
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
