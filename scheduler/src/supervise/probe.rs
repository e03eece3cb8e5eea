//! Measures a grid for its own sake, with no model.

use camelot_runtime::{NodeInfo, Result};

use super::inventory::Inventory;
use super::links::{link_ends, measure_links};
use super::nodes::sync_nodes;
use super::request::Request;
use crate::config::grid_file::NodeSpec;
use crate::policy::monitor::{LinkReadings, Node};

/// The seconds for measuring each machine's links.
const LINK_SECONDS: f64 = 1.0;

/// What a probe found out about one node.
pub struct ProbeResult {
    /// The node, whose readings end with those just taken unless it is barred.
    pub node: Node,
    pub spec: NodeSpec,
    pub member: Option<NodeInfo>,
    pub failures: u32,
    /// The bytes a second at which the message that was asked for reached the node.
    pub message_rate: Option<f64>,
}

/// Measures every node and link. With `message`, the first rank also sends so many bytes to
/// each other rank at once.
pub fn probe(mut request: Request, message: Option<usize>) -> Result<Vec<ProbeResult>> {
    let (mut inventory, mut nodes) = (Inventory::new(&mut request)?, Vec::new());
    inventory.stage_all()?;
    let mut cluster = inventory.start()?;
    sync_nodes(&inventory, &mut nodes, 1.0);
    let link_ends = link_ends(&inventory, &nodes);
    measure_links(
        &inventory,
        &mut nodes,
        &mut cluster,
        &link_ends,
        LINK_SECONDS * link_ends.len() as f64,
        LinkReadings::add,
    )?;
    let (running, ranks): (Vec<_>, Vec<_>) =
        inventory.running().map(|it| (it.node, it.rank)).unzip();
    running
        .into_iter()
        .zip(cluster.sense(ranks)?)
        .for_each(|(node, sample)| nodes[node].observe_load(sample, 0.0));
    inventory.save_records(|node| Some(nodes[node].readings.clone()));
    let results = nodes.into_iter().zip(&inventory.entries).map(|(node, entry)| {
        let rank = entry.running.as_ref().map(|running| running.rank).filter(|&rank| rank > 0);
        let rate = |(bytes, rank)| {
            cluster.time_transfer([0, rank], bytes, 0.0).map(|seconds| bytes as f64 / seconds)
        };
        let message_rate = message.zip(rank).map(rate).transpose()?;
        let member = entry.running.as_ref().map(|running| running.info.clone());
        Ok(ProbeResult {
            node,
            spec: entry.spec.clone(),
            member,
            failures: entry.record.failures,
            message_rate,
        })
    });
    results.collect()
}
