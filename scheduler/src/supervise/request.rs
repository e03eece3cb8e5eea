//! Where a front end wants a run to go.

use std::path::PathBuf;

use camelot_runtime::Device;
use serde::{Deserialize, Serialize};

use crate::config::grid_file::NodeSpec;
use crate::config::rules::Rules;
use crate::launch::own_job::OwnJob;
use crate::launch::{Transport, slurm};
use crate::policy::cut::Cut;
use crate::policy::event_log::Event;

/// A function that is told of each event as it happens.
pub type Listener = Box<dyn Fn(&Event) + Send>;

/// What a run asks of the scheduler. The default is one node with all the cores of this machine.
#[derive(Default)]
pub struct Request {
    pub nodes: Nodes,
    /// The nodes take these in turn. Without any they are on processors, and a lone one may get a GPU
    /// beside it.
    pub devices: Vec<Device>,
    /// The job that this process leads, if the user started one.
    pub job: Option<OwnJob>,
    /// Without a transport, MPI is used if a node names a host.
    pub transport: Option<Transport>,
    /// The threads of each node that does not state its own.
    pub threads: Option<usize>,
    /// The `camelot` that ranks run, if that is not this program.
    pub executable: Option<PathBuf>,
    pub balance: Balance,
    /// Without one, the planner chooses.
    pub cut: Option<Cut>,
    pub rules: Rules,
    /// The steps to take, if that is known.
    pub steps: Option<i32>,
    pub listener: Option<Listener>,
}

#[derive(Clone, Debug, Default)]
pub enum Nodes {
    /// One node, or one for each rank of the user's job.
    #[default]
    Unstated,
    /// This many nodes on this machine.
    Count(usize),
    /// A node on this machine for each of these shares, which never change.
    Shares(Vec<f64>),
    Grid(PathBuf),
    /// Some of a grid's nodes, as a study shares them out.
    Listed(Vec<NodeSpec>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Balance {
    #[default]
    #[serde(rename = "auto")]
    Auto,
    /// Every node, with equal shares.
    #[serde(rename = "off")]
    Off,
    /// Other nodes, order and shares at every check, to show that results do not depend on them.
    #[serde(rename = "random")]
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
            let devices = std::mem::take(&mut self.devices);
            let nodes = nodes.into_iter().flat_map(|node| node.on_each(&devices));
            (self.nodes, self.threads) = (Nodes::Listed(nodes.collect()), None);
            return true;
        }
        false
    }
}

impl Nodes {
    pub fn count(&self) -> Option<usize> {
        match self {
            Nodes::Count(count) => Some(*count),
            Nodes::Shares(shares) => Some(shares.len()),
            _ => None,
        }
    }
}
