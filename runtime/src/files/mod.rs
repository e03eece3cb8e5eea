//! The files of a run. Grids pass through in bands, so none is ever held whole.

mod background;
mod inputs;
mod layer;
mod load;
mod model;
mod outputs;
mod preloaded;
mod series;
mod table;
mod times;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub use self::inputs::{Extent, Inputs, check_alignment};
pub use self::layer::{Layer, numbers, outside, type_of};
pub use self::load::{LoadReport, Nodata};
pub(crate) use self::model::as_sources;
pub use self::model::{check_model, model_of, read_model, read_source, read_text, sources_of};
pub use self::outputs::{AnimationState, Appearance, Outputs, frame_step, numbered};
pub use self::preloaded::Preloaded;
pub use self::series::{Clock, Series};
pub use self::table::Table;
pub use self::times::Timing;
use crate::error::{Result, refuse};

/// Bytes of one substate in a band.
const BAND: usize = 1 << 20;

/// Those of `all` that `name` or `name[2]` means.
pub(crate) fn elements(written: &str, all: Range<usize>) -> Result<Range<usize>> {
    let Some((_, index)) = written.split_once('[') else { return Ok(all) };
    match index.trim().strip_suffix(']').and_then(|index| index.trim().parse::<usize>().ok()) {
        Some(index) if index < all.len() => Ok(all.start + index..all.start + index + 1),
        _ => refuse(format!("`{written}`: the index must be from 0 to {}", all.len() - 1)),
    }
}

/// One name for a file however it is reached, whether or not it exists yet.
pub fn real_path(path: &Path) -> PathBuf {
    let within_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(within_folder).unwrap_or(path.into())
}

pub fn bands(cells: usize, cell_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (BAND / cell_bytes).max(1);
    (0..cells).step_by(length).map(move |first| first..cells.min(first + length))
}
