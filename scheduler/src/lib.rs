//! Chooses a run's nodes and their shares, and keeps to that choice's promise as the nodes change.
//!
//! [`Scheduler`] drives a real run. Forecasts, the cost model, the planner and the manager are
//! pure functions of measurements, and [`SimulatedGrid`] drives those very ones on a trace.

mod cost;
mod event_log;
mod fleet;
mod forecast;
mod grid_file;
mod isoefficiency;
mod launch;
mod manager;
mod monitor;
mod packing;
mod planner;
mod probe;
mod profile;
mod repository;
mod request;
mod rules;
mod scenario;
mod simulated;
mod supervisor;
mod survey;
mod toml_file;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cost::{Plan, Resource, Slab, Workload};
pub use event_log::{Check, Event, EventLog, Kind, NodeCheck, Prediction};
pub use forecast::{Forecaster, PREDICTORS, Predictor};
pub use grid_file::NodeSpec;
pub use isoefficiency::scale_for;
pub use launch::Transport;
pub use launch::outer_job::OuterJob;
pub use launch::own_job::OwnJob;
pub use launch::rank::serve;
pub use manager::{Decision, Manager, Outlook};
pub use monitor::{LinkReadings, Monitor, Node, Readings, Standing};
pub use packing::team_size;
pub use planner::{Goal, Planner};
pub use probe::{Finding, probe};
pub use profile::Profile;
pub use request::{Balance, Listener, Nodes, Request};
pub use rules::{Rules, checkpoint_interval};
pub use simulated::{Change, Shift, SimulatedGrid};
pub use supervisor::Scheduler;

/// A panic under the lock has already been reported, and what is left is only wound up.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
