//! The nodes that a run has been offered: which are running, which are unavailable, and why.

use std::path::{Path, PathBuf};

use std::time::{Duration, Instant, SystemTime};

use camelot_runtime::{Cluster, Device, Loss, NodeInfo, Result};

use super::repository::{Record, Repository};
use super::request::{Nodes, Request};
use crate::config::grid_file::{self, NodeSpec, machine_of};
use crate::config::rules::failure_rate;
use crate::error::{loss_in, nodes_failed, refused};
use crate::launch::own_job::OwnJob;
use crate::launch::{Launcher, Staging, Started};
use crate::policy::monitor::{Availability, Readings};

/// An unavailable node is staged again after this long, and twice as long each further time.
const FIRST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

pub struct Inventory {
    /// No entry is ever removed, so a node is known by its index here.
    pub entries: Vec<Entry>,
    launcher: Launcher,
    job: Option<OwnJob>,
    grid: Option<WatchedFile>,
    repository: Repository,
    staging: Option<PendingNodes>,
    /// What the user should be told.
    pub warnings: Vec<String>,
    began: Instant,
}

pub struct Entry {
    pub spec: NodeSpec,
    pub running: Option<Running>,
    pub record: Record,
    withdrawn: Option<Withdrawal>,
    outage: Option<Outage>,
    failed_attempts: u32,
}

/// A node's rank in the present cluster, and what the node reported of itself.
pub struct Running {
    pub rank: usize,
    pub info: NodeInfo,
}

/// A running node's index in the inventory, and its rank in the cluster.
#[derive(Clone, Copy)]
pub struct NodeRank {
    pub node: usize,
    pub rank: usize,
}

/// Why a node is not to be used or tried again.
#[derive(Clone, PartialEq)]
enum Withdrawal {
    Unlisted,
    Drained,
    /// Its GPU cannot serve this run, for this reason.
    Unfit(String),
}

/// Why a node cannot be used, and when to try it again.
struct Outage {
    reason: String,
    retry_at: Instant,
}

/// Nodes whose hosts are being staged in the background.
struct PendingNodes {
    nodes: Vec<usize>,
    hosts: Staging,
}

/// A file that is read again when it changes.
struct WatchedFile {
    path: PathBuf,
    last_seen: Option<FileStamp>,
}

#[derive(PartialEq)]
struct FileStamp {
    modified: SystemTime,
    length: u64,
}

impl Inventory {
    pub fn new(request: &mut Request) -> Result<Inventory> {
        let ranks = request.job.as_ref().map(OwnJob::ranks);
        let (specs, grid) = match (&request.nodes, ranks) {
            (Nodes::Grid(_), Some(_)) => {
                return Err(refused(
                    "`--grid` starts its own ranks, so leave out `mpirun` or `srun`",
                ));
            }
            (Nodes::Grid(_), None) if !request.devices.is_empty() => {
                return Err(refused(
                    "with `--grid`, leave out `--device`, and give each node its `device` in the file",
                ));
            }
            (Nodes::Grid(path), None) => (grid_file::read(path)?, Some(WatchedFile::new(path))),
            (Nodes::Listed(specs), _) => (specs.clone(), None),
            (nodes, ranks) => match (nodes.count(), ranks) {
                (Some(count), Some(ranks)) if count != ranks => {
                    return Err(refused(format!(
                        "{count} nodes are asked for, and the job has {ranks} ranks"
                    )));
                }
                // More than this are refused anyway, and would not fit in memory.
                (count, ranks) => {
                    let (devices, count) = (&request.devices, count.or(ranks));
                    let mut specs =
                        NodeSpec::numbered(count.unwrap_or(devices.len().max(1)).min(1 << 16));
                    if specs.len() < devices.len() {
                        return Err(refused(format!(
                            "`--device` names {} devices, which is more than there are nodes",
                            devices.len()
                        )));
                    }
                    let is_own = |device: &Device| {
                        devices.iter().filter(|other| *other == device).count() == 1
                    };
                    let names_nodes = specs.len() == devices.len()
                        && devices.len() > 1
                        && devices.iter().all(is_own);
                    for (spec, &device) in specs.iter_mut().zip(devices.iter().cycle()) {
                        spec.device = device;
                        if names_nodes {
                            spec.name = device.to_string();
                        }
                    }
                    (specs, None)
                }
            },
        };
        let mut inventory = Inventory {
            entries: Vec::new(),
            launcher: Launcher::new(request.transport, request.threads, request.executable.clone()),
            job: request.job.take(),
            repository: if grid.is_some() { Repository::open() } else { Repository::default() },
            grid,
            staging: None,
            warnings: Vec::new(),
            began: Instant::now(),
        };
        specs.into_iter().for_each(|spec| inventory.add(spec));
        Ok(inventory)
    }

