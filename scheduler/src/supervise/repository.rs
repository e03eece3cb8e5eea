//! What probes and runs have found about each node, kept in the user's cache between runs.
//!
//! Only speed depends on it, so a file that cannot be read or written is passed over.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::grid_file::NodeSpec;
use crate::policy::monitor::Readings;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub readings: Readings,
    pub failures: u32,
    /// For which it has been watched.
    pub seconds: f64,
}

#[derive(Default)]
pub struct Repository(BTreeMap<String, Record>);

impl Repository {
    pub fn open() -> Repository {
        let bytes = path().and_then(|path| std::fs::read(path).ok());
        Repository(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub fn recall(&self, node: &NodeSpec) -> Record {
        self.0.get(&key(node)).cloned().unwrap_or_default()
    }

    /// Other runs may have written since this one began, so the file is read again.
    pub fn keep<'a>(records: impl Iterator<Item = (&'a NodeSpec, Record)>) {
        let Repository(mut all) = Repository::open();
        all.extend(records.map(|(node, record)| (key(node), record)));
        let write = |path: PathBuf| {
            camelot_rasters::write_file(&path, |file| Ok(serde_json::to_writer(file, &all)?))
        };
        let _ = path().map(write);
    }
}

fn key(node: &NodeSpec) -> String {
    format!("{} on {} {:?}", node.name, node.remote().unwrap_or("localhost"), node.cpus)
}

fn path() -> Option<PathBuf> {
    Some(camelot_runtime::private_folder("grid").ok()?.join("nodes.json"))
}
