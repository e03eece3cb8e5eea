//! Runs a checked model on many executors as one simulation, with its steering and its files.
//!
//! [`Simulation`] is the one way in. It reaches its nodes only by serialisable commands, and one
//! node is the ordinary case of many. Which nodes there are, and which rows each has, is decided
//! elsewhere.

mod checkpoint;
mod cluster;
mod coordinator;
mod error;
pub mod files;
mod names;
mod protocol;
mod recovery;
mod simulation;
mod source;
mod steering;
mod system;
mod tables;
mod transport;
mod worker;

pub use camelot_engine::cpu::{Schedule, widest_vectors};
pub use camelot_engine::geometry::{Stride, unit_along};
pub use camelot_engine::gpu::{Device, Gpu, GpuInfo, ptx};
pub use camelot_engine::system::{
    MemoryFile, SHARED_MEMORY, TemporaryFolder, os, private_folder, remove_abandoned_folders,
};
pub use camelot_engine::{Bins, Distribution, Tuning};
pub use checkpoint::{Checkpoint, Label, Snapshot};
#[cfg(feature = "mpi")]
pub use cluster::Rank;
pub use cluster::{BRANCHES, Cluster, Job, Link};
pub use coordinator::{
    Backend, Cells, Demand, GPU_COPIES, NodeTiming, Note, Options, Period, Placement, Saved,
    Timing, backup_cost, backup_interval, guess_on_gpu, is_slab, moment, rows_in, show_bytes,
};
pub use error::{Error, Loss, NodeFailure, Result};
pub use names::parameter;
pub use protocol::{MOST_HEARD_ALWAYS, NodeConfig, NodeInfo, Usage};
pub use recovery::RecoveryPolicy;
pub use simulation::{Simulation, Statistics};
pub use steering::{FileJournal, Pause, Record, unless_closed};
pub use system::{HWLOC_SETTING, LoadSample, available_memory, spawn};
pub use transport::Traffic;
