//! Where a front end wants a run to go.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::grid_file::NodeSpec;
use crate::config::rules::Rules;
use crate::launch::own_job::OwnJob;
use crate::launch::{Transport, slurm};
use crate::policy::event_log::Event;

/// It is told of each event as that happens.
pub type Listener = Box<dyn Fn(&Event) + Send>;

/// By default, one node with all the cores of this machine.
#[derive(Default)]
pub struct Request {
    pub nodes: Nodes,
    /// The job that this process leads, if the user started one.
    pub job: Option<OwnJob>,
    /// By default MPI if a node names a host.
    pub transport: Option<Transport>,
    /// For each node that does not say.
    pub threads: Option<usize>,
    /// The `camelot` that ranks run, if that is not this program.
    pub executable: Option<PathBuf>,
    pub balance: Balance,
    pub rules: Rules,
    /// The steps to take, if that is known.
    pub steps: Option<i32>,
    pub listener: Option<Listener>,
}

#[derive(Clone, Debug, Default)]
pub enum Nodes {
    /// One, or the ranks of the job.
    #[default]
    Unstated,
    /// On this machine.
    Count(usize),
    /// As many, with these shares for good.
    Shares(Vec<f64>),
    Grid(PathBuf),
    /// Some of a grid, as a study shares them out.
    Listed(Vec<NodeSpec>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Balance {
    #[default]
    Auto,
    /// Every node, with equal shares.
    Off,
    /// Other nodes, order and shares at every check, to show that results do not depend on them.
    Random,
}

impl Request {
    /// Within a Slurm job of several machines, asks for all their cores, unless it asks for other
    /// nodes already. Says whether it has changed.
    pub fn use_allocation(&mut self) -> bool {
        if matches!(self.nodes, Nodes::Unstated)
            && self.transport != Some(Transport::Threads)
            && let Some(nodes) = slurm::allocated_nodes()
        {
            (self.nodes, self.threads) = (Nodes::Listed(nodes), None);
            return true;
        }
        false
    }
}

impl Nodes {
    pub(crate) fn count(&self) -> Option<usize> {
        match self {
            Nodes::Count(count) => Some(*count),
            Nodes::Shares(shares) => Some(shares.len()),
            _ => None,
        }
    }
}
