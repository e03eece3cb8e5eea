//! The files of a run. Grids pass through in bands, so none is ever held whole.

mod background;
mod frame_names;
pub mod hexagons;
mod inputs;
mod layer;
mod load;
mod outputs;
mod preloaded;
mod raster_series;
mod reference;

use std::ops::Range;

pub use camelot_engine::numbers;

pub use self::frame_names::{
    TimeStamp, frame_name, frame_step, has_placeholder, is_frame_name, with_number,
};
pub use self::inputs::{Extent, InputFiles, Inputs, check_alignment, gives_size};
pub use self::layer::{Layer, outside, type_of};
pub use self::load::{LoadReport, Nodata};
pub use self::outputs::{Appearance, Outputs};
pub use self::preloaded::Preloaded;
pub use self::raster_series::{RasterSeries, SeriesOptions};
pub use self::reference::ReferenceLayer;
pub use crate::checkpoint::AnimationState;
pub use crate::source::{
    check_model, check_sources, includes_beside, is_file_source, model_of, read_source, read_text,
    sources_of, with_extension, with_overrides,
};
pub use crate::system::real_path;
pub use crate::tables::{
    Calendar, Clock, PointTable, Series, Shape, Table, TimedColumn, Times, Timing,
};

/// Bytes of one substate in a band.
const BAND: usize = 1 << 20;

pub fn bands(cells: usize, cell_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (BAND / cell_bytes).max(1);
    (0..cells).step_by(length).map(move |first| first..cells.min(first + length))
}
