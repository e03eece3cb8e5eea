//! Runs a checked model: its grid, kernels, threads, nodes and files.
//!
//! [`Simulation`] is the one way in. It reaches its nodes only by serialisable commands, and one
//! node is the ordinary case of many. Which nodes there are, and which rows each has, is decided
//! elsewhere.

mod capacity;
mod checkpoint;
mod cluster;
mod command;
mod distribution;
mod effects;
mod error;
pub mod files;
mod geometry;
mod install;
mod kernel;
mod node;
mod placement;
mod pool;
mod probe;
mod recovery;
mod reduce;
mod restart;
mod schedule;
mod simulation;
mod stages;
mod steering;
mod stepping;
mod storage;
mod sweep;
mod temporary;
mod timing;
mod transport;
mod view;

pub use capacity::show_bytes;
pub use checkpoint::{Checkpoint, Label, Saved, Snapshot};
#[cfg(feature = "mpi")]
pub use cluster::Rank;
pub use cluster::{Cluster, Job, Link, LoadSample, NodeConfig, NodeInfo, available_memory};
pub use distribution::{Bins, Distribution};
pub use error::{Error, Loss, Result};
pub use kernel::{private_folder, widest_vectors};
pub use node::Usage;
pub use placement::{Placement, moment};
pub use pool::spawn;
pub use probe::Demand;
pub use recovery::RecoveryPolicy;
pub use schedule::{Schedule, Tuning};
pub use simulation::{Backend, Note, Options, Simulation, Statistics};
pub use steering::{FileJournal, Pause, Record, parameter, unless_closed};
pub use temporary::{MemoryFile, SHARED_MEMORY, TemporaryFolder, remove_abandoned_folders};
pub use timing::{NodeTiming, Period, Timing};
pub use view::Stride;
