//! A box of cells in this machine's memory, and the form in which its halos travel.

mod cells;
mod halo;
mod memory;
mod plane;
mod sample;
mod slab;

pub use cells::{copy_cells, decode, extreme, get_cell, ones};
pub use halo::HaloFields;
pub use memory::Memory;
pub use plane::{Padded, Plane};
pub use sample::sample;
pub use slab::Slab;