    pub fn add(&mut self, spec: NodeSpec) {
        let record = self.repository.get(&spec);
        let outage = Some(Outage { reason: "it is new".into(), retry_at: Instant::now() });
        self.entries.push(Entry {
            spec,
            running: None,
            record,
            withdrawn: None,
            outage,
            failed_attempts: 0,
        });
    }

    pub fn has_grid_file(&self) -> bool {
        self.grid.is_some()
    }

    /// Whether its nodes may be so unlike that a guess is better than equal shares.
    pub fn is_uneven(&self) -> bool {
        self.grid.is_some()
            || self.entries.len() > 1 && self.entries.iter().any(|it| it.spec.device.is_gpu())
    }

    /// Gives up a node for the rest of the run, with a warning.
    pub fn leave_out(&mut self, node: usize, why: &str) {
        let Entry { spec, withdrawn, .. } = &mut self.entries[node];
        let why = format!("{} cannot be used: {why}", spec.device);
        self.warnings.push(format!("node `{}`: {why}", spec.name));
        *withdrawn = Some(Withdrawal::Unfit(why));
    }

    /// Fails unless some node is present or waiting.
    pub fn check_any_is_left(&mut self) -> Result<()> {
        if (0..self.entries.len())
            .any(|node| !matches!(self.availability(node), Availability::Barred(_)))
        {
            return Ok(());
        }
        self.warnings.clear();
        Err(nodes_failed(format!("no node can be used:{}", self.unavailable_nodes())))
    }

    /// Whether the run can replace nodes that it loses. Call this before the nodes start.
    pub fn is_supervised(&self) -> bool {
        self.job.is_none() && (self.is_uneven() || self.launcher.uses_mpi(&[]))
    }

    pub fn availability(&self, node: usize) -> Availability {
        let entry = &self.entries[node];
        match (&entry.withdrawn, &entry.outage, &entry.running) {
            (Some(withdrawal), _, _) => Availability::Barred(withdrawal.reason().into()),
            (_, Some(outage), _) => Availability::Barred(outage.reason.clone()),
            (_, _, Some(_)) => Availability::Present,
            (_, _, None) => Availability::Waiting,
        }
    }

    pub fn rank_of(&self, node: usize) -> usize {
        self.entries[node].running.as_ref().expect("only running nodes have rows").rank
    }

