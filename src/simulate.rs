//! `camelot simulate`.

use std::path::PathBuf;
use std::time::Instant;

use camelot_run::words::{count, duration, table};
use camelot_run::{Error, Result, add_scheduling};
use camelot_scheduler::{Goal, Kind, Node, Planner, SimulatedGrid};
use serde_json::json;

use crate::messages::print;

/// Replay changes of load, links and failures through the scheduler, with no real nodes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  camelot simulate bench/campus.toml --report campus.json && camelot plot campus.json"
)]
pub struct Arguments {
    /// The sites, the work, and what happens
    #[arg(value_name = "SCENARIO.toml")]
    file: PathBuf,
    /// Write the checks and the events as JSON, for `plot`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn simulate(arguments: &Arguments) -> Result {
    let grid = SimulatedGrid::read(&arguments.file)?;
    let fault = |cause: &str| Error::Fault(format!("{}: {cause}", arguments.file.display()));
    if arguments.report.as_ref().is_some_and(|report| {
        camelot_runtime::files::real_path(report)
            == camelot_runtime::files::real_path(&arguments.file)
    }) {
        return Err(fault("it is the input, and would be lost"));
    }
    arguments.report.iter().try_for_each(|path| camelot_rasters::check_file(path))?;
    let (start, nodes) =
        (Instant::now(), grid.nodes.iter().map(Node::resource).collect::<Vec<_>>());
    let all: Vec<_> = (0..nodes.len()).collect();
    let first = Planner { work: &grid.work, nodes: &nodes }
        .choose(&all, Goal::Efficiency(grid.rules.efficiency()));
    let planning = start.elapsed().as_secs_f64();
    let too_small = || fault("the nodes that are up cannot hold the grid");
    let chosen = first.ok_or_else(too_small)?.blocks.len();
    let ideal = grid.oracle_seconds().ok_or_else(too_small)?;
    let (managed, event_log) = grid.run(true).ok_or_else(too_small)?;
    let equal = grid.run(false).ok_or_else(too_small)?.0;
    let times = [("knowing the future", ideal), ("the manager", managed), ("equal shares", equal)];
    let rows = times.map(|(name, seconds)| {
        vec![name.into(), duration(seconds), format!("{:.3}", seconds / ideal)]
    });
    let events = [Kind::Rebalance, Kind::Grow, Kind::Shrink, Kind::Failure].map(|kind| {
        count(event_log.events.iter().filter(|event| event.kind == kind).count(), &kind.to_string())
    });
    let changes = grid.changes.iter().filter(|change| change.seconds < managed).count();
    print(&format!(
        "the first plan takes {chosen} of {}, and took {} to find\n{} while the manager ran: {}\n{}",
        count(nodes.len(), "node"),
        duration(planning),
        count(changes, "change"),
        events.join(", "),
        table(&rows),
    ))?;
    if let Some(deadline) = grid.rules.deadline() {
        let outcome = if managed <= deadline { "meets" } else { "misses" };
        print(&format!("the manager {outcome} the deadline of {}\n", duration(deadline)))?;
    }
    let Some(path) = &arguments.report else { return Ok(()) };
    let seconds =
        json!({ "planning": planning, "stepping": managed, "foresight": ideal, "equal": equal });
    let mut report = json!({ "steps": grid.steps, "seconds": seconds, "records": {} });
    add_scheduling(&mut report, &event_log, grid.rules);
    Ok(camelot_rasters::write_file(path, |file| Ok(serde_json::to_writer_pretty(file, &report)?))?)
}
