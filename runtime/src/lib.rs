//! Runs a checked model: its grid, kernels, threads, nodes and files.
//!
//! [`Simulation`] is the one way in. It reaches its nodes only by serialisable commands, and one
//! node is the ordinary case of many.

mod capacity;
mod checkpoint;
mod cluster;
mod command;
mod error;
pub mod files;
mod geometry;
mod halo;
mod kernel;
mod node;
mod pool;
mod reduce;
mod schedule;
mod simulation;
mod stages;
mod steering;
mod storage;
mod sweep;
mod transport;

pub use checkpoint::Checkpoint;
pub use error::{Error, Result};
pub use kernel::widest_vectors;
pub use schedule::{Schedule, Tuning};
pub use simulation::{Backend, NodeTiming, Options, Simulation, Statistics, Timing};
pub use steering::{Pause, unless_closed};
