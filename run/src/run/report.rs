//! What a run says of itself: the summary and the report.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::path::PathBuf;
use std::thread::JoinHandle;

use camelot_rasters::table::show_date;
use camelot_runtime::files::{Calendar, Layer, frame_name};
use camelot_runtime::{NodeTiming, Record, Simulation, Statistics, is_slab};
use camelot_scheduler::{EventLog, IdleNode, Rules, Transport};
use carpet_lang::ir::{Model, is_internal};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::Run;
use crate::error::Result;
use crate::words::{self, count, number, table};

/// The most inputs that are held open for their digests.
const MOST_OPEN: usize = 200;
/// The most nodes that a list in the summary names.
const MOST_NAMED: usize = 12;

pub type Digests = JoinHandle<Map<String, Value>>;

impl Run {
    /// Its speed, each substate's statistics and the files written, for people.
    pub fn summary(&mut self) -> Result<String> {
        let (rate, stamp, series_notes) = (self.rate(), self.time_stamp(), self.series_notes());
        let is_at_end_time = self.is_at_end_time();
        let idle = self.scheduler.idle_nodes(self.step());
        let Run { simulation, config, input_notes, .. } = self;
        let (model, steps) = (simulation.model().clone(), simulation.step() as usize);
        let mut text = format!(
            "{} of {} cells",
            count(steps, "step"),
            model.show_size(simulation.world().size)
        );
        if simulation.step() > simulation.timing().first_step {
            if let first @ 1.. = simulation.timing().first_step {
                let _ = write!(text, ", those from step {first}");
            }
            let _ = write!(text, " in {:.3} s, {rate}", simulation.timing().stepping);
        }
        text += match (simulation.is_aborted(), model.calls_abort()) {
            (true, _) => "; ended by cpt_abort\n",
            (false, true) if !is_at_end_time => "; ended by the number of steps\n",
            _ => "\n",
        };
        if stamp.calendar.clock.unit.is_some() || is_at_end_time {
            let elapsed = Calendar { start: None, ..stamp.calendar.clone() }.show(stamp.time);
            let dates = stamp
                .calendar
                .start
                .map(|start| format!(", from {} to {}", show_date(start), stamp.caption()));
            let _ = writeln!(text, "time: {elapsed}{}", dates.unwrap_or_default());
        }
        if let nodes @ [_, _, ..] = &simulation.timing().nodes[..] {
            let size = &simulation.world().size[..model.dimension];
            let are_slabs = nodes.iter().all(|node| node.rows == 0 || is_slab(&node.block, size));
            let shares =
                nodes.iter().take(MOST_NAMED).map(|NodeTiming { name, rows, block, .. }| {
                    match are_slabs || *rows == 0 {
                        true => format!("{rows} on `{name}`"),
                        false => format!(
                            "{} on `{name}`",
                            model.show_size(block.each_ref().map(|it| it.len()))
                        ),
                    }
                });
            let noun = if are_slabs { "rows" } else { "blocks" };
            let more = if nodes.len() > MOST_NAMED { ", ..." } else { "" };
            let _ = writeln!(
                text,
                "{noun} at the end: {}{more}",
                shares.collect::<Vec<_>>().join(", ")
            );
        }
        for IdleNode { name, reason } in idle.iter().take(MOST_NAMED) {
            let _ = writeln!(text, "left out `{name}`: {reason}");
        }
        let mut used: Vec<_> =
            simulation.timing().nodes.iter().filter(|node| node.computing > 0.0).collect();
        used.dedup_by_key(|node| node.device);
        for NodeTiming { device, gpu, .. } in used {
            gpu.iter().for_each(|gpu| text += &format!("{device} is {gpu}\n"));
        }
        input_notes.iter().chain(&series_notes).for_each(|note| text += &format!("{note}\n"));
        let mut rows = vec![["", "min", "max", "sum"].map(String::from).to_vec()];
        let mut not_finite = String::new();
        for SubstateFigures { name, statistics, not_finite: cells } in figures(simulation)? {
            let Statistics { min, max, sum } = statistics;
            if cells > 0 {
                let verb = if cells == 1 { "is" } else { "are" };
                let _ = writeln!(
                    not_finite,
                    "not finite: {} of {name} {verb} NaN or infinite",
                    count(cells, "cell")
                );
            }
            rows.push(vec![name, number(min), number(max), number(sum)]);
        }
        text += &(table(&rows) + &not_finite);
        let written = &config.outputs.written;
        for (_, file) in
            written.iter().enumerate().filter(|(index, it)| !written[..*index].contains(it))
        {
            let last = frame_name(file, &stamp);
            let earlier = if last != *file && config.outputs.every.is_some() {
                ", and one for each frame before"
            } else {
                ""
            };
            let _ = writeln!(text, "wrote {}{earlier}", last.display());
        }
        Ok(text)
    }

    /// Its cell updates a second so far, for people.
    pub fn rate(&self) -> String {
        let timing = self.simulation.timing();
        let steps = f64::from(self.step() - timing.first_step);
        words::rate(self.simulation.cell_count() as f64 * steps / timing.stepping)
    }

