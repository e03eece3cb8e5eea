//! The files of a run. Grids pass through in bands, so none is ever held whole.

mod background;
mod inputs;
mod layer;
mod load;
mod outputs;
mod preloaded;

use std::ops::Range;

pub use camelot_engine::numbers;

pub use self::inputs::{Extent, Inputs, check_alignment};
pub use self::layer::{Layer, outside, type_of};
pub use self::load::{LoadReport, Nodata};
pub use self::outputs::{Appearance, Outputs, frame_step, numbered};
pub use self::preloaded::Preloaded;
pub use crate::checkpoint::AnimationState;
pub use crate::source::{check_model, model_of, read_model, read_source, read_text, sources_of};
pub use crate::system::real_path;
pub use crate::tables::{Clock, Series, Table, Timing};

/// Bytes of one substate in a band.
const BAND: usize = 1 << 20;

pub fn bands(cells: usize, cell_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (BAND / cell_bytes).max(1);
    (0..cells).step_by(length).map(move |first| first..cells.min(first + length))
}
