//! `camelot run`.

mod checkpoints;
mod file;
mod prepare;
mod report;
mod settings;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use camelot_runtime::Simulation;
use carpet_lang::action::Stream;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

pub use self::prepare::restore;
use self::prepare::{Prepared, prepare};
use self::report::History;
pub use self::settings::Settings;
use crate::messages::{Failure, Outcome, note, print, read_model, tell};

/// Run a model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  camelot run examples/landslide.toml
  camelot run examples/life.cpt --size 512x512 --steps 1000 --save alive=life.png
  camelot run flow.cpt --load dem=dem.tif --load h=source.asc --steps 4000 --save h=h.tif")]
pub struct Arguments {
    /// A CARPET model, or a .toml run file whose settings the flags override
    #[arg(value_name = "MODEL")]
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(arguments: Arguments) -> Outcome {
    let began = Instant::now();
    let (path, settings) = match arguments.file.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("toml") => {
            let (model, base) = file::read(&arguments.file)?;
            (model, arguments.settings.over(base))
        }
        _ => (arguments.file.clone(), arguments.settings),
    };
    finish(prepare(read_model(&path)?, &path, &arguments.file, settings)?, began)
}

/// Takes a run to its end and writes its outputs.
pub fn finish(mut prepared: Prepared, began: Instant) -> Outcome {
    let digests = report::digests(&prepared);
    let stepped = step(&mut prepared);
    let Prepared { mut simulation, settings, outputs, checkpoints, nodata, .. } = prepared;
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
    let history = History { stopped_by, events: checkpoints.events, digests, began };
    let reported = settings
        .report
        .as_ref()
        .map_or(Ok(()), |file| report::write(file, &mut simulation, &settings, history));
    stepped.and(saved.map_err(Failure::from)).and(recorded).and(reported)?;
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
    Prepared { simulation, settings, outputs, checkpoints, clock, .. }: &mut Prepared,
) -> Outcome {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal does not wait.
        signal_hook::flag::register_conditional_shutdown(signal, 130, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    let progress = Progress::new(settings);
    let started = if simulation.has_started() { Ok(()) } else { simulation.start() };
    progress.show(simulation);
    checkpoints.write_requested(simulation)?;
    started?;
    let end = settings.steps.unwrap_or(i32::MAX);
    while simulation.step() < end && !simulation.is_aborted() {
        checkpoints.attend(simulation, false)?;
        if interrupted.load(Ordering::Relaxed) {
            let path = checkpoints.save(simulation, "the run was interrupted")?;
            let (step, path) = (simulation.step(), path.to_string_lossy());
            let word = shlex::try_quote(&path).unwrap_or_default();
            return Err(Failure::Interrupted(format!(
                "at step {step}. To go on:\n  camelot resume {word}"
            )));
        }
        let now = clock.time(simulation.step(), simulation.values());
        let frame = settings.every.map_or(f64::INFINITY, |every| {
            let multiples = (0..3)
                .map(|more| clock.threshold(((now / every).floor() + f64::from(more)) * every));
            multiples.into_iter().find(|&time| time > now).unwrap_or(now)
        });
        let end = if clock.counts_steps() { frame.min(end.into()) as i32 } else { end };
        let end = end.min(checkpoints.next(simulation.step()));
        let stepped = simulation
            .advance(end, &|values| settings.every.is_some() && clock.time(0, values) >= frame);
        progress.show(simulation);
        checkpoints.write_requested(simulation)?;
        stepped?;
        if settings.every.is_some() && clock.time(simulation.step(), simulation.values()) >= frame {
            outputs.save_frame(simulation)?;
        }
    }
    checkpoints.attend(simulation, true)
}

/// The bar shows only on a terminal, and goes when the run ends.
struct Progress {
    bar: ProgressBar,
    is_quiet: bool,
}

impl Progress {
    fn new(settings: &Settings) -> Progress {
        let (bar, template) = match settings.steps {
            _ if settings.quiet => (ProgressBar::hidden(), ""),
            Some(steps) => (
                ProgressBar::new(steps as u64),
                "{bar:30.cyan/blue} step {human_pos} of {human_len}, {msg}, {eta} left",
            ),
            None => (ProgressBar::no_length(), "{spinner} step {human_pos}, {msg}"),
        };
        bar.set_style(
            ProgressStyle::with_template(template)
                .expect("the template is valid")
                .progress_chars("=> "),
        );
        Progress {
            bar: bar.with_finish(indicatif::ProgressFinish::AndClear),
            is_quiet: settings.quiet,
        }
    }

    fn show(&self, simulation: &mut Simulation) {
        for text in simulation.take_notes() {
            // That a run is a hundred times slower than it could be is worth breaking silence.
            if !self.is_quiet || text.contains("`rustc`") {
                self.bar.suspend(|| note(text));
            }
        }
        if !self.bar.is_hidden()
            && self.bar.elapsed() > Duration::from_millis(200)
            && simulation.step() > 0
        {
            self.bar.set_message(report::rate(simulation));
            self.bar.set_position(simulation.step() as u64);
        }
    }
}
