//! Chooses a run's nodes and their shares, and revises that choice as the nodes change.
//!
//! [`Scheduler`] drives a real run. Forecasts, the cost model, the planner and the manager are
//! pure functions of measurements, and [`SimulatedGrid`] drives the same ones on a trace.
//!
//! Each folder imports only folders that are listed before it:
//!
//! | Folder | Job |
//! | --- | --- |
//! | `error`, `sync` | Small helpers |
//! | `config` | Grid files and rules |
//! | `policy` | From measurements to decisions, with no I/O |
//! | `simulate` | The policy on a simulated grid |
//! | `launch` | Starts and watches threads, ssh and `mpirun` |
//! | `supervise` | The policy on real nodes |

mod config;
mod error;
mod launch;
mod policy;
mod simulate;
mod supervise;
mod sync;

pub use config::grid_file::NodeSpec;
pub use config::rules::{Rules, checkpoint_interval};
pub use launch::Transport;
pub use launch::outer_job::OuterJob;
pub use launch::own_job::OwnJob;
pub use launch::rank::serve;
pub use policy::cost::{Plan, Resource, Workload};
pub use policy::cut::{Block, Cut, SLABS};
pub use policy::event_log::{Check, Event, EventLog, Forecast, Kind, NodeCheck, Prediction};
pub use policy::forecast::{Forecaster, PREDICTORS, Predictor};
pub use policy::isoefficiency::scale_for;
pub use policy::manager::{Decision, Manager, Remaining};
pub use policy::monitor::{Availability, LinkReadings, Monitor, Node, Readings};
pub use policy::packing::team_size;
pub use policy::planner::{Goal, Planner};
pub use policy::profile::Profile;
pub use policy::time_left::{End, Progress, ProgressHistory};
pub use simulate::replay::{Change, ChangeKind, SimulatedGrid};
pub use supervise::probe::{ProbeResult, probe};
pub use supervise::request::{Balance, Listener, Nodes, Request};
pub use supervise::scheduler::{IdleNode, Scheduler};
