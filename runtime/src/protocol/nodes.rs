//! What is asked of a node, and what it says of itself.

use camelot_engine::cpu::Processor;
use camelot_engine::gpu::{Device, GpuInfo};
use serde::{Deserialize, Serialize};

use crate::error::{Result, refuse};

const MOST_THREADS: usize = 1024;

/// What is asked of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeConfig {
    pub name: String,
    /// The CPUs to keep to; any, if there are none.
    pub cpus: Vec<usize>,
    /// By default its processors, shared out. A node with 0 only passes commands on.
    pub threads: Option<usize>,
    pub device: Device,
}

/// What a node turned out to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeInfo {
    pub name: String,
    /// The name that its machine gives itself.
    pub machine: String,
    /// The CPUs that it may run on.
    pub cpus: Vec<usize>,
    pub threads: usize,
    /// The bytes that its machine had available.
    pub memory: f64,
    pub processor: Processor,
    pub device: Device,
    /// For a node on a GPU: what that is, or why it cannot be used.
    pub gpu: Option<Result<GpuInfo, String>>,
}

/// Where a node's time has gone. Times are in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub rank: usize,
    pub computing: f64,
    /// For halos.
    pub waiting: f64,
    /// The part of `computing` for which the node's first thread had a processor.
    pub running: f64,
    /// The relative cost of equal bands of its rows; a single one if they are alike. Empty if it
    /// was not looked at.
    pub profile: Vec<f64>,
}

impl NodeConfig {
    /// So many configurations, named by their ranks.
    pub fn numbered(count: usize, threads: Option<usize>) -> Vec<NodeConfig> {
        (0..count)
            .map(|rank| NodeConfig { name: rank.to_string(), threads, ..NodeConfig::default() })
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

impl NodeInfo {
    /// Whether it can be given cells.
    pub fn is_able(&self) -> bool {
        self.threads > 0 && !matches!(self.gpu, Some(Err(_)))
    }

    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.gpu.as_ref()?.as_ref().ok()
    }

    /// Its device, with the name of a GPU.
    pub fn show_device(&self) -> String {
        self.gpu().map_or(self.device.to_string(), |gpu| format!("{} ({})", self.device, gpu.name))
    }

    pub fn shares_cpus_with(&self, other: &NodeInfo) -> bool {
        self.machine == other.machine && self.cpus == other.cpus
    }
}
