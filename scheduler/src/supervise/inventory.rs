//! The nodes that a run has been offered: which are running, which are away, and why.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use camelot_runtime::{Cluster, Error, Loss, NodeInfo, Result};

use super::repository::{Record, Repository};
use super::request::{Nodes, Request};
use crate::config::grid_file::{self, NodeSpec, machine_of};
use crate::config::rules::failure_rate;
use crate::launch::own_job::OwnJob;
use crate::launch::{Launcher, Verdicts};
use crate::policy::monitor::{Readings, Standing};

/// A node that is away is looked at again after this long, and twice as long each further time.
const FIRST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

pub struct Fleet {
    /// None is ever removed, so a node is known by its place here.
    pub entries: Vec<Entry>,
    launcher: Launcher,
    job: Option<OwnJob>,
    /// With the time and the length that it had when it was last read.
    grid: Option<(PathBuf, Option<(SystemTime, u64)>)>,
    repository: Repository,
    examining: Option<(Vec<usize>, JoinHandle<Verdicts>)>,
    /// What the user should be told.
    pub warnings: Vec<String>,
    began: Instant,
}

pub struct Entry {
    pub spec: NodeSpec,
    /// Its rank and what it said of itself, while it runs.
    pub running: Option<(usize, NodeInfo)>,
    pub record: Record,
    /// Why the user does not want it used.
    withdrawn: Option<&'static str>,
    /// Why it cannot be used, and when to look again.
    absence: Option<(String, Instant)>,
    strikes: u32,
}

const UNLISTED: &str = "it has been taken out of the grid file";
const DRAINED: &str = "that was asked for";

impl Fleet {
    pub fn new(request: &mut Request) -> Result<Fleet> {
        let ranks = request.job.as_ref().map(OwnJob::ranks);
        let (specs, grid) = match (&request.nodes, ranks) {
            (Nodes::Grid(_), Some(_)) => {
                return Err(Error::Refused(
                    "`--grid` starts its own ranks, so leave out `mpirun` or `srun`".into(),
                ));
            }
            (Nodes::Grid(path), None) => {
                (grid_file::read(path)?, Some((path.clone(), stamp(path))))
            }
            (Nodes::Listed(specs), _) => (specs.clone(), None),
            (nodes, ranks) => match (nodes.count(), ranks) {
                (Some(count), Some(ranks)) if count != ranks => {
                    return Err(Error::Refused(format!(
                        "{count} nodes are asked for, and the job has {ranks} ranks"
                    )));
                }
                // More than this are refused anyway, and would not fit in memory.
                (count, ranks) => {
                    (NodeSpec::numbered(count.or(ranks).unwrap_or(1).min(1 << 16)), None)
                }
            },
        };
        let mut fleet = Fleet {
            entries: Vec::new(),
            launcher: Launcher::new(request.transport, request.threads, request.executable.clone()),
            job: request.job.take(),
            repository: if grid.is_some() { Repository::open() } else { Repository::default() },
            grid,
            examining: None,
            warnings: Vec::new(),
            began: Instant::now(),
        };
        specs.into_iter().for_each(|spec| fleet.add(spec));
        Ok(fleet)
    }

    fn add(&mut self, spec: NodeSpec) {
        let (record, absence) =
            (self.repository.recall(&spec), Some(("it is new".into(), Instant::now())));
        self.entries.push(Entry {
            spec,
            running: None,
            record,
            withdrawn: None,
            absence,
            strikes: 0,
        });
    }

    pub fn has_grid_file(&self) -> bool {
        self.grid.is_some()
    }

    /// Whether its nodes may be lost or replaced, and it can then start others. It is asked before
    /// they start.
    pub fn is_supervised(&self) -> bool {
        self.job.is_none() && (self.grid.is_some() || self.launcher.uses_mpi(&[]))
    }

