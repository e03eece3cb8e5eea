//! Tables of numbers, times and places, and the series that drive parameters from them.

mod clock;
mod dates;
mod points;
mod series;
mod table;
mod timed;
mod times;
mod zones;

pub use self::clock::{Calendar, Clock, Times};
pub use self::points::PointTable;
pub use self::series::{Series, Shape};
pub(crate) use self::series::{SeriesWindow, StoredSeries};
pub use self::table::Table;
pub use self::timed::TimedColumn;
pub use self::times::Timing;
