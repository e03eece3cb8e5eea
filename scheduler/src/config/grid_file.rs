//! The grid file: the nodes that a run may use.

use std::collections::HashSet;
use std::path::Path;

use camelot_runtime::{Device, NodeConfig, Result};
use serde::Deserialize;
use toml::Spanned;

use super::toml_file::TomlFile;

const MOST_NODES: usize = 10_000;

/// A node that a run may use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSpec {
    pub name: String,
    /// The host as ssh takes it, or `None` for this machine.
    pub host: Option<String>,
    pub cpus: Vec<usize>,
    pub threads: Option<usize>,
    pub device: Device,
    pub site: Option<String>,
    /// The most gigabytes to take of the node's machine.
    pub memory: Option<f64>,
    /// Whether to leave the node alone while others use its processors.
    pub polite: bool,
}

/// The stored form of a grid file. Its field names are the file's keys, and must not change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GridFile {
    #[serde(default)]
    node: Vec<Spanned<NodeTable>>,
}

/// The stored form of a `[[node]]`. Its field names are the file's keys, and must not change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NodeTable {
    name: String,
    host: Option<String>,
    #[serde(default)]
    cpus: Vec<usize>,
    threads: Option<usize>,
    #[serde(default)]
    device: Device,
    site: Option<String>,
    memory: Option<f64>,
    #[serde(default)]
    polite: bool,
}

pub fn read(path: &Path) -> Result<Vec<NodeSpec>> {
    let file = TomlFile::read(path)?;
    let nodes = file.parse::<GridFile>()?.node;
    if !(1..=MOST_NODES).contains(&nodes.len()) {
        return Err(file.fault(0, &format!("a grid has from 1 to {MOST_NODES} `[[node]]` tables")));
    }
    let (mut names, mut specs) = (HashSet::new(), Vec::new());
    for table in nodes {
        let start = table.span().start;
        let NodeTable { name, host, cpus, threads, device, site, memory, polite } =
            table.into_inner();
        let spec = NodeSpec { name, host, cpus, threads, device, site, memory, polite };
        let fault = |problem| file.fault(start, &format!("node {:?} {problem}", spec.name));
        if let Some(problem) = spec.problem() {
            return Err(fault(problem));
        }
        if !names.insert(spec.name.clone()) {
            return Err(fault("has the name of another"));
        }
        specs.push(spec);
    }
    Ok(specs)
}

/// A host without its user: "k1" of "jane.doe@k1".
pub fn machine_of(host: &str) -> &str {
    host.rsplit('@').next().unwrap_or(host)
}

impl NodeSpec {
    /// Nodes on this machine that are named by their numbers.
    pub fn numbered(count: usize) -> Vec<NodeSpec> {
        (0..count)
            .map(|number| NodeSpec { name: number.to_string(), ..NodeSpec::default() })
            .collect()
    }

    /// A node like this on each of the devices, if there are any.
    pub(crate) fn on_each(self, devices: &[Device]) -> Vec<NodeSpec> {
        let name = |index: usize| {
            if devices.len() > 1 { format!("{}.{index}", self.name) } else { self.name.clone() }
        };
        let nodes = devices.iter().enumerate().map(|(index, &device)| NodeSpec {
            name: name(index),
            device,
            ..self.clone()
        });
        if devices.is_empty() { vec![self] } else { nodes.collect() }
    }

    fn problem(&self) -> Option<&'static str> {
        // A host becomes a word for ssh, and its machine one for mpirun, which takes no others.
        let is_plain = |host: &String| {
            let is_word = |word: &str, marks: &str| {
                word.starts_with(|first: char| first.is_ascii_alphanumeric())
                    && word.chars().all(|each| each.is_ascii_alphanumeric() || marks.contains(each))
            };
            is_word(host, ".-_@+") && is_word(machine_of(host), ".-_")
        };
        if self.name.trim().is_empty() || self.name.contains(char::is_control) {
            Some("needs a `name` of plain text")
        } else if !self.host.iter().all(is_plain) {
            Some(
                "needs a `host` like k1.example.org or me@10.0.0.2; a port or a key goes in ~/.ssh/config",
            )
        } else if self.threads == Some(0) {
            Some("needs at least one thread")
        } else if !self.memory.iter().all(|&memory| memory > 0.0) {
            Some("needs a `memory` above 0 gigabytes")
        } else {
            None
        }
    }

    /// The host to reach by ssh, unless it is this machine.
    pub fn remote(&self) -> Option<&str> {
        self.host
            .as_deref()
            .filter(|host| !["localhost", "127.0.0.1"].contains(&&*host.to_lowercase()))
    }

    /// The node's configuration for the runtime. `threads` applies if the node states none.
    pub fn config(&self, threads: Option<usize>) -> NodeConfig {
        NodeConfig {
            name: self.name.clone(),
            cpus: self.cpus.clone(),
            threads: self.threads.or(threads),
            device: self.device,
        }
    }

    /// Whether a node that was started as `other` can serve as this.
    pub fn runs_as(&self, other: &NodeSpec) -> bool {
        (self.config(None), &self.host) == (other.config(None), &other.host)
    }
}
