//! Measures the links between running nodes.
//!
//! Each machine is measured against the launching one, and against the first of its site. That
//! is two probes a machine, where all pairs would be too many.

use std::time::Instant;

use camelot_runtime::{Cluster, Link, Result};

use super::inventory::{Inventory, NodeRank};
use crate::policy::monitor::{LinkReadings, Node};

/// The first running node of each other machine, to which that machine's links are measured.
pub fn link_ends(inventory: &Inventory, nodes: &[Node]) -> Vec<NodeRank> {
    let mut link_ends: Vec<_> =
        inventory.running().filter(|it| nodes[it.node].machine != 0).collect();
    link_ends.sort_by_key(|it| nodes[it.node].machine);
    link_ends.dedup_by_key(|it| nodes[it.node].machine);
    link_ends
}

/// Measures the links to these nodes, and has `note` enter each result in the readings of every
/// node on the same machine. Once `seconds` are spent, a known bandwidth is not measured again.
pub fn measure_links(
    inventory: &Inventory,
    nodes: &mut [Node],
    cluster: &mut Cluster,
    link_ends: &[NodeRank],
    seconds: f64,
    note: impl Fn(&mut LinkReadings, Link),
) -> Result<()> {
    let start = Instant::now();
    for (done, &NodeRank { node, rank }) in link_ends.iter().enumerate() {
        let Node { site, machine, readings, .. } = nodes[node].clone();
        let mut measure = |from: usize, known: &LinkReadings| -> Result<Link> {
            let latency = cluster.measure_latency([from, rank])?;
            let left = (seconds - start.elapsed().as_secs_f64()) / (link_ends.len() - done) as f64;
            let bandwidth = match known.bandwidth.forecast() {
                Some(bandwidth) if left <= 0.0 => bandwidth,
                _ => cluster.measure_bandwidth([from, rank], latency, left)?,
            };
            Ok(Link { latency, bandwidth })
        };
        let far = measure(0, &readings.far)?;
        let peers = inventory
            .running()
            .filter(|it| nodes[it.node].site == site && nodes[it.node].machine != machine);
        let near = match peers.map(|it| it.rank).min() {
            Some(peer) if peer > 0 => measure(peer, &readings.near)?,
            _ => far,
        };
        for node in nodes.iter_mut().filter(|node| node.machine == machine) {
            note(&mut node.readings.far, far);
            note(&mut node.readings.near, near);
        }
    }
    Ok(())
}
