//! `camelot run`.

mod checkpoints;
mod file;
mod nodes;
mod prepare;
mod progress;
mod report;
mod settings;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use camelot_scheduler::OwnJob;
use carpet_lang::action::Stream;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

pub use self::nodes::deadline_complaint;
pub use self::prepare::{Loaded, Prepared, load, prepare, restore};
use self::progress::Progress;
use self::report::History;
pub use self::report::add_scheduling;
pub use self::settings::{Settings, word};
use crate::messages::{Failure, Outcome, note, print, tell};

/// Run a model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  camelot run examples/landslide.toml
  camelot run examples/life.cpt --size 512x512 --steps 1000 --save alive=life.png
  camelot run flow.cpt --load dem=dem.tif --load h=source.asc --steps 4000 --save h=h.tif
  camelot run flow.toml --grid lab.toml --efficiency 0.8")]
pub struct Arguments {
    /// A CARPET model, or a .toml run file whose settings the flags override
    #[arg(value_name = "MODEL")]
    file: PathBuf,
    #[command(flatten)]
    pub settings: Settings,
}

pub fn run(arguments: Arguments, job: Option<OwnJob>) -> Outcome {
    let began = Instant::now();
    finish(prepare(&arguments.file, arguments.settings, job)?, began)
}

/// Takes a run to its end and writes its outputs.
pub fn finish(mut prepared: Prepared, began: Instant) -> Outcome {
    let digests = report::digests(&prepared);
    let stepped = step(&mut prepared);
    let Prepared { mut simulation, scheduler, settings, outputs, mut checkpoints, nodata, .. } =
        prepared;
    // What was recorded before a fault is often what explains it, so it is kept.
    let recorded =
        settings.records.as_ref().map_or(Ok(()), |file| report::write_records(file, &simulation));
    let saved = if stepped.is_ok() { outputs.finish(&mut simulation) } else { Ok(()) };
    let stopped_by = match stepped {
        Ok(()) if simulation.is_aborted() => "cpt_abort",
        Ok(()) => "steps",
        Err(Failure::Interrupted(_)) => "interrupt",
        Err(_) => "fault",
    };
    // One that was begun before a fault is sound.
    let kept = checkpoints.wait(&mut simulation, &scheduler);
    let history = History { stopped_by, scheduler: &scheduler, digests, began };
    let reported = settings
        .report
        .as_ref()
        .map_or(Ok(()), |file| report::write(file, &mut simulation, &settings, history));
    let outcome = stepped.and(saved.map_err(Failure::from)).and(kept).and(recorded).and(reported);
    checkpoints.wind_up(&outcome);
    outcome?;
    if !settings.quiet {
        let summary = report::summary(&mut simulation, &settings, &nodata)?;
        // Standard output is the model's own if it prints there.
        if simulation.model().prints_to(Stream::Stdout) {
            tell(summary.trim_end())
        } else {
            print(&summary)?
        }
    }
    Ok(())
}

fn step(
    Prepared { simulation, scheduler, settings, outputs, checkpoints, clock, .. }: &mut Prepared,
) -> Outcome {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal does not wait.
        signal_hook::flag::register_conditional_shutdown(signal, 130, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    let wants_checkpoint = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGUSR1, wants_checkpoint.clone())?;
    let progress = Progress::new(settings);
    let started = if simulation.has_started() { Ok(()) } else { simulation.start() };
    progress.show(simulation);
    checkpoints.write_requested(simulation, scheduler)?;
    started?;
    scheduler.settle(simulation, settings.report.is_some())?;
    match deadline_complaint(scheduler) {
        Some(complaint) if settings.deadline.is_some() => return Err(Failure::Fault(complaint)),
        // A model with a deadline of its own must still run on a slower machine.
        complaint => complaint.into_iter().for_each(note),
    }
    let end = settings.steps.unwrap_or(i32::MAX);
    while simulation.step() < end && !simulation.is_aborted() {
        if wants_checkpoint.swap(false, Ordering::Relaxed) {
            checkpoints.save(simulation, scheduler, outputs, "SIGUSR1 asked for it")?;
        }
        if interrupted.load(Ordering::Relaxed) {
            let path =
                checkpoints.save(simulation, scheduler, outputs, "the run was interrupted")?;
            let (step, path) = (simulation.step(), path.to_string_lossy());
            let word = shlex::try_quote(&path).unwrap_or_default();
            return Err(Failure::Interrupted(format!(
                "at step {step}. To go on:\n  camelot resume {word}"
            )));
        }
        scheduler.attend(simulation)?;
        checkpoints.attend(simulation, scheduler, outputs)?;
        let now = clock.time(simulation.step(), simulation.values());
        let frame = settings.every.map_or(f64::INFINITY, |every| {
            let multiples = (0..3)
                .map(|more| clock.threshold(((now / every).floor() + f64::from(more)) * every));
            multiples.into_iter().find(|&time| time > now).unwrap_or(now)
        });
        let end = if clock.counts_steps() { frame.min(end.into()) as i32 } else { end };
        let end = end
            .min(checkpoints.next(simulation.step()))
            .min(scheduler.next_check(simulation.step()));
        let stepped = simulation
            .advance(end, &|values| settings.every.is_some() && clock.time(0, values) >= frame);
        progress.show(simulation);
        checkpoints.write_requested(simulation, scheduler)?;
        stepped?;
        if settings.every.is_some() && clock.time(simulation.step(), simulation.values()) >= frame {
            outputs.save_frame(simulation)?;
        }
    }
    checkpoints.save_last(simulation, scheduler, outputs)
}
