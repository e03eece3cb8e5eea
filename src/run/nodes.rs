//! From the settings to running nodes.

use std::sync::Arc;

use camelot_runtime::{Options, Simulation, Tuning};
use camelot_scheduler::{Event, Kind, Nodes, OwnJob, Request, Rules, Scheduler};
use carpet_lang::World;
use carpet_lang::action::Autonomic;
use carpet_lang::ir::Model;
use console::style;

use super::settings::Settings;
use crate::messages::{Failure, Outcome, duration, tell};

/// For a run that is at `step`.
pub fn launch(
    settings: &Settings,
    job: Option<OwnJob>,
    (model, world): (Arc<Model>, World),
    step: i32,
) -> Outcome<(Scheduler, Simulation)> {
    let Settings { efficiency, minimum_efficiency, deadline, quiet, .. } = *settings;
    if settings.steps.is_none() && !model.calls_abort() {
        return Err(Failure::Usage("give `--steps`: the model never calls `cpt_abort`".into()));
    }
    if settings.steps.is_none() && deadline.is_some() {
        return Err(Failure::Usage(
            "`--deadline` needs `--steps`, to know what must be done by then".into(),
        ));
    }
    if efficiency.is_some() && minimum_efficiency > efficiency {
        return Err(Failure::Usage("`--minimum-efficiency` is above `--efficiency`".into()));
    }
    let check_every = settings.check_every.map(f64::from);
    let request = Request {
        nodes: match (&settings.grid, settings.nodes) {
            (Some(path), _) => Nodes::Grid(path.clone()),
            (_, Some(count)) => Nodes::Count(count),
            _ if settings.shares.is_empty() => Nodes::Unstated,
            _ => Nodes::Shares(settings.shares.clone()),
        },
        job,
        transport: settings.transport,
        threads: settings.threads,
        executable: None,
        balance: settings.balance.unwrap_or_default(),
        rules: Rules::new(
            model.autonomic,
            Autonomic { efficiency, minimum_efficiency, check_every, deadline },
        ),
        steps: settings.steps,
        listener: Some(Box::new(move |event| announce(event, quiet))),
    };
    Ok(Scheduler::launch(request, (model, world, options(settings)), step)?)
}

/// That a node has failed or cannot be used is worth breaking silence.
fn announce(Event { step, kind, reason, .. }: &Event, is_quiet: bool) {
    match kind {
        Kind::Checkpoint => {}
        Kind::Warning => {
            tell(format_args!("{}: {reason}", style(kind).yellow().bold().for_stderr()))
        }
        Kind::Failure => tell(format_args!(
            "{} at step {step}: {reason}",
            style(kind).yellow().bold().for_stderr()
        )),
        _ if is_quiet => {}
        _ => tell(format_args!(
            "{} at step {step}: {reason}",
            style(kind).cyan().bold().for_stderr()
        )),
    }
}

/// Once the scheduler has settled: what to say if its best plan misses the deadline.
pub fn deadline_complaint(scheduler: &Scheduler) -> Option<String> {
    let (deadline, predicted) = (scheduler.rules().deadline()?, scheduler.chronicle().predicted?);
    let stepping = predicted.stepping.filter(|&stepping| stepping > deadline)?;
    Some(format!(
        "no nodes will meet the deadline of {}: the steps take about {} at best",
        duration(deadline),
        duration(stepping)
    ))
}

fn options(settings: &Settings) -> Options {
    let (tile, usual) = (settings.tile.as_ref(), Options::default());
    Options {
        backend: settings.backend.unwrap_or(usual.backend),
        vectors: settings.vectors,
        without: settings.without.clone(),
        tuning: Tuning {
            fuse: settings.fuse,
            tile: tile.map(|tile| [tile.0[0], tile.0[tile.0.len() - 1]]),
        },
        out: settings.out.clone().unwrap_or(usual.out),
    }
}
