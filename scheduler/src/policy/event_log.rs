//! What the scheduler saw and did, for the terminal, the report and its charts.
//!
//! Reports store these types, so every serialised name is spelt out and must not change.

use serde::{Deserialize, Serialize};

use super::cost::Plan;
use super::monitor::{Monitor, Node};

/// Beyond this many figures of nodes, every other check is dropped.
const MOST_FIGURES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[serde(rename = "rebalance")]
    Rebalance,
    #[serde(rename = "grow")]
    Grow,
    #[serde(rename = "shrink")]
    Shrink,
    #[serde(rename = "checkpoint")]
    Checkpoint,
    #[serde(rename = "failure")]
    Failure,
    #[serde(rename = "recovery")]
    Recovery,
    /// A node or the grid file cannot be used, or the deadline cannot be met.
    #[serde(rename = "warning")]
    Warning,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "step")]
    pub step: i32,
    /// The seconds since the run was launched.
    #[serde(rename = "seconds", default)]
    pub seconds: f64,
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "reason")]
    pub reason: String,
    #[serde(rename = "file", default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    #[serde(rename = "step")]
    pub step: i32,
    #[serde(rename = "seconds")]
    pub seconds: f64,
    /// The efficiency that was measured since the previous check.
    #[serde(rename = "efficiency")]
    pub efficiency: f64,
    #[serde(rename = "nodes")]
    pub nodes: Vec<NodeCheck>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeCheck {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "rows")]
    pub rows: usize,
    /// The node's share of its processors, as last measured.
    #[serde(rename = "cpu")]
    pub cpu: f64,
    /// The share that had been forecast.
    #[serde(rename = "forecast")]
    pub forecast: f64,
}

/// The time that a run is expected to take, as fixed early in it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prediction {
    /// The seconds for all steps, or `None` if the model alone decides when to stop.
    #[serde(rename = "stepping")]
    pub stepping: Option<f64>,
    #[serde(rename = "step_seconds")]
    pub step_seconds: f64,
    #[serde(rename = "efficiency")]
    pub efficiency: f64,
    /// Whether it comes from timings, as all do but some in the reports of earlier releases.
    #[serde(rename = "probed")]
    pub probed: bool,
    /// The steps that were done when it was made.
    #[serde(rename = "step", default)]
    pub step: i32,
}

/// The seconds of stepping that are expected to remain.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forecast {
    #[serde(rename = "step")]
    pub step: i32,
    /// The seconds of stepping so far.
    #[serde(rename = "seconds")]
    pub seconds: f64,
    #[serde(rename = "left")]
    pub left: f64,
    /// The range in which that is likely to lie.
    #[serde(rename = "low")]
    pub low: f64,
    #[serde(rename = "high")]
    pub high: f64,
}

impl Forecast {
    /// The seconds of all the run's steps.
    pub fn total(&self) -> f64 {
        self.seconds + self.left
    }

    /// The part of the whole time that has passed.
    pub fn passed(&self) -> f64 {
        self.seconds / self.total()
    }
}

#[derive(Clone, Debug, Default)]
pub struct EventLog {
    pub predicted: Option<Prediction>,
    /// Some of those that were made as the run went on.
    pub forecasts: Vec<Forecast>,
    /// The seconds that went into probes.
    pub probing: f64,
    pub events: Vec<Event>,
    pub checks: Vec<Check>,
    seen: usize,
    thinnings: u32,
}

impl NodeCheck {
    pub(crate) fn new(monitor: &Monitor, plan: &Plan, node: usize, forecast: f64) -> NodeCheck {
        let rows = plan.rows_of(node, &monitor.work.demand);
        let Node { name, readings, .. } = &monitor.nodes[node];
        NodeCheck { name: name.clone(), rows, cpu: readings.cpu.latest().unwrap_or(1.0), forecast }
    }
}

impl EventLog {
    pub fn add_check(&mut self, check: Check) {
        if self.checks.len() * (check.nodes.len() + 1) > MOST_FIGURES && self.checks.len() > 16 {
            self.checks = std::mem::take(&mut self.checks).into_iter().step_by(2).collect();
            self.thinnings += 1;
        }
        if self.seen.is_multiple_of(1 << self.thinnings) {
            self.checks.push(check);
        }
        self.seen += 1;
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Kind::Rebalance => "rebalance",
            Kind::Grow => "grow",
            Kind::Shrink => "shrink",
            Kind::Checkpoint => "checkpoint",
            Kind::Failure => "failure",
            Kind::Recovery => "recovery",
            Kind::Warning => "warning",
        })
    }
}
