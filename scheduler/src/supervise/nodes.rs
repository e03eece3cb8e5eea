//! Turns the inventory into the nodes that the policy reasons about.

use std::collections::HashMap;

use camelot_runtime::{GPU_COPIES, Link};

use super::inventory::{Inventory, Running};
use crate::policy::monitor::{LinkReadings, Node};

/// Until it has been timed, a GPU counts as a thread for so many of its instructions a second.
const GPU_INSTRUCTIONS_FOR_A_THREAD: f64 = 100e9;

/// Brings `nodes` into line with the inventory. A new node is guessed to be as fast for each
/// thread as the others. If there are none, one thread is taken to need `guessed_seconds` a step.
pub fn sync_nodes(inventory: &Inventory, nodes: &mut Vec<Node>, guessed_seconds: f64) {
    let (mut machines, mut sites) = (HashMap::from([("", 0)]), HashMap::new());
    let threads = |node: usize| {
        let entry = &inventory.entries[node];
        let stated = entry.spec.threads.or(Some(entry.spec.cpus.len()).filter(|&count| count > 0));
        let running = entry.running.as_ref().map(|Running { info, .. }| match info.gpu() {
            Some(gpu) => gpu.instructions_per_second() / GPU_INSTRUCTIONS_FOR_A_THREAD,
            None => info.threads as f64,
        });
        running.or(stated.map(|threads| threads as f64))
    };
    let known =
        || nodes.iter().enumerate().filter_map(|(index, node)| Some((node.speed, threads(index)?)));
    let per_thread = known()
        .map(|(speed, threads)| speed / threads)
        .reduce(f64::max)
        .unwrap_or(1.0 / guessed_seconds);
    let usual_threads =
        (0..inventory.entries.len()).filter_map(threads).reduce(f64::max).unwrap_or(1.0);
    for (index, entry) in inventory.entries.iter().enumerate() {
        let count = machines.len();
        let machine = *machines.entry(inventory.machine(index)).or_insert(count);
        let count = sites.len();
        let site = *sites.entry(entry.spec.site.as_ref().ok_or(machine)).or_insert(count);
        if index == nodes.len() {
            nodes.push(Node {
                speed: per_thread * threads(index).unwrap_or(usual_threads),
                readings: entry.record.readings.clone(),
                ..Node::named(entry.spec.name.clone())
            });
        }
        let node = &mut nodes[index];
        let memory = entry.running.as_ref().map_or(f64::INFINITY, |running| running.info.memory);
        node.allowance = entry.spec.memory.map_or(f64::INFINITY, |gigabytes| gigabytes * 1e9);
        if let Some(gpu) = entry.running.as_ref().and_then(|running| running.info.gpu()) {
            let place =
                |node: usize| (inventory.machine(node), inventory.entries[node].spec.device);
            let sharers =
                inventory.running().filter(|other| place(other.node) == place(index)).count();
            node.device_memory = gpu.memory as f64 / GPU_COPIES / sharers as f64;
        }
        node.memory = if node.memory.is_finite() { node.memory } else { memory };
        (node.site, node.machine) = (site, machine);
        (node.is_polite, node.availability) = (entry.spec.polite, inventory.availability(index));
        if machine == 0 {
            (node.readings.near, node.readings.far) =
                (LinkReadings::of(Link::SHARED), LinkReadings::of(Link::SHARED));
        }
    }
}
