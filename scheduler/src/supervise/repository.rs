//! What probes and runs have found about each node, kept in the user's cache between runs.
//!
//! Only speed depends on it, so a file that cannot be read or written is passed over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::grid_file::NodeSpec;
use crate::policy::monitor::{LinkReadings, Readings};

/// What is known of one node from earlier runs.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub readings: Readings,
    pub failures: u32,
    /// The seconds for which the node has been watched.
    pub seconds: f64,
}

#[derive(Default)]
pub struct Repository(BTreeMap<String, StoredRecord>);

impl Repository {
    pub fn open() -> Repository {
        let bytes = path().and_then(|path| std::fs::read(path).ok());
        Repository(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub fn get(&self, node: &NodeSpec) -> Record {
        self.0.get(&key(node)).cloned().unwrap_or_default().into()
    }

    /// Stores these records. Other runs may have written the file meanwhile, so it is read again.
    pub fn save<'a>(records: impl Iterator<Item = (&'a NodeSpec, Record)>) {
        let Repository(mut all) = Repository::open();
        all.extend(records.map(|(node, record)| (key(node), record.into())));
        if let Some(path) = path() {
            let _ =
                camelot_rasters::write_file(&path, |file| Ok(serde_json::to_writer(file, &all)?));
        }
    }
}

// The stored form. These field names are the keys of `nodes.json`, and must not change. Each series
// has its oldest value first.

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredRecord {
    readings: StoredReadings,
    failures: u32,
    seconds: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredReadings {
    cpu: Vec<f64>,
    near: StoredLink,
    far: StoredLink,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct StoredLink {
    latency: Vec<f64>,
    bandwidth: Vec<f64>,
}

impl From<StoredRecord> for Record {
    fn from(StoredRecord { readings, failures, seconds }: StoredRecord) -> Record {
        let link = |link: StoredLink| LinkReadings {
            latency: link.latency.into(),
            bandwidth: link.bandwidth.into(),
        };
        let StoredReadings { cpu, near, far } = readings;
        let readings = Readings { cpu: cpu.into(), near: link(near), far: link(far) };
        Record { readings, failures, seconds }
    }
}

impl From<Record> for StoredRecord {
    fn from(Record { readings, failures, seconds }: Record) -> StoredRecord {
        let link = |link: LinkReadings| StoredLink {
            latency: link.latency.into(),
            bandwidth: link.bandwidth.into(),
        };
        let Readings { cpu, near, far } = readings;
        let readings = StoredReadings { cpu: cpu.into(), near: link(near), far: link(far) };
        StoredRecord { readings, failures, seconds }
    }
}

fn key(node: &NodeSpec) -> String {
    format!("{} on {} {:?}", node.name, node.remote().unwrap_or("localhost"), node.cpus)
}

fn path() -> Option<PathBuf> {
    Some(camelot_runtime::private_folder("grid").ok()?.join("nodes.json"))
}
