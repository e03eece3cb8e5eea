//! Starts nodes: as threads, or as an MPI job on this machine and others.

mod mpirun;
pub mod outer_job;
pub mod own_job;
pub mod rank;
pub mod slurm;
pub mod ssh;

use std::collections::HashMap;
use std::path::PathBuf;
use std::thread::JoinHandle;

use camelot_runtime::{Cluster, Error, NodeConfig, Result};
use serde::{Deserialize, Serialize};

use self::mpirun::Place;
use self::own_job::OwnJob;
use self::ssh::Program;
use crate::config::grid_file::{NodeSpec, machine_of};

/// As many hosts as this are looked at together.
const AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Threads,
    Mpi,
}

/// For each host, the program's path there or why it cannot be used.
pub type Verdicts = HashMap<String, Result<String, String>>;

pub struct Launcher {
    /// By default MPI if a node names a host.
    transport: Option<Transport>,
    /// For each node that does not say.
    threads: Option<usize>,
    /// `camelot`, if that is not this program.
    executable: Option<PathBuf>,
    program: Option<Program>,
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

    /// Looks at the nodes' hosts on another thread, and copies the program to those that lack it.
    pub fn examine(&mut self, nodes: &[&NodeSpec]) -> Result<JoinHandle<Verdicts>> {
        let mut hosts: Vec<String> =
            nodes.iter().filter_map(|node| node.remote()).map(String::from).collect();
        hosts.sort();
        hosts.dedup();
        if let Some(host) = hosts.first() {
            if self.transport == Some(Transport::Threads) {
                return Err(Error::Refused(format!(
                    "{host} cannot be reached by `--transport threads`"
                )));
            }
            if self.program.is_none() {
                self.program = Some(Program::new(&self.executable()?).map_err(Error::Refused)?);
            }
        }
        let program = self.program.clone();
        Ok(std::thread::spawn(move || {
            let mut verdicts = Verdicts::new();
            for (program, hosts) in
                program.iter().flat_map(|it| hosts.chunks(AT_ONCE).map(move |hosts| (it, hosts)))
            {
                std::thread::scope(|scope| {
                    let looks: Vec<_> =
                        hosts.iter().map(|host| scope.spawn(|| program.install_on(host))).collect();
                    verdicts.extend(
                        hosts.iter().cloned().zip(looks.into_iter().flat_map(|look| look.join())),
                    );
                });
            }
            verdicts
        }))
    }

    /// Whether the node can be started, or else why not.
    pub fn accept(&mut self, node: &NodeSpec, verdicts: &Verdicts) -> Result<(), String> {
        let Some(host) = node.remote() else { return Ok(()) };
        let verdict = verdicts.get(host).cloned().unwrap_or(Err("it was not looked at".into()));
        self.paths.insert(
            host.into(),
            verdict.map_err(|cause| format!("{host} cannot be used: {cause}"))?,
        );
        Ok(())
    }

    /// Starts nodes that have been accepted. Gives, for each rank, which of them it is.
    pub fn start(
        &self,
        nodes: &[&NodeSpec],
        warnings: &mut Vec<String>,
    ) -> Result<(Cluster, Vec<Option<usize>>)> {
        let mut order: Vec<_> = (0..nodes.len()).collect();
        order.sort_by_key(|&index| nodes[index].remote().is_some());
        let mut ranks: Vec<_> = order.into_iter().map(Some).collect();
        let config = |rank: &Option<usize>| match rank {
            Some(index) => nodes[*index].config(self.threads),
            None => NodeConfig { threads: Some(0), ..NodeConfig::default() },
        };
        if !self.uses_mpi(nodes) {
            return Ok((
                Cluster::of_threads(&ranks.iter().map(config).collect::<Vec<_>>())?,
                ranks,
            ));
        }
        // The first rank is always on this machine, if only to pass commands on.
        if nodes.iter().all(|node| node.remote().is_some()) {
            ranks.insert(0, None);
        }
        let here = self.executable()?.to_string_lossy().into_owned();
        // Open MPI logs in to a machine once, so its first node's user runs all its nodes.
        let mut logins = HashMap::new();
        let places = ranks.iter().map(|rank| {
            let host = rank.and_then(|index| nodes[index].remote());
            let host = host.map(|host| *logins.entry(machine_of(host)).or_insert(host));
            let program = host.map_or(&here, |host| &self.paths[host]).clone();
            Place { config: config(rank), host: host.map(String::from), program }
        });
        let places: Vec<_> = places.collect();
        for host in self.paths.keys().map(Some).chain([None]) {
            NodeConfig::check_count(
                places
                    .iter()
                    .filter(|place| place.host.as_ref() == host)
                    .map(|place| &place.config),
            )?;
        }
        Ok((mpirun::launch(&places, warnings)?, ranks))
    }

    /// As [`Self::start`], for the ranks of the user's own job.
    pub fn lead(&self, job: OwnJob, nodes: &[&NodeSpec]) -> Result<(Cluster, Vec<Option<usize>>)> {
        let configs: Vec<_> = nodes.iter().map(|node| node.config(self.threads)).collect();
        Ok((job.lead(&configs)?, (0..nodes.len()).map(Some).collect()))
    }

    fn executable(&self) -> Result<PathBuf> {
        match &self.executable {
            Some(path) => Ok(path.clone()),
            None => rank::require_mpi().and_then(|()| {
                std::env::current_exe()
                    .map_err(|error| Error::Refused(format!("cannot find camelot: {error}")))
            }),
        }
    }
}
