//! The nodes that a run can use, whether threads of this process or ranks of an MPI job.

mod link;
mod machine;
mod memory;
#[cfg(feature = "mpi")]
mod ranks;
mod remote;
mod station;
mod threads;

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::link::Link;
pub use self::machine::{LoadSample, thread_seconds};
pub use self::memory::available_memory;
#[cfg(feature = "mpi")]
pub use self::ranks::Rank;
pub use self::remote::Job;
use crate::command::{Command, Reply};
use crate::error::{Result, refuse};
use crate::kernel::Processor;

const MOST_THREADS: usize = 1024;

/// What is asked of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeConfig {
    pub name: String,
    /// Those to keep to; any, if there are none.
    pub cpus: Vec<usize>,
    /// By default its processors, shared out. A node with 0 only passes commands on.
    pub threads: Option<usize>,
}

/// What a node turned out to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeInfo {
    pub name: String,
    /// The name that its machine gives itself.
    pub machine: String,
    /// Those that it may run on.
    pub cpus: Vec<usize>,
    pub threads: usize,
    /// The bytes that its machine had available.
    pub memory: f64,
    pub processor: Processor,
}

/// Nodes that are running, and known by their ranks.
pub struct Cluster {
    /// `None` once they are closed.
    nodes: Option<Box<dyn Nodes>>,
    members: Vec<NodeInfo>,
    is_in_process: bool,
    /// The sensing that is to go with the next steps, and what it has found.
    to_sense: Vec<usize>,
    vitals: Vec<(usize, LoadSample)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    /// Their replies are joined in this order.
    pub ranks: Vec<usize>,
    pub command: Arc<Command>,
}

trait Nodes: Send {
    /// The answers to `errands`, which wait for no other node, travel while `order` is carried out.
    fn call(&mut self, order: Order, errands: Vec<Order>) -> Result<Reply>;
}

impl NodeConfig {
    /// So many seats, named by their ranks.
    pub fn numbered(count: usize, threads: Option<usize>) -> Vec<NodeConfig> {
        (0..count)
            .map(|rank| NodeConfig { name: rank.to_string(), cpus: vec![], threads })
            .collect()
    }

    /// Refuses more than one machine can start.
    pub fn check_count<'a>(configs: impl IntoIterator<Item = &'a NodeConfig>) -> Result<()> {
        let threads = configs.into_iter().map(|config| config.threads.unwrap_or(1));
        match threads.fold(0, usize::saturating_add) {
            0..=MOST_THREADS => Ok(()),
            _ => refuse(format!(
                "one machine takes from 1 to {MOST_THREADS} threads over all its nodes"
            )),
        }
    }
}

impl Cluster {
    /// Nodes inside this process.
    pub fn of_threads(configs: &[NodeConfig]) -> Result<Cluster> {
        NodeConfig::check_count(configs)?;
        // Pinning the caller's thread would pin all that it starts.
        let first_is_caller = configs.first().is_some_and(|config| config.cpus.is_empty());
        let nodes = threads::Threads::start(configs.len(), first_is_caller)?;
        Ok(Cluster { is_in_process: true, ..Cluster::greet(Box::new(nodes), configs)? })
    }

    /// The ranks of a job whose first relays commands from `line`.
    pub fn of_job(line: UnixStream, job: Box<dyn Job>, configs: &[NodeConfig]) -> Result<Cluster> {
        Cluster::greet(Box::new(remote::Remote { line, job }), configs)
    }

    fn greet(mut nodes: Box<dyn Nodes>, configs: &[NodeConfig]) -> Result<Cluster> {
        let greeting = Order::new((0..configs.len()).collect(), Command::Greet(configs.into()));
        let mut members = nodes.call(greeting, vec![])?.members;
        let working =
            || members.iter().zip(configs).filter(|(_, config)| config.threads != Some(0));
        let threads = members.iter().zip(configs).map(|(member, config)| {
            let sharers = working().filter(|(other, _)| member.shares_cpus_with(other)).count();
            config.threads.unwrap_or((member.threads / sharers.max(1)).max(1))
        });
        let threads: Vec<_> = threads.collect();
        members.iter_mut().zip(threads).for_each(|(member, threads)| member.threads = threads);
        let (to_sense, vitals) = Default::default();
        Ok(Cluster { nodes: Some(nodes), members, is_in_process: false, to_sense, vitals })
    }

    pub fn members(&self) -> &[NodeInfo] {
        &self.members
    }

    pub fn is_in_process(&self) -> bool {
        self.is_in_process
    }

    /// What these nodes have available. It takes them a third of a second to find out.
    pub fn sense(&mut self, ranks: Vec<usize>) -> Result<Vec<LoadSample>> {
        let reply = self.call(self.sensing(ranks, true), vec![])?;
        Ok(reply.vitals.into_iter().map(|(_, vitals)| vitals).collect())
    }

    /// Has these nodes sensed during the next steps, and gives what earlier such calls found.
    pub fn sense_later(&mut self, ranks: Vec<usize>) -> Vec<(usize, LoadSample)> {
        self.to_sense = ranks;
        std::mem::take(&mut self.vitals)
    }

    fn sensing(&self, ranks: Vec<usize>, waits: bool) -> Order {
        let threads = self.members.iter().map(|member| member.threads).collect();
        Order::new(ranks, Command::Sense { threads, waits })
    }

    /// The errand that [`Self::sense_later`] has left.
    pub(crate) fn take_sensing(&mut self) -> Option<Order> {
        let ranks = Some(std::mem::take(&mut self.to_sense)).filter(|ranks| !ranks.is_empty())?;
        Some(self.sensing(ranks, false))
    }

    pub(crate) fn call(&mut self, order: Order, errands: Vec<Order>) -> Result<Reply> {
        let Some(nodes) = &mut self.nodes else { return refuse("the nodes have stopped") };
        let has_errands = !errands.is_empty();
        let mut reply = nodes.call(order, errands).inspect_err(|_| self.close())?;
        if has_errands {
            self.vitals.append(&mut reply.vitals);
        }
        Ok(reply)
    }

    /// Ends the nodes, which frees their memory and their processors.
    pub fn close(&mut self) {
        self.nodes = None;
    }
}

impl NodeInfo {
    pub fn shares_cpus_with(&self, other: &NodeInfo) -> bool {
        self.machine == other.machine && self.cpus == other.cpus
    }
}

impl Order {
    pub fn new(ranks: Vec<usize>, command: Command) -> Order {
        Order { ranks, command: command.into() }
    }
}
