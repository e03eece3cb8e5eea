//! Measures a grid for its own sake, with no model.

use camelot_runtime::{NodeInfo, Result};

use super::inventory::Fleet;
use super::request::Request;
use super::survey::{enlist, measure_links, outposts};
use crate::config::grid_file::NodeSpec;
use crate::policy::monitor::{LinkReadings, Node};

/// For each machine.
const LINK_SECONDS: f64 = 1.0;

pub struct Finding {
    /// Its readings end with those just taken, unless it is barred.
    pub node: Node,
    pub spec: NodeSpec,
    pub member: Option<NodeInfo>,
    pub failures: u32,
    /// The bytes a second at which the message that was asked for reached it.
    pub message_rate: Option<f64>,
}

/// With `message`, the first rank also sends every other one so many bytes at once.
pub fn probe(mut request: Request, message: Option<usize>) -> Result<Vec<Finding>> {
    let (mut fleet, mut nodes) = (Fleet::new(&mut request)?, Vec::new());
    fleet.examine_all()?;
    let mut cluster = fleet.start()?;
    enlist(&fleet, &mut nodes, 1.0);
    let outposts = outposts(&fleet, &nodes);
    measure_links(
        &fleet,
        &mut nodes,
        (&mut cluster, &outposts),
        LINK_SECONDS * outposts.len() as f64,
        LinkReadings::add,
    )?;
    let (running, ranks): (Vec<_>, Vec<_>) = fleet.running().unzip();
    running
        .into_iter()
        .zip(cluster.sense(ranks)?)
        .for_each(|(node, vitals)| nodes[node].sense(vitals, 0.0));
    fleet.remember(|node| Some(nodes[node].readings.clone()));
    let findings = nodes.into_iter().zip(&fleet.entries).map(|(node, entry)| {
        let rank = entry.running.as_ref().map(|running| running.0).filter(|&rank| rank > 0);
        let rate = |(bytes, rank)| {
            cluster.time_transfer([0, rank], bytes, 0.0).map(|seconds| bytes as f64 / seconds)
        };
        let message_rate = message.zip(rank).map(rate).transpose()?;
        let member = entry.running.clone().map(|(_, member)| member);
        Ok(Finding {
            node,
            spec: entry.spec.clone(),
            member,
            failures: entry.record.failures,
            message_rate,
        })
    });
    findings.collect()
}
