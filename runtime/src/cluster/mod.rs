//! The nodes that a run can use, whether threads of this process or ranks of an MPI job.

mod link;
#[cfg(feature = "mpi")]
mod ranks;
mod remote;
mod threads;

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use camelot_engine::gpu::Device;
use serde::{Deserialize, Serialize};

pub use self::link::Link;
#[cfg(feature = "mpi")]
pub use self::ranks::Rank;
pub use self::remote::Job;
use crate::error::{Error, Loss, NodeFailure, Result, refuse};
use crate::protocol::{Command, NodeConfig, NodeInfo, Replies, Reply};
use crate::system::LoadSample;
use crate::transport::Traffic;
use crate::worker::Worker;

/// An order spreads to ranks down a tree with so many branches at each.
pub const BRANCHES: usize = 4;

/// Nodes that are running, and known by their ranks.
pub struct Cluster {
    /// `None` once they are closed.
    nodes: Option<Box<dyn Nodes>>,
    members: Vec<NodeInfo>,
    is_in_process: bool,
    /// The sensing that is to go with the next steps, and what it has found.
    to_sense: Vec<usize>,
    loads: Vec<(usize, LoadSample)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    /// Their replies are joined in this order.
    #[serde(with = "crate::protocol::runs")]
    pub ranks: Vec<usize>,
    pub command: Arc<Command>,
}

trait Nodes: Send {
    /// The answers to `piggybacked`, which wait for no other node, travel while `order` is carried out.
    fn call(&mut self, order: Order, piggybacked: Vec<Order>) -> Result<Replies>;

    /// The worker of this rank, if it runs on the caller's thread.
    fn here(&mut self, _rank: usize) -> Option<&mut Worker> {
        None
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
        let mut members: Vec<NodeInfo> = nodes.call(greeting, vec![])?.own.try_into()?;
        let working =
            || members.iter().zip(configs).filter(|(_, config)| config.threads != Some(0));
        let threads = members.iter().zip(configs).map(|(member, config)| {
            let sharers = working().filter(|(other, _)| member.shares_cpus_with(other));
            // A GPU's node takes one thread, which waits for the device.
            let (gpus, others): (Vec<_>, Vec<_>) =
                sharers.partition(|(other, _)| other.device.is_gpu());
            let free = member
                .threads
                .saturating_sub(gpus.iter().filter(|(other, _)| other.is_able()).count());
            match member.device {
                Device::Cpu => config.threads.unwrap_or((free / others.len().max(1)).max(1)),
                _ => 1,
            }
        });
        let threads: Vec<_> = threads.collect();
        members.iter_mut().zip(threads).for_each(|(member, threads)| member.threads = threads);
        let (to_sense, loads) = Default::default();
        Ok(Cluster { nodes: Some(nodes), members, is_in_process: false, to_sense, loads })
    }

    pub fn members(&self) -> &[NodeInfo] {
        &self.members
    }

    pub fn is_in_process(&self) -> bool {
        self.is_in_process
    }

    /// What these nodes have available. It takes them a third of a second to find out.
    pub fn sense(&mut self, ranks: Vec<usize>) -> Result<Vec<LoadSample>> {
        let loads: Vec<(usize, LoadSample)> = self.ask(self.sensing(ranks, true))?;
        Ok(loads.into_iter().map(|(_, load)| load).collect())
    }

    /// Has these nodes sensed during the next steps, and gives what earlier such calls found.
    pub fn sense_later(&mut self, ranks: Vec<usize>) -> Vec<(usize, LoadSample)> {
        self.to_sense = ranks;
        std::mem::take(&mut self.loads)
    }

    fn sensing(&self, ranks: Vec<usize>, waits: bool) -> Order {
        let threads = self.members.iter().map(|member| member.threads).collect();
        Order::new(ranks, Command::Sense { threads, waits })
    }

    pub(crate) fn traffic(&mut self) -> Result<Traffic> {
        self.ask(Order::new((0..self.members.len()).collect(), Command::Traffic))
    }

    /// The worker of this rank, if its cells can be copied with no message in between.
    pub(crate) fn at_hand(&mut self, rank: usize) -> Option<&mut Worker> {
        self.nodes.as_mut()?.here(rank).filter(|worker| worker.has_cells_at_hand())
    }

    /// Has an order carried out, and gives the content of its reply.
    pub(crate) fn ask<T: TryFrom<Reply, Error = Error>>(&mut self, order: Order) -> Result<T> {
        self.call(order, Vec::new())?.own.try_into()
    }

    /// Has an order carried out that has no answer.
    pub(crate) fn tell(&mut self, order: Order) -> Result<()> {
        self.call(order, Vec::new()).map(drop)
    }

    /// For an order that takes long: other requests go with it, and so does what
    /// [`Self::sense_later`] has left.
    pub(crate) fn call_with(
        &mut self,
        order: Order,
        mut piggybacked: Vec<Order>,
    ) -> Result<Replies> {
        let (ranks, count) = (std::mem::take(&mut self.to_sense), piggybacked.len());
        if !ranks.is_empty() {
            piggybacked.push(self.sensing(ranks, false));
        }
        let mut replies = self.call(order, piggybacked)?;
        for sensed in replies.piggybacked.drain(count..) {
            self.loads.append(&mut sensed.try_into()?);
        }
        Ok(replies)
    }

    fn call(&mut self, order: Order, piggybacked: Vec<Order>) -> Result<Replies> {
        let Some(nodes) = &mut self.nodes else { return refuse("the nodes have stopped") };
        nodes.call(order, piggybacked).inspect_err(|_| self.close()).map_err(|error| match &error {
            Error::Node(NodeFailure::Device { node, .. }) => Error::Lost(Loss {
                nodes: vec![node.clone()],
                cause: error.to_string(),
                is_lasting: true,
            }),
            _ => error,
        })
    }

    /// Ends the nodes, which frees their memory and their processors.
    pub fn close(&mut self) {
        self.nodes = None;
    }
}

impl Order {
    pub fn new(ranks: Vec<usize>, command: Command) -> Order {
        Order { ranks, command: command.into() }
    }
}
