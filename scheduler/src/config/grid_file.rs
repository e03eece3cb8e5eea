//! The grid file: the nodes that a run may use.

use std::collections::HashSet;
use std::path::Path;

use camelot_runtime::{NodeConfig, Result};
use serde::Deserialize;
use toml::Spanned;

use super::toml_file::TomlFile;

const MOST_NODES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub name: String,
    /// As ssh takes it. Without it, this machine.
    pub host: Option<String>,
    #[serde(default)]
    pub cpus: Vec<usize>,
    pub threads: Option<usize>,
    pub site: Option<String>,
    /// The most gigabytes to take of its machine.
    pub memory: Option<f64>,
    /// Whether to leave it alone while others use its processors.
    #[serde(default)]
    pub polite: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GridFile {
    #[serde(default)]
    node: Vec<Spanned<NodeSpec>>,
}

pub fn read(path: &Path) -> Result<Vec<NodeSpec>> {
    let file = TomlFile::read(path)?;
    let nodes = file.parse::<GridFile>()?.node;
    if !(1..=MOST_NODES).contains(&nodes.len()) {
        return Err(file.fault(0, &format!("a grid has from 1 to {MOST_NODES} `[[node]]` tables")));
    }
    let mut names = HashSet::new();
    for node in &nodes {
        let twice = || (!names.insert(&node.get_ref().name)).then_some("has the name of another");
        if let Some(problem) = node.get_ref().problem().or_else(twice) {
            return Err(
                file.fault(node.span().start, &format!("node {:?} {problem}", node.get_ref().name))
            );
        }
    }
    Ok(nodes.into_iter().map(Spanned::into_inner).collect())
}

/// A host without its user: "k1" of "jane.doe@k1".
pub fn machine_of(host: &str) -> &str {
    host.rsplit('@').next().unwrap_or(host)
}

impl NodeSpec {
    /// On this machine, named by their numbers.
    pub fn numbered(count: usize) -> Vec<NodeSpec> {
        (0..count)
            .map(|number| NodeSpec { name: number.to_string(), ..NodeSpec::default() })
            .collect()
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
        Some(match () {
            _ if self.name.trim().is_empty() || self.name.contains(char::is_control) => {
                "needs a `name` of plain text"
            }
            _ if !self.host.iter().all(is_plain) => {
                "needs a `host` like k1.example.org or me@10.0.0.2; a port or a key goes in ~/.ssh/config"
            }
            _ if self.threads == Some(0) => "needs at least one thread",
            _ if !self.memory.iter().all(|&memory| memory > 0.0) => {
                "needs a `memory` above 0 gigabytes"
            }
            _ => return None,
        })
    }

    /// The host to reach by ssh, unless it is this machine.
    pub fn remote(&self) -> Option<&str> {
        self.host
            .as_deref()
            .filter(|host| !["localhost", "127.0.0.1"].contains(&&*host.to_lowercase()))
    }

    /// `threads` is for a node that does not say.
    pub fn config(&self, threads: Option<usize>) -> NodeConfig {
        NodeConfig {
            name: self.name.clone(),
            cpus: self.cpus.clone(),
            threads: self.threads.or(threads),
        }
    }

    /// Whether a node that was started as `other` can serve as this.
    pub fn runs_as(&self, other: &NodeSpec) -> bool {
        (self.config(None), &self.host) == (other.config(None), &other.host)
    }
}