    pub fn standing(&self, node: usize) -> Standing {
        let entry = &self.entries[node];
        match (entry.withdrawn, &entry.absence, &entry.running) {
            (Some(why), _, _) => Standing::Barred(why.into()),
            (_, Some((why, _)), _) => Standing::Barred(why.clone()),
            (_, _, Some(_)) => Standing::Present,
            (_, _, None) => Standing::Waiting,
        }
    }

    pub fn rank_of(&self, node: usize) -> usize {
        self.entries[node].running.as_ref().expect("only running nodes have rows").0
    }

    /// The running nodes, each with its rank.
    pub fn running(&self) -> impl Iterator<Item = (usize, usize)> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(node, entry)| Some((node, entry.running.as_ref()?.0)))
    }

    /// Tells machines apart. It is empty for this one.
    pub fn machine(&self, node: usize) -> &str {
        let said =
            |node: usize| self.entries[node].running.as_ref().map(|(_, member)| &*member.machine);
        match self.entries[node].spec.remote() {
            Some(host) => machine_of(host),
            // Only the ranks of the user's own job know where they are.
            None if self.grid.is_none() && said(node) != said(0) && said(0).is_some() => {
                said(node).unwrap_or("")
            }
            None => "",
        }
    }

    /// Looks at all nodes that are not withdrawn, and waits for the outcome.
    pub fn examine_all(&mut self) -> Result<()> {
        self.examine(
            (0..self.entries.len())
                .filter(|&node| self.entries[node].withdrawn.is_none())
                .collect(),
        )?;
        self.take_verdicts();
        Ok(())
    }

    fn examine(&mut self, nodes: Vec<usize>) -> Result<()> {
        let specs: Vec<_> = nodes.iter().map(|&node| &self.entries[node].spec).collect();
        self.examining = Some((nodes.clone(), self.launcher.examine(&specs)?));
        Ok(())
    }

    fn take_verdicts(&mut self) {
        let Some((nodes, verdicts)) = self.examining.take() else { return };
        let verdicts = verdicts.join().unwrap_or_default();
        for node in nodes {
            match self.launcher.accept(&self.entries[node].spec, &verdicts) {
                Ok(()) => self.entries[node].absence = None,
                Err(why) => self.send_away(node, why),
            }
        }
    }

    /// The user is told the first time.
    fn send_away(&mut self, node: usize, why: String) {
        let entry = &mut self.entries[node];
        self.warnings
            .extend((entry.strikes == 0).then(|| format!("node `{}`: {why}", entry.spec.name)));
        entry.strike(why);
    }

    /// Starts every node that may be used. Those that fail to start are left out.
    pub fn start(&mut self) -> Result<Cluster> {
        let were_running: Vec<_> =
            self.entries.iter_mut().map(|entry| entry.running.take().is_some()).collect();
        loop {
            let nodes: Vec<_> = (0..self.entries.len())
                .filter(|&node| self.standing(node) == Standing::Waiting)
                .collect();
            if nodes.is_empty() {
                self.warnings.clear();
                return Err(Error::Node(format!("no node can be used:{}", self.excuses())));
            }
            let specs: Vec<_> = nodes.iter().map(|&node| &self.entries[node].spec).collect();
            let started = match self.job.take() {
                Some(job) => self.launcher.lead(job, &specs),
                None => self.launcher.start(&specs, &mut self.warnings),
            };
            let error = match started {
                Ok((cluster, ranks)) => {
                    for (rank, index) in ranks
                        .into_iter()
                        .enumerate()
                        .filter_map(|(rank, index)| Some((rank, index?)))
                    {
                        self.entries[nodes[index]].running =
                            Some((rank, cluster.members()[rank].clone()));
                    }
                    return Ok(cluster);
                }
                Err(error) => error,
            };
            // Where no node is named, those that are new to a run that worked are suspected.
            let is_suspect = |&node: &usize| match &error {
                Error::Lost(loss) if !loss.nodes.is_empty() => {
                    loss.nodes.contains(&self.entries[node].spec.name)
                }
                _ => !were_running[node] && were_running.contains(&true),
            };
            let suspects: Vec<_> = nodes.into_iter().filter(is_suspect).collect();
            if suspects.is_empty() {
                return Err(error);
            }
            suspects.into_iter().for_each(|node| self.send_away(node, error.to_string()));
        }
    }

    /// A line for each node that cannot be used.
    pub fn excuses(&self) -> String {
        let lines = (0..self.entries.len()).filter_map(|node| match self.standing(node) {
            Standing::Barred(why) => {
                Some(format!("\n  node `{}`: {why}", self.entries[node].spec.name))
            }
            _ => None,
        });
        lines.collect()
    }

    /// Sets the nodes at fault aside. If they are not known, every host is looked at.
    pub fn lose(&mut self, loss: &Loss) -> Result<()> {
        if loss.nodes.is_empty() {
            return self.examine_all();
        }
        let lost = self
            .entries
            .iter_mut()
            .filter(|it| it.running.is_some() && loss.nodes.contains(&it.spec.name));
        for entry in lost {
            entry.record.failures += 1;
            entry.strike("it has failed".into());
        }
        Ok(())
    }

    /// Drains a node at the user's wish, or lets it come back.
    pub fn withdraw(&mut self, name: &str, is_withdrawn: bool) {
        let named = self
            .entries
            .iter_mut()
            .filter(|it| it.spec.name == name && it.withdrawn != Some(UNLISTED));
        named.for_each(|entry| entry.withdrawn = is_withdrawn.then_some(DRAINED));
    }

    /// Follows the grid file, and looks in the background at nodes that may have come back.
    pub fn refresh(&mut self) {
        if let Some((path, known)) = &mut self.grid
            && std::mem::replace(known, stamp(path)) != *known
        {
            match grid_file::read(path) {
                Ok(specs) => self.relist(specs),
                Err(error) => self.warnings.push(format!("{error}; the nodes stay as they are")),
            }
        }
        let is_due = |entry: &Entry| {
            entry.withdrawn.is_none()
                && entry.absence.as_ref().is_some_and(|(_, retry)| *retry <= Instant::now())
        };
        let due: Vec<_> =
            (0..self.entries.len()).filter(|&node| is_due(&self.entries[node])).collect();
        match &self.examining {
            Some((_, verdicts)) if verdicts.is_finished() => self.take_verdicts(),
            None if !due.is_empty() => {
                if let Err(error) = self.examine(due.clone()) {
                    due.into_iter().for_each(|node| self.send_away(node, error.to_string()));
                }
            }
            _ => {}
        }
    }

    fn relist(&mut self, mut specs: Vec<NodeSpec>) {
        for entry in &mut self.entries {
            match specs.iter().position(|spec| spec.runs_as(&entry.spec)) {
                Some(index) => {
                    entry.spec = specs.remove(index);
                    entry.withdrawn.take_if(|why| *why == UNLISTED);
                }
                None => entry.withdrawn = Some(UNLISTED),
            }
        }
        specs.into_iter().for_each(|spec| self.add(spec));
    }

    /// The failures to expect in a second. Any running node takes the others with it.
    pub fn failure_rate(&self) -> f64 {
        let records: Vec<_> = self.running().map(|(node, _)| &self.entries[node].record).collect();
        let before =
            records.iter().map(|record| record.seconds).sum::<f64>() / records.len().max(1) as f64;
        let failures = self.entries.iter().map(|entry| entry.record.failures).sum();
        failure_rate(failures, before + self.began.elapsed().as_secs_f64(), records.len())
    }

    /// Keeps what has been learnt of each node for later runs.
    pub fn remember(&self, readings: impl Fn(usize) -> Option<Readings>) {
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
            Repository::keep(records);
        }
    }
}

impl Entry {
    fn strike(&mut self, why: String) {
        let wait = LONGEST_RETRY.min(FIRST_RETRY * (1 << self.strikes.min(8)));
        (self.absence, self.strikes) = (Some((why, Instant::now() + wait)), self.strikes + 1);
    }
}

fn stamp(path: &std::path::Path) -> Option<(SystemTime, u64)> {
    let metadata = std::fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
