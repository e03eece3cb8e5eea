//! `camelot plan`.

use std::fmt::Write;
use std::path::PathBuf;

use camelot_run::words::{count, duration, table};
use camelot_run::{Error, Flags, Project, Result, Settings};
use camelot_runtime::show_bytes;
use camelot_scheduler::{IdleNode, Manager, OwnJob, SLABS, Workload, scale_for};

use crate::chart::{self, Line, Panel, Style};
use crate::messages::{context, print, wrote};

/// The isoefficiency curve goes on to at least so many nodes, with copies of the last.
const LEAST_NODES: usize = 256;
const BAR: f64 = 30.0;

/// Show the nodes that a run would take, their shares, and the time to expect
#[derive(clap::Args)]
#[command(after_help = "It takes the flags of `run`, loads the inputs and times the first steps. \
    It writes no file but the chart.\n\n\
    Example:\n  camelot plan flow.toml --grid lab.toml --efficiency 0.8 --chart curve.png")]
pub struct Arguments {
    /// A CARPET model, or a .toml run file whose settings the flags override
    #[arg(value_name = "MODEL")]
    file: PathBuf,
    /// Draw the isoefficiency curve in this .png or .svg file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
}

pub fn plan(arguments: Arguments, job: Option<OwnJob>) -> Result {
    let context = context(false, job);
    let mut project = Project::open(&arguments.file, arguments.flags.settings, &context)?;
    project.settings = Settings { out: None, ..project.settings.without_outputs(&project.model) };
    let mut run = project.launch(context)?;
    run.mute();
    run.predict()?;
    let (model, size, scheduler) = (run.model().clone(), run.size(), run.scheduler());
    let idle = scheduler.idle_nodes(run.step());
    let described = scheduler.inspect(|manager| (choice(manager, &idle), curve(manager)));
    let (Some((choice, curve)), Some(predicted)) = (described, scheduler.event_log().predicted)
    else {
        return print("there are no steps to take\n");
    };
    let mut text = format!("{} cells, {choice}\npredicted: ", model.show_size(size));
    if let (Some(seconds), Some(forecast)) = (predicted.stepping, scheduler.time_left()) {
        let [low, high] = [forecast.low, forecast.high].map(|left| forecast.seconds + left);
        let [low, high] = [low.min(seconds), high.max(seconds)].map(duration);
        let _ = write!(text, "{} of stepping ({low} to {high}), ", duration(seconds));
    }
    let _ = writeln!(
        text,
        "{} a step, efficiency {:.2}",
        duration(predicted.step_seconds),
        predicted.efficiency
    );
    let efficiency = scheduler.rules().efficiency();
    let _ = writeln!(text, "\nthe least grid of this shape for efficiency {efficiency}:");
    let largest = curve.iter().filter_map(|point| point.scale).fold(0.0, f64::max);
    let mut rows = vec![["nodes", "size", "with slabs", ""].map(String::from).to_vec()];
    for Point { nodes, is_imagined, scale, with_slabs } in &curve {
        let scaled = |scale: f64| {
            model.show_size(size.map(|extent| (extent as f64 * scale).ceil() as usize))
        };
        let bar = scale
            .map(|scale| "#".repeat((BAR * scale / largest).ceil() as usize))
            .unwrap_or_default();
        let label = format!("{nodes}{}", if *is_imagined { "*" } else { "" });
        rows.push(vec![
            label,
            scale.map_or("none".into(), scaled),
            with_slabs.map_or("none".into(), scaled),
            format!("{bar:0$}", BAR as usize),
        ]);
    }
    text += &table(&rows);
    if curve.iter().any(|point| point.is_imagined) {
        text += "  * with more machines like the slowest\n";
    }
    print(&text)?;
    if let Some(path) = &arguments.chart {
        let rows = size[model.dimension - 1] as f64;
        let points = |is_imagined: bool| {
            let those = curve.iter().filter(move |point| is_imagined || !point.is_imagined);
            those.filter_map(move |point| Some((point.nodes as f64, point.scale? * rows)))
        };
        let ends =
            [2, curve.last().map_or(2, |point| point.nodes)].map(|nodes| (nodes as f64, rows));
        let with_slabs =
            curve.iter().filter_map(|it| Some((it.nodes as f64, it.with_slabs? * rows)));
        let lines = vec![
            Line::new("needed", 0, Style::Solid, points(true)),
            Line::new("needed with slabs", 1, Style::Solid, with_slabs),
            Line::new("on these nodes", 3, Style::Dots, points(false)),
            Line::new("this grid", 2, Style::Dashed, ends.into_iter()),
        ];
        let title = format!("rows that a grid of this shape needs for efficiency {efficiency}");
        chart::save(path, &[Panel { title, across: "nodes".into(), lines, holds: vec![0.0] }])?;
        wrote(path)?;
    }
    run.deadline_warning().map_or(Ok(()), |complaint| Err(Error::Fault(complaint)))
}

