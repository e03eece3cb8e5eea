//! `camelot plot`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use camelot_run::{Error, Result};
use camelot_scheduler::{Check, Event, Kind, NodeCheck};
use serde::Deserialize;

use crate::chart::{self, Line, Panel, Points, Style};

/// Draw a run's records, and the efficiency, shares and forecasts of its nodes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  camelot run model.toml --report run.json && camelot plot run.json"
)]
pub struct Arguments {
    /// What `run --report` wrote
    report: PathBuf,
    /// A .png or .svg file, or a folder for one [default: the report's name with .png]
    #[arg(long, short)]
    out: Option<PathBuf>,
    /// Draw only these recorded series
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
}

#[derive(Deserialize)]
struct Report {
    /// JSON has `null` for a value that is not finite.
    records: BTreeMap<String, Points>,
    #[serde(default)]
    checks: Vec<Check>,
    #[serde(default)]
    events: Vec<Event>,
    #[serde(default)]
    rules: BTreeMap<String, Option<f64>>,
    clock: Option<Clock>,
}

#[derive(Deserialize)]
struct Clock {
    name: String,
    unit: Option<String>,
    start: Option<String>,
    /// The series that has the time of each step that recorded anything.
    record: Option<String>,
}

const MOST_PANELS: usize = 48;
const MOST_NODES: usize = 8;

pub fn plot(arguments: &Arguments) -> Result {
    let fault = |cause: String| Error::Fault(format!("{}: {cause}", arguments.report.display()));
    let bytes = std::fs::read(&arguments.report).map_err(|error| fault(error.to_string()))?;
    let report: Report = serde_json::from_slice(&bytes)
        .map_err(|error| fault(format!("not a report of a run: {error}")))?;
    if let Some(name) = arguments.only.iter().find(|name| !report.records.contains_key(*name)) {
        let known: Vec<_> = report.records.keys().map(String::as_str).collect();
        return Err(fault(format!("no series `{name}`; it has {}", known.join(", "))));
    }
    let time_series = report.clock.as_ref().and_then(|clock| clock.record.as_ref());
    let times = time_series.and_then(|name| report.records.get(name));
    let across = match report.clock.as_ref().filter(|_| times.is_some()) {
        Some(Clock { unit: Some(unit), start: Some(start), .. }) => format!("{unit} since {start}"),
        Some(Clock { unit, name, .. }) => unit.as_ref().unwrap_or(name).clone(),
        None => "step".into(),
    };
    let is_drawn = |name: &String| match arguments.only.is_empty() {
        true => Some(name) != time_series,
        false => arguments.only.contains(name),
    };
    let records = report.records.iter().filter(|(name, _)| is_drawn(name));
    let mut panels: Vec<_> = records
        .map(|(name, points)| {
            let points = times.map_or_else(|| points.clone(), |times| timed(points, times));
            let line = Line { name: String::new(), points, ink: 0, style: Style::Solid };
            Panel { title: name.clone(), across: across.clone(), lines: vec![line], holds: vec![] }
        })
        .collect();
    if panels.len() > MOST_PANELS {
        return Err(fault(format!("choose up to {MOST_PANELS} series with `--only`")));
    }
    if arguments.only.is_empty() && !report.checks.is_empty() {
        panels.extend(scheduling(&report));
    }
    if panels.is_empty() {
        let cause = "the run recorded nothing; steering can, with `record(\"name\", value)`";
        return Err(fault(cause.into()));
    }
    let beside = arguments.report.with_extension("png");
    let path = match arguments.out.clone() {
        Some(folder) if folder.is_dir() => folder.join(beside.file_name().unwrap_or_default()),
        chosen => chosen.unwrap_or(beside),
    };
    chart::save(&path, &panels)?;
    crate::messages::wrote(&path)
}

/// The points with the time of each step in its place.
fn timed(points: &Points, times: &Points) -> Points {
    let timed = points.iter().filter_map(|&(step, value)| {
        Some((times[times.partition_point(|time| time.0 <= step).checked_sub(1)?].1?, value))
    });
    timed.collect()
}

fn scheduling(Report { checks, events, rules, .. }: &Report) -> Vec<Panel> {
    let panel = |title: &str, lines| Panel {
        title: title.into(),
        across: "seconds".into(),
        lines,
        holds: vec![0.0, 1.0],
    };
    let ends = [&checks[0], &checks[checks.len() - 1]].map(|check| check.seconds);
    let measured = checks.iter().map(|check| (check.seconds, check.efficiency));
    let mut efficiency = vec![Line::new("measured", 0, Style::Solid, measured)];
    for (key, name, ink) in [("efficiency", "target", 2), ("minimum_efficiency", "minimum", 3)] {
        let level = rules.get(key).copied().flatten();
        efficiency.extend(level.map(|level| {
            Line::new(name, ink, Style::Dashed, ends.into_iter().map(|end| (end, level)))
        }));
    }
    for (name, ink, kinds) in [
        ("rows moved", 1, &[Kind::Rebalance, Kind::Grow, Kind::Shrink][..]),
        ("failure", 4, &[Kind::Failure]),
    ] {
        let times = events
            .iter()
            .filter(|event| kinds.contains(&event.kind))
            .map(|event| (event.seconds, 0.0));
        efficiency.extend(
            Some(Line::new(name, ink, Style::Dots, times)).filter(|line| !line.points.is_empty()),
        );
    }
    let (mut shares, mut cpus) = (Vec::new(), Vec::new());
    let nodes = &checks[checks.len() - 1].nodes;
    for (index, node) in nodes.iter().enumerate().take(MOST_NODES) {
        let line = |name: &str, style, value: &dyn Fn(&Check, &NodeCheck) -> f64| {
            let points = checks
                .iter()
                .filter_map(|check| Some((check.seconds, value(check, check.nodes.get(index)?))));
            Line::new(name, index, style, points)
        };
        let rows = |check: &Check| check.nodes.iter().map(|node| node.rows as f64).sum::<f64>();
        shares.push(line(&node.name, Style::Solid, &|check, node| node.rows as f64 / rows(check)));
        cpus.push(line("", Style::Dots, &|_, node| node.cpu));
        cpus.push(line(&node.name, Style::Solid, &|_, node| node.forecast));
    }
    let some = if nodes.len() > MOST_NODES {
        format!(", first {MOST_NODES} nodes")
    } else {
        String::new()
    };
    let panels = [
        panel("efficiency", efficiency),
        panel(&format!("share of the rows{some}"), shares),
        panel(&format!("available CPU: forecast (line) and measured (dots){some}"), cpus),
    ];
    panels.into_iter().filter(|panel| !panel.lines.is_empty()).collect()
}
