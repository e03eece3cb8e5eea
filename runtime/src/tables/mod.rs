//! Tables of numbers, and the series that drive parameters from them.

mod series;
mod table;
mod times;

pub use self::series::{Clock, Series};
pub(crate) use self::series::{SeriesWindow, StoredSeries};
pub use self::table::Table;
pub use self::times::Timing;
