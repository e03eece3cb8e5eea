//! Measures the links between running nodes.
//!
//! Each machine is measured against the launching one, and against the first of its site. That
//! is two probes a machine, where all pairs would be too many.

use std::collections::HashMap;
use std::time::Instant;

use camelot_runtime::{Cluster, Link, Result};

use super::inventory::Fleet;
use crate::policy::monitor::{LinkReadings, Node};

/// Brings `nodes` into line with the fleet. A new one is guessed to be as fast for each thread as
/// the others, or failing those to take `guessed_seconds` over a step on one.
pub fn enlist(fleet: &Fleet, nodes: &mut Vec<Node>, guessed_seconds: f64) {
    let (mut machines, mut sites) = (HashMap::from([("", 0)]), HashMap::new());
    let threads = |node: usize| {
        let entry = &fleet.entries[node];
        let stated = entry.spec.threads.or(Some(entry.spec.cpus.len()).filter(|&count| count > 0));
        entry.running.as_ref().map(|(_, member)| member.threads).or(stated)
    };
    let known = || {
        nodes
            .iter()
            .enumerate()
            .filter_map(|(index, node)| Some((node.speed, threads(index)? as f64)))
    };
    let per_thread = known()
        .map(|(speed, threads)| speed / threads)
        .reduce(f64::max)
        .unwrap_or(1.0 / guessed_seconds);
    let usual_threads = (0..fleet.entries.len()).filter_map(threads).max().unwrap_or(1);
    for (index, entry) in fleet.entries.iter().enumerate() {
        let count = machines.len();
        let machine = *machines.entry(fleet.machine(index)).or_insert(count);
        let count = sites.len();
        let site = *sites.entry(entry.spec.site.as_ref().ok_or(machine)).or_insert(count);
        if index == nodes.len() {
            nodes.push(Node {
                speed: per_thread * threads(index).unwrap_or(usual_threads) as f64,
                readings: entry.record.readings.clone(),
                ..Node::named(entry.spec.name.clone())
            });
        }
        let node = &mut nodes[index];
        let memory = entry.running.as_ref().map_or(f64::INFINITY, |(_, member)| member.memory);
        node.allowance = entry.spec.memory.map_or(f64::INFINITY, |gigabytes| gigabytes * 1e9);
        node.memory = if node.memory.is_finite() { node.memory } else { memory };
        (node.site, node.machine) = (site, machine);
        (node.is_polite, node.standing) = (entry.spec.polite, fleet.standing(index));
        if machine == 0 {
            (node.readings.near, node.readings.far) =
                (LinkReadings::of(Link::SHARED), LinkReadings::of(Link::SHARED));
        }
    }
}

/// The first running node of each other machine, with its rank.
pub fn outposts(fleet: &Fleet, nodes: &[Node]) -> Vec<(usize, usize)> {
    let mut outposts: Vec<_> =
        fleet.running().filter(|(node, _)| nodes[*node].machine != 0).collect();
    outposts.sort_by_key(|(node, _)| nodes[*node].machine);
    outposts.dedup_by_key(|(node, _)| nodes[*node].machine);
    outposts
}

/// Measures the links of these outposts, and hands each pair of results to `note` along with the
/// readings of every node on that machine. Once `seconds` are spent, a bandwidth that is known
/// from before is not measured again.
pub fn measure_links(
    fleet: &Fleet,
    nodes: &mut [Node],
    (cluster, outposts): (&mut Cluster, &[(usize, usize)]),
    seconds: f64,
    note: impl Fn(&mut LinkReadings, Link),
) -> Result<()> {
    let start = Instant::now();
    for (done, &(outpost, rank)) in outposts.iter().enumerate() {
        let Node { site, machine, readings, .. } = nodes[outpost].clone();
        let mut measure = |from: usize, known: &LinkReadings| -> Result<Link> {
            let latency = cluster.measure_latency([from, rank])?;
            let left = (seconds - start.elapsed().as_secs_f64()) / (outposts.len() - done) as f64;
            let bandwidth = match known.bandwidth.forecast() {
                Some(bandwidth) if left <= 0.0 => bandwidth,
                _ => cluster.measure_bandwidth([from, rank], latency, left)?,
            };
            Ok(Link { latency, bandwidth })
        };
        let far = measure(0, &readings.far)?;
        let mates = fleet
            .running()
            .filter(|(node, _)| nodes[*node].site == site && nodes[*node].machine != machine);
        let near = match mates.map(|(_, rank)| rank).min() {
            Some(mate) if mate > 0 => measure(mate, &readings.near)?,
            _ => far,
        };
        for node in nodes.iter_mut().filter(|node| node.machine == machine) {
            note(&mut node.readings.far, far);
            note(&mut node.readings.near, near);
        }
    }
    Ok(())
}
