//! Computes one box of cells on one device, behind the trait [`Executor`].
//!
//! This crate knows nothing of other nodes, of steering or of a run's files.

mod cell_reduction;
mod changes;
pub mod cpu;
mod devices;
mod distribution;
pub mod effects;
mod error;
mod executor;
mod gauges;
pub mod geometry;
pub mod gpu;
mod interpreter;
mod job;
pub mod reduce;
mod stages;
mod storage;
pub mod system;
mod turn;

pub use cell_reduction::{CellQuery, CellResults};
pub use devices::{Code, Executable, Plan, Tiling};
pub use distribution::{Bins, Distribution, numbers};
pub use error::{Error, Result};
pub use executor::{Advance, Environment, Executor, HaloSource, Results};
pub use gauges::Readings;
pub use job::{Job, Tuning};
pub use storage::{HaloFields, Slab};