    /// The running nodes, each with its rank.
    pub fn running(&self) -> impl Iterator<Item = NodeRank> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(node, entry)| Some(NodeRank { node, rank: entry.running.as_ref()?.rank }))
    }

    /// The name of a node's machine, which is empty for the launching machine.
    pub fn machine(&self, node: usize) -> &str {
        let reported =
            |node: usize| self.entries[node].running.as_ref().map(|running| &*running.info.machine);
        match self.entries[node].spec.remote() {
            Some(host) => machine_of(host),
            // Only the ranks of the user's own job know where they are.
            None if self.grid.is_none()
                && reported(node) != reported(0)
                && reported(0).is_some() =>
            {
                reported(node).unwrap_or("")
            }
            None => "",
        }
    }

    /// Stages all nodes that are not withdrawn, and waits for the outcome.
    pub fn stage_all(&mut self) -> Result<()> {
        self.stage(
            (0..self.entries.len())
                .filter(|&node| self.entries[node].withdrawn.is_none())
                .collect(),
        )?;
        self.finish_staging();
        Ok(())
    }

    fn stage(&mut self, nodes: Vec<usize>) -> Result<()> {
        let specs: Vec<_> = nodes.iter().map(|&node| &self.entries[node].spec).collect();
        self.staging = Some(PendingNodes { hosts: self.launcher.stage(&specs)?, nodes });
        Ok(())
    }

    fn finish_staging(&mut self) {
        let Some(PendingNodes { nodes, hosts }) = self.staging.take() else { return };
        let staged = hosts.wait();
        for node in nodes {
            match self.launcher.accept(&self.entries[node].spec, &staged) {
                Ok(()) => self.entries[node].outage = None,
                Err(why) => self.mark_unavailable(node, why),
            }
        }
    }

    /// Sets a node aside until its next retry, with a warning the first time.
    fn mark_unavailable(&mut self, node: usize, why: String) {
        let entry = &mut self.entries[node];
        if entry.failed_attempts == 0 {
            self.warnings.push(format!("node `{}`: {why}", entry.spec.name));
        }
        entry.back_off(why);
    }

    /// Starts every node that may be used. Those that fail to start are left out.
    pub fn start(&mut self) -> Result<Cluster> {
        let were_running: Vec<_> =
            self.entries.iter_mut().map(|entry| entry.running.take().is_some()).collect();
        loop {
            let nodes: Vec<_> = (0..self.entries.len())
                .filter(|&node| self.availability(node) == Availability::Waiting)
                .collect();
            self.check_any_is_left()?;
            let specs: Vec<_> = nodes.iter().map(|&node| &self.entries[node].spec).collect();
            let started = match self.job.take() {
                Some(job) => self.launcher.lead(job, &specs),
                None => self.launcher.start(&specs, &mut self.warnings),
            };
            let error = match started {
                Ok(Started { cluster, node_of_rank }) => {
                    for (rank, index) in node_of_rank.into_iter().enumerate() {
                        if let Some(index) = index {
                            let info = cluster.members()[rank].clone();
                            if let Some(Err(why)) = &info.gpu {
                                self.leave_out(nodes[index], why);
                            }
                            self.entries[nodes[index]].running = Some(Running { rank, info });
                        }
                    }
                    return self.check_any_is_left().map(|()| cluster);
                }
                Err(error) => error,
            };
            // Where no node is named, those that are new to a run that worked are suspected.
            let is_suspect = |&node: &usize| match loss_in(&error) {
                Some(loss) if !loss.nodes.is_empty() => {
                    loss.nodes.contains(&self.entries[node].spec.name)
                }
                _ => !were_running[node] && were_running.contains(&true),
            };
            let suspects: Vec<_> = nodes.into_iter().filter(is_suspect).collect();
            if suspects.is_empty() {
                return Err(error);
            }
            suspects.into_iter().for_each(|node| self.mark_unavailable(node, error.to_string()));
        }
    }

    /// A line for each node that cannot be used.
    pub fn unavailable_nodes(&self) -> String {
        let lines = (0..self.entries.len()).filter_map(|node| match self.availability(node) {
            Availability::Barred(why) => {
                Some(format!("\n  node `{}`: {why}", self.entries[node].spec.name))
            }
            _ => None,
        });
        lines.collect()
    }

    /// Sets the nodes at fault aside. If the loss names none, every host is staged again.
    pub fn mark_lost(&mut self, loss: &Loss) -> Result<()> {
        if loss.nodes.is_empty() {
            return self.stage_all();
        }
        let lost = self
            .entries
            .iter_mut()
            .filter(|it| it.running.is_some() && loss.nodes.contains(&it.spec.name));
        for entry in lost {
            entry.record.failures += 1;
            entry.back_off("it has failed".into());
            if loss.is_lasting {
                entry.withdrawn =
                    Some(Withdrawal::Unfit(format!("{} has failed", entry.spec.device)));
            }
        }
        Ok(())
    }

    /// For each node, whether it is not to be used.
    pub fn withdrawn(&self) -> Vec<bool> {
        self.entries.iter().map(|entry| entry.withdrawn.is_some()).collect()
    }

    /// Drains a node at the user's wish, or lets it come back.
    pub fn withdraw(&mut self, name: &str, is_withdrawn: bool) {
        let named = self.entries.iter_mut().filter(|it| {
            it.spec.name == name && matches!(it.withdrawn, None | Some(Withdrawal::Drained))
        });
        named.for_each(|entry| entry.withdrawn = is_withdrawn.then_some(Withdrawal::Drained));
    }

    /// Follows the grid file, and stages in the background the nodes that are due for a retry.
    pub fn refresh(&mut self) {
        if let Some(file) = &mut self.grid
            && file.take_change()
        {
            match grid_file::read(&file.path) {
                Ok(specs) => self.apply_grid_file(specs),
                Err(error) => self.warnings.push(format!("{error}; the nodes stay as they are")),
            }
        }
        let is_due = |entry: &Entry| {
            entry.withdrawn.is_none()
                && entry.outage.as_ref().is_some_and(|outage| outage.retry_at <= Instant::now())
        };
        let due: Vec<_> =
            (0..self.entries.len()).filter(|&node| is_due(&self.entries[node])).collect();
        match &self.staging {
            Some(pending) if pending.hosts.is_finished() => self.finish_staging(),
            None if !due.is_empty() => {
                if let Err(error) = self.stage(due.clone()) {
                    due.into_iter().for_each(|node| self.mark_unavailable(node, error.to_string()));
                }
            }
            _ => {}
        }
    }

    fn apply_grid_file(&mut self, mut specs: Vec<NodeSpec>) {
        for entry in &mut self.entries {
            match specs.iter().position(|spec| spec.runs_as(&entry.spec)) {
                Some(index) => {
                    entry.spec = specs.remove(index);
                    entry.withdrawn.take_if(|why| *why == Withdrawal::Unlisted);
                }
                None => entry.withdrawn = Some(Withdrawal::Unlisted),
            }
        }
        specs.into_iter().for_each(|spec| self.add(spec));
    }

    /// The failures to expect in a second. The failure of any running node stops all.
    pub fn failure_rate(&self) -> f64 {
        let records: Vec<_> = self.running().map(|it| &self.entries[it.node].record).collect();
        let before =
            records.iter().map(|record| record.seconds).sum::<f64>() / records.len().max(1) as f64;
        let failures = self.entries.iter().map(|entry| entry.record.failures).sum();
        failure_rate(failures, before + self.began.elapsed().as_secs_f64(), records.len())
    }

    /// Keeps what has been learnt of each node for later runs.
    pub fn save_records(&self, readings: impl Fn(usize) -> Option<Readings>) {
        let records = self.entries.iter().enumerate().map(|(node, Entry { spec, record, .. })| {
            let readings = readings(node).unwrap_or(record.readings.clone());
            (
                spec,
                Record {
                    readings,
                    seconds: record.seconds + self.began.elapsed().as_secs_f64(),
                    ..*record
                },
            )
        });
        if self.grid.is_some() {
            Repository::save(records);
        }
    }
}

impl Entry {
    fn back_off(&mut self, why: String) {
        let wait = LONGEST_RETRY.min(FIRST_RETRY * (1 << self.failed_attempts.min(8)));
        self.outage = Some(Outage { reason: why, retry_at: Instant::now() + wait });
        self.failed_attempts += 1;
    }
}

impl Withdrawal {
    fn reason(&self) -> &str {
        match self {
            Withdrawal::Unlisted => "it has been taken out of the grid file",
            Withdrawal::Drained => "the user has set it aside",
            Withdrawal::Unfit(why) => why,
        }
    }
}

impl WatchedFile {
    fn new(path: &Path) -> WatchedFile {
        WatchedFile { path: path.into(), last_seen: stamp(path) }
    }

    /// Whether the file has changed since the last call.
    fn take_change(&mut self) -> bool {
        let before = std::mem::replace(&mut self.last_seen, stamp(&self.path));
        before != self.last_seen
    }
}

fn stamp(path: &Path) -> Option<FileStamp> {
    let metadata = std::fs::metadata(path).ok()?;
    Some(FileStamp { modified: metadata.modified().ok()?, length: metadata.len() })
}
