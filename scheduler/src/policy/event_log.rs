//! What the scheduler saw and did, for the terminal, the report and its charts.

use serde::{Deserialize, Serialize};

use super::cost::Plan;
use super::monitor::{Monitor, Node};

/// Beyond this many figures of nodes, every other check is dropped.
const MOST_FIGURES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Rebalance,
    Grow,
    Shrink,
    Checkpoint,
    Failure,
    Recovery,
    /// A node or the grid file cannot be used, or the deadline cannot be met.
    Warning,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub step: i32,
    /// Since the run was launched.
    #[serde(default)]
    pub seconds: f64,
    pub kind: Kind,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub step: i32,
    pub seconds: f64,
    /// As measured since the check before.
    pub efficiency: f64,
    pub nodes: Vec<NodeCheck>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeCheck {
    pub name: String,
    pub rows: usize,
    /// Its share of its processors as last measured, and what had been forecast for that.
    pub cpu: f64,
    pub forecast: f64,
}

/// It is fixed before the first step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prediction {
    /// In seconds. `None` if the model alone decides when to stop.
    pub stepping: Option<f64>,
    pub step_seconds: f64,
    pub efficiency: f64,
    /// If not, the run was too short for probes, and this is a guess from the compiler's counts.
    pub probed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct EventLog {
    pub predicted: Option<Prediction>,
    /// The seconds that went into probes.
    pub probing: f64,
    pub events: Vec<Event>,
    pub checks: Vec<Check>,
    seen: usize,
    thinnings: u32,
}

impl NodeCheck {
    pub(crate) fn new(monitor: &Monitor, plan: &Plan, node: usize, forecast: f64) -> NodeCheck {
        let rows =
            plan.slabs.iter().find(|slab| slab.node == node).map_or(0, |slab| slab.rows.len());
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
        self.checks.extend(self.seen.is_multiple_of(1 << self.thinnings).then_some(check));
        self.seen += 1;
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
