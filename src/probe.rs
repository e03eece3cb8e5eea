//! `camelot probe`.

use std::path::PathBuf;

use camelot_run::words::{count, duration, table};
use camelot_run::{Error, Result, word};
use camelot_runtime::show_bytes;
use camelot_scheduler::{Availability, Forecaster, Nodes, ProbeResult, Request, Transport};

use crate::messages::print;

/// Measure the nodes and links of a grid, and show the forecasts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  camelot probe --grid lab.toml")]
pub struct Arguments {
    /// The nodes to measure
    #[arg(long, value_name = "GRID.toml")]
    grid: PathBuf,
    /// threads or mpi [default: mpi if a node names a host]
    #[arg(long, value_parser = word::<Transport>)]
    transport: Option<Transport>,
    /// Also send each node one message of this many megabytes, and check it
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u16).range(1..=8000))]
    message: Option<u16>,
}

pub fn probe(arguments: Arguments) -> Result {
    let request = Request {
        nodes: Nodes::Grid(arguments.grid),
        transport: arguments.transport,
        ..Request::default()
    };
    let results =
        camelot_scheduler::probe(request, arguments.message.map(|mb| usize::from(mb) * 1_000_000))?;
    let percent = |part: f64| format!("{:.0}%", 100.0 * part);
    let rate = |bytes: f64| format!("{}/s", show_bytes(bytes));
    let mut nodes = vec![
        ["node", "machine", "threads", "vectors", "memory", "failures", "device"]
            .map(String::from)
            .to_vec(),
    ];
    let mut series = vec![["", "measured", "forecast", "by"].map(String::from).to_vec()];
    let (mut messages, mut excuses) = (String::new(), Vec::new());
    for ProbeResult { node, member, failures, message_rate, .. } in &results {
        let (name, readings) = (&node.name, &node.readings);
        if let Availability::Barred(why) = &node.availability {
            excuses.push(format!("\n  node `{name}`: {why}"));
        }
        let Some(member) = member else { continue };
        nodes.push(vec![
            name.clone(),
            member.machine.clone(),
            member.threads.to_string(),
            member.processor.vectors.to_string(),
            show_bytes(node.resource().memory),
            failures.to_string(),
            member.show_device(),
        ]);
        let mut add = |what: &str, values: &Forecaster, show: &dyn Fn(f64) -> String| {
            let [latest, forecast] =
                [values.latest(), values.forecast()].map(|it| it.map(show).unwrap_or_default());
            series.push(vec![
                format!("{name}: {what}"),
                latest,
                forecast,
                values.predictor().to_string(),
            ]);
        };
        add("available CPU", &readings.cpu, &percent);
        if node.machine != 0 {
            add("latency from here", &readings.far.latency, &duration);
            add("bandwidth from here", &readings.far.bandwidth, &rate);
        }
        if readings.near.latency.latest() != readings.far.latency.latest() {
            add("latency in its site", &readings.near.latency, &duration);
            add("bandwidth in its site", &readings.near.bandwidth, &rate);
        }
        messages.extend(
            message_rate
                .map(|bytes| format!("the message reached {name} whole, at {}\n", rate(bytes))),
        );
    }
    print(&format!("{}\n{}{messages}", table(&nodes), table(&series)))?;
    match excuses.len() {
        0 => Ok(()),
        unfit => Err(Error::Fault(format!(
            "{} cannot be used:{}",
            count(unfit, "node"),
            excuses.concat()
        ))),
    }
}
