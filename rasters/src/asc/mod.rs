//! ESRI ASCII grids: a header of keys and values, then the cells from the upper-left corner.

mod header;
mod numbers;
mod read;
mod words;
mod write;

pub use read::open;
pub use write::SAVER;
