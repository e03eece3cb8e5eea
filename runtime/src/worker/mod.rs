//! What a thread or a rank does with a command, before and during a run.

mod all_reduce;
mod arrange;
mod backup;
mod halo;
mod node;
mod phases;
mod ping;
mod sample;
mod stepping;
mod usage;

use std::sync::Arc;
use std::thread::JoinHandle;

use camelot_engine::cpu::Processor;
use camelot_engine::gpu::Gpu;
use carpet_lang::FieldId;

use self::backup::BackupStore;
use self::node::Node;
use crate::error::{Error, NodeFailure, Result};
use crate::protocol::{Command, NodeConfig, NodeInfo, Reply};
use crate::system::{LoadSample, available_memory, machine, spawn};
use crate::transport::Endpoint;

pub struct Worker {
    pub endpoint: Endpoint,
    pub backups: BackupStore,
    name: String,
    gpu: Option<Arc<Gpu>>,
    node: Option<Node>,
    sensing: Option<JoinHandle<LoadSample>>,
}

impl Worker {
    pub fn new(endpoint: Endpoint) -> Worker {
        let backups = BackupStore::default();
        Worker { endpoint, backups, name: String::new(), gpu: None, node: None, sensing: None }
    }

    /// A failure becomes that of every node, in the same words.
    pub fn execute(&mut self, command: &Command) -> Result<Reply> {
        self.attempt(command).map_err(|error| match error {
            _ if let Some(failure) = self.endpoint.heard.take() => failure.into(),
            _ if self.endpoint.count() == 1 && !matches!(error, Error::Device(_)) => error,
            _ => {
                let (node, cause) = (self.name.clone(), error.to_string());
                let failure = match error {
                    Error::Shortage(_) => NodeFailure::Shortage { node, cause },
                    Error::Device(_) => NodeFailure::Device { node, cause },
                    _ => NodeFailure::Failed { node, cause },
                };
                self.endpoint.broadcast_failure(&failure);
                failure.into()
            }
        })
    }

    /// Whether its cells can be reached without a command, which could fail on a GPU.
    pub fn has_cells_at_hand(&self) -> bool {
        self.gpu.is_none() && self.node.is_some()
    }

    /// As `Work::Read`, into the caller's memory.
    pub fn read_into(&self, field: FieldId, first: usize, values: &mut [u8]) {
        self.node.as_ref().expect("its cells are at hand").read_into(field, first, values);
    }

    /// As `Work::Write`, from the caller's memory.
    pub fn write(&mut self, field: FieldId, first: usize, values: &[u8], is_running: bool) {
        self.node.as_mut().expect("its cells are at hand").set(field, first, values, is_running);
    }

    fn attempt(&mut self, command: &Command) -> Result<Reply> {
        let rank = self.endpoint.rank();
        match command {
            Command::Greet(configs) => {
                let NodeConfig { name, cpus, device, .. } = &configs[rank];
                // A failure names its node.
                self.name = name.clone();
                let cpus = machine::keep_to(cpus)?;
                let gpu = device.is_gpu().then(|| Gpu::open(*device).map_err(|it| it.to_string()));
                self.gpu = gpu.clone().and_then(Result::ok);
                Ok(Reply::Nodes(vec![NodeInfo {
                    name: self.name.clone(),
                    machine: machine::name(),
                    cpus,
                    threads: std::thread::available_parallelism().map_or(1, usize::from),
                    memory: available_memory(),
                    processor: Processor::here(),
                    device: *device,
                    gpu: gpu.map(|opened| opened.map(|gpu| gpu.info().clone())),
                }]))
            }
            Command::Ping { pair, lengths } => {
                ping::ping(&mut self.endpoint, *pair, lengths).map(Reply::Seconds)
            }
            Command::Sense { threads, waits } => {
                let threads = threads[rank];
                let found = self.sensing.take_if(|sensing| sensing.is_finished());
                let mut found = found.and_then(|sensing| sensing.join().ok());
                if *waits {
                    found = Some(machine::sense(threads));
                } else if self.sensing.is_none() {
                    self.sensing = Some(spawn(move || machine::sense(threads))?);
                }
                Ok(Reply::Loads(found.into_iter().map(|load| (rank, load)).collect()))
            }
            Command::Begin(beginning) => {
                // The old cells make room for the new ones.
                self.node = None;
                self.node = Some(Node::new(beginning, rank, self.gpu.clone())?);
                Ok(Reply::Done)
            }
            Command::Traffic => Ok(Reply::Traffic(self.endpoint.meter.traffic())),
            Command::Backup(command) => {
                self.backups.execute(command, self.node.as_mut(), &mut self.endpoint)
            }
            Command::Work(work) => {
                self.node.as_mut().expect("a run begins first").execute(work, &mut self.endpoint)
            }
        }
    }
}
