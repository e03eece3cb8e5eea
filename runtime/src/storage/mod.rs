//! How a node keeps its cells.

mod cells;
mod memory;
mod slab;

pub use cells::{copy_cells, decode, extreme, get_cell, ones};
pub use memory::Memory;
pub use slab::{Plane, Slab};