    pub(crate) fn write_report(&mut self, stopped_by: &str) -> Result {
        let stamp = self.time_stamp();
        let Run { simulation, scheduler, settings, config, began, .. } = self;
        let Some(path) = &config.outputs.report else { return Ok(()) };
        let digests = self.digests.take();
        /// The records are written straight from the run's own lists, which can be long.
        #[derive(Serialize)]
        struct Report<'a> {
            #[serde(flatten)]
            head: Value,
            records: BTreeMap<&'a str, Points<'a>>,
        }
        // A fault leaves the grid part of the way through a sweep, if the nodes are there at all.
        let substates =
            if stopped_by == "fault" { vec![] } else { figures(simulation)? }.into_iter();
        let substates = substates.map(|SubstateFigures { name, statistics, not_finite }| {
            let Statistics { min, max, sum } = statistics;
            let mut figures = json!({ "min": min, "max": max, "sum": sum });
            if not_finite > 0 {
                figures["not_finite"] = not_finite.into();
            }
            (name, figures)
        });
        let (event_log, transport) = (scheduler.event_log(), simulation.cluster().is_in_process());
        let transport = if transport { Transport::Threads } else { Transport::Mpi };
        // The nodes may be gone by now, and the report is wanted all the same.
        let traffic = (transport == Transport::Mpi).then(|| simulation.traffic().ok());
        let (model, world, timing) = (simulation.model(), simulation.world(), simulation.timing());
        let parameters = model.parameters().filter(|it| !is_internal(&it.name)).map(|parameter| {
            let values = simulation.values()[parameter.slots()]
                .iter()
                .map(|&bits| parameter.ty.show(bits).parse().unwrap_or(Value::Null));
            let mut values: Vec<_> = values.collect();
            (
                parameter.name.clone(),
                if values.len() == 1 { values.remove(0) } else { values.into() },
            )
        });
        let nodes = timing.nodes.iter();
        let nodes = nodes.map(|node| {
            let block: Vec<_> =
                node.block[..model.dimension].iter().map(|it| [it.start + 1, it.end]).collect();
            json!({
                "name": node.name,
                "device": node.device,
                "gpu": node.gpu,
                "rows": node.rows,
                "block": (node.rows > 0).then_some(block),
                "compute": node.computing,
                "waiting": node.waiting,
            })
        });
        let mut head = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "model": model.sources.files[0].name,
            "size": world.size[..model.dimension],
            "steps": simulation.step(),
            "stopped_by": stopped_by,
            "seed": world.seed,
            "backend": simulation.backend(),
            "transport": transport,
            "parameters": parameters.collect::<Map<_, _>>(),
            "substates": substates.collect::<Map<_, _>>(),
            "nodes": nodes.collect::<Vec<_>>(),
            "idle": scheduler.idle_nodes(simulation.step()),
            "schedule": simulation.schedule(),
            "settings": settings.given()?,
            "digests": digests.and_then(|digests| digests.join().ok()),
            "seconds": { "compile": timing.compiling, "probes": event_log.probing, "stepping": timing.stepping, "backups": timing.backing_up, "total": began.elapsed().as_secs_f64() },
        });
        if stamp.calendar.clock.setting().is_some() {
            let Calendar { clock, start } = &stamp.calendar;
            head["clock"] = json!({
                "name": clock.name(),
                "unit": clock.unit.map(|unit| unit.name()),
                "start": start.map(show_date),
                "time": stamp.time,
                "record": model.extension.time_series,
            });
        }
        head["traffic"] = json!(traffic);
        add_scheduling(&mut head, &event_log, scheduler.rules());
        let records = model
            .series
            .iter()
            .zip(simulation.records())
            .map(|(name, points)| (&**name, Points(points)))
            .collect();
        Ok(camelot_rasters::write_file(path, |file| {
            serde_json::to_writer_pretty(&mut *file, &Report { head, records })?;
            writeln!(file)
        })?)
    }
}

struct Points<'a>(&'a Record);

impl Serialize for Points<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.iter())
    }
}

struct SubstateFigures {
    name: String,
    statistics: Statistics,
    not_finite: usize,
}

fn figures(simulation: &mut Simulation) -> Result<Vec<SubstateFigures>> {
    let (model, mut all) = (simulation.model().clone(), Vec::new());
    for substate in model.own_substates() {
        let statistics = simulation.statistics(substate.fields)?;
        // A finite sum rules them out, and saves a pass over the cells.
        let not_finite = if statistics.sum.is_finite() {
            0
        } else {
            Layer::find(&model, &substate.name)?.count_not_finite(simulation)?
        };
        all.push(SubstateFigures { name: substate.name.clone(), statistics, not_finite });
    }
    Ok(all)
}

/// The BLAKE3 digest of each input, worked out while the run goes on.
pub fn digests(model: &Model, inputs: &[PathBuf]) -> Digests {
    let sources = model.sources.files.iter();
    let sources = sources.map(|file| {
        (file.name.clone(), blake3::hash(file.text.as_bytes()).to_hex().as_str().into())
    });
    let mut digests: Map<_, _> = sources.collect();
    // Opened now, since the run may save over its own input. The frames of a series may be too many.
    let open = |(index, path): (usize, &PathBuf)| {
        (path.clone(), (index < MOST_OPEN).then(|| File::open(path)))
    };
    let files: Vec<_> = inputs.iter().enumerate().map(open).collect();
    std::thread::spawn(move || {
        digests.extend(files.into_iter().map(|(path, file)| {
            let file = file.unwrap_or_else(|| File::open(&path));
            let digest =
                file.and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
            (
                path.display().to_string(),
                digest.ok().map(|digest| digest.to_hex().to_string()).into(),
            )
        }));
        digests
    })
}

/// Adds what the scheduler predicted, saw and did to a report.
pub fn add_scheduling(report: &mut Value, event_log: &EventLog, rules: Rules) {
    report["predicted"] = json!(event_log.predicted);
    report["forecasts"] = json!(event_log.forecasts);
    report["rules"] = json!({
        "efficiency": rules.efficiency(),
        "minimum_efficiency": rules.minimum_efficiency(),
        "check_every": rules.check_every(),
        "deadline": rules.deadline(),
    });
    (report["events"], report["checks"]) = (json!(event_log.events), json!(event_log.checks));
}