fn choice(manager: &Manager, idle: &[IdleNode]) -> String {
    let (nodes, plan, demand) =
        (&manager.monitor.nodes, &manager.plan, &manager.monitor.work.demand);
    let mut text = format!("on {} of {}", plan.blocks.len(), count(nodes.len(), "node"));
    if plan.blocks.len() > 1 {
        let _ = write!(text, ", which exchange halos every {}", count(plan.depth, "step"));
    }
    let shown = plan.described_axes(demand);
    let mut rows = vec![
        [
            "node",
            if shown.len() == 1 { "rows" } else { "block" },
            "share",
            "CPU",
            "million updates/s",
            "memory",
            "latency",
        ]
        .map(String::from)
        .to_vec(),
    ];
    for block in &plan.blocks {
        let node = &nodes[block.node];
        let resource = node.resource();
        let ranges =
            block.cells[shown.clone()].iter().map(|it| format!("{}-{}", it.start + 1, it.end));
        rows.push(vec![
            node.name.clone(),
            ranges.collect::<Vec<_>>().join(", "),
            format!("{:.0}%", 100.0 * block.volume() / demand.cells()),
            format!("{:.0}%", 100.0 * node.cpu()),
            format!("{:.0}", resource.rate * demand.cells() / 1e6),
            show_bytes(block.volume() * demand.memory_bytes),
            if node.machine == 0 { "local".into() } else { duration(resource.far.latency) },
        ]);
    }
    let others = idle.iter().map(|node| format!("left out `{}`: {}\n", node.name, node.reason));
    format!("{text}\n{}{}", table(&rows), others.collect::<String>())
}

struct Point {
    nodes: usize,
    /// Whether the grid file has fewer.
    is_imagined: bool,
    /// Of each axis: with the best cut, and with slabs.
    scale: Option<f64>,
    with_slabs: Option<f64>,
}

/// The chosen nodes come first, and then the others from the fastest down.
fn curve(manager: &Manager) -> Vec<Point> {
    let (mut nodes, chosen) = (manager.monitor.resources(), manager.plan.nodes());
    let mut order: Vec<_> =
        (0..nodes.len()).filter(|&node| manager.why_ineligible(node).is_none()).collect();
    order.sort_by(|a, b| {
        chosen.contains(b).cmp(&chosen.contains(a)).then(nodes[*b].rate.total_cmp(&nodes[*a].rate))
    });
    let real = order.len();
    let Some(slowest) =
        order.iter().map(|&node| nodes[node].clone()).min_by(|a, b| a.rate.total_cmp(&b.rate))
    else {
        return Vec::new();
    };
    while order.len() < LEAST_NODES {
        order.push(nodes.len());
        nodes.push(camelot_scheduler::Resource { machine: nodes.len() + 1, ..slowest.clone() });
    }
    let counts = std::iter::successors(Some(2), |count: &usize| Some(2 * count));
    let mut counts: Vec<_> =
        counts.take_while(|&count| count < order.len()).chain([real.max(2), order.len()]).collect();
    counts.sort_unstable();
    counts.dedup();
    let (work, efficiency) = (&manager.monitor.work, manager.rules.efficiency());
    let in_slabs = Workload { cut: Some(SLABS), ..work.clone() };
    let points = counts.into_iter().map(|count| {
        let [scale, with_slabs] =
            [work, &in_slabs].map(|work| scale_for(work, &nodes, &order[..count], efficiency));
        Point { nodes: count, is_imagined: count > real, scale, with_slabs }
    });
    points.collect()
}
