//! Starts nodes: as threads, or as an MPI job on this machine and others.

mod background;
mod mpirun;
pub mod outer_job;
pub mod own_job;
pub mod rank;
pub mod slurm;
mod ssh;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use camelot_runtime::{Cluster, NodeConfig, Result};
use serde::{Deserialize, Serialize};

use self::background::Background;
use self::mpirun::RankSpec;
use self::own_job::OwnJob;
use self::ssh::{HostError, Program, StagedHosts};
use crate::config::grid_file::{NodeSpec, machine_of};
use crate::error::refused;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transport {
    #[serde(rename = "threads")]
    Threads,
    #[serde(rename = "mpi")]
    Mpi,
}

/// Hosts that are being staged. Dropping it ends their ssh processes.
pub struct Staging(Option<Background<StagedHosts>>);

impl Staging {
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(Background::is_finished)
    }

    /// Blocks until every host has been staged or has failed.
    pub fn wait(self) -> StagedHosts {
        self.0.and_then(|work| work.wait().ok()).unwrap_or_default()
    }
}

/// Nodes that have been started.
pub struct Started {
    pub cluster: Cluster,
    /// For each rank, its index among the nodes that were asked for. A first rank that only relays
    /// commands has none.
    pub node_of_rank: Vec<Option<usize>>,
}

pub struct Launcher {
    /// Without a transport, MPI is used if a node names a host.
    transport: Option<Transport>,
    /// The threads of each node that does not state its own.
    threads: Option<usize>,
    /// The path of `camelot`, if that is not this program.
    executable: Option<PathBuf>,
    program: Option<Arc<Program>>,
    /// The program's path on each host that has been found fit.
    paths: HashMap<String, String>,
}

impl Launcher {
    pub fn new(
        transport: Option<Transport>,
        threads: Option<usize>,
        executable: Option<PathBuf>,
    ) -> Launcher {
        Launcher { transport, threads, executable, program: None, paths: HashMap::new() }
    }

    pub fn uses_mpi(&self, nodes: &[&NodeSpec]) -> bool {
        self.transport
            .map_or(nodes.iter().any(|node| node.host.is_some()), |it| it == Transport::Mpi)
    }

    /// Begins to stage the nodes' hosts in the background. If all the nodes are on this machine,
    /// nothing is started, not even a tokio runtime.
    pub fn stage(&mut self, nodes: &[&NodeSpec]) -> Result<Staging> {
        let mut hosts: Vec<String> =
            nodes.iter().filter_map(|node| node.remote()).map(String::from).collect();
        hosts.sort();
        hosts.dedup();
        let Some(host) = hosts.first() else { return Ok(Staging(None)) };
        if self.transport == Some(Transport::Threads) {
            return Err(refused(format!("{host} cannot be reached by `--transport threads`")));
        }
        let program = match &self.program {
            Some(program) => program.clone(),
            None => Arc::new(Program::new(&self.executable()?).map_err(refused)?),
        };
        self.program = Some(program.clone());
        let work = Background::spawn(async |stop| program.stage_all(hosts, stop).await)
            .map_err(|error| refused(format!("cannot reach the hosts: {error}")))?;
        Ok(Staging(Some(work)))
    }

    /// Records that a node's host is ready, or returns why the node cannot be started.
    pub fn accept(&mut self, node: &NodeSpec, staged: &StagedHosts) -> Result<(), String> {
        let Some(host) = node.remote() else { return Ok(()) };
        let path = staged.get(host).cloned().unwrap_or(Err(HostError::NotStaged));
        let path = path.map_err(|cause| format!("{host} cannot be used: {cause}"))?;
        self.paths.insert(host.into(), path);
        Ok(())
    }

    /// Starts nodes that have been accepted.
    pub fn start(&self, nodes: &[&NodeSpec], warnings: &mut Vec<String>) -> Result<Started> {
        let mut order: Vec<_> = (0..nodes.len()).collect();
        order.sort_by_key(|&index| nodes[index].remote().is_some());
        let mut ranks: Vec<_> = order.into_iter().map(Some).collect();
        let config = |rank: &Option<usize>| match rank {
            Some(index) => nodes[*index].config(self.threads),
            None => NodeConfig { threads: Some(0), ..NodeConfig::default() },
        };
        if !self.uses_mpi(nodes) {
            let cluster = Cluster::of_threads(&ranks.iter().map(config).collect::<Vec<_>>())?;
            return Ok(Started { cluster, node_of_rank: ranks });
        }
        // The first rank is always on this machine, if only to pass commands on.
        if nodes.iter().all(|node| node.remote().is_some()) {
            ranks.insert(0, None);
        }
        let here = self.executable()?.to_string_lossy().into_owned();
        // Open MPI logs in to a machine once, so its first node's user runs all its nodes.
        let mut logins = HashMap::new();
        let specs = ranks.iter().map(|rank| {
            let host = rank.and_then(|index| nodes[index].remote());
            let host = host.map(|host| *logins.entry(machine_of(host)).or_insert(host));
            let program = host.map_or(&here, |host| &self.paths[host]).clone();
            RankSpec { config: config(rank), host: host.map(String::from), program }
        });
        let specs: Vec<_> = specs.collect();
        for host in self.paths.keys().map(Some).chain([None]) {
            NodeConfig::check_count(
                specs.iter().filter(|spec| spec.host.as_ref() == host).map(|spec| &spec.config),
            )?;
        }
        Ok(Started { cluster: mpirun::launch(&specs, warnings)?, node_of_rank: ranks })
    }

    /// As [`Self::start`], for the ranks of the user's own job.
    pub fn lead(&self, job: OwnJob, nodes: &[&NodeSpec]) -> Result<Started> {
        let configs: Vec<_> = nodes.iter().map(|node| node.config(self.threads)).collect();
        Ok(Started {
            cluster: job.lead(&configs)?,
            node_of_rank: (0..nodes.len()).map(Some).collect(),
        })
    }

    fn executable(&self) -> Result<PathBuf> {
        match &self.executable {
            Some(path) => Ok(path.clone()),
            None => outer_job::require_mpi().and_then(|()| {
                std::env::current_exe()
                    .map_err(|error| refused(format!("cannot find camelot: {error}")))
            }),
        }
    }
}
