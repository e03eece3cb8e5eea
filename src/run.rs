//! `camelot run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use camelot_run::{Context, Error, Flags, Project, Result, Run, Settings, words};
use camelot_scheduler::OwnJob;
use carpet_lang::action::Stream;
use signal_hook::consts::SIGUSR1;

use crate::messages::{context, note, print, quoted, tell};
use crate::slurm::Slurm;
use crate::{progress, signals};

/// Run a model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  camelot run examples/landslide.toml
  camelot run examples/life.cpt --size 512x512 --steps 1000 --save alive=life.png
  camelot run flow.cpt --load dem=dem.tif --load h=source.asc --steps 4000 --save h=h.tif
  camelot run flow.toml --grid lab.toml --efficiency 0.8
  camelot run flow.toml --slurm='--time 4:00:00 --nodes 2'")]
pub struct Arguments {
    /// A CARPET model, or a .toml run file whose settings the flags override
    #[arg(value_name = "MODEL")]
    file: PathBuf,
    #[command(flatten)]
    slurm: Slurm,
    #[command(flatten)]
    pub flags: Flags,
}

pub fn run(Arguments { file, slurm, flags }: Arguments, job: Option<OwnJob>) -> Result {
    let project = Project::open(&file, flags.settings, &context(false, None))?;
    run_project(project, &slurm, job)
}

/// Takes a run to its end and writes its outputs, or has Slurm do that.
pub fn run_project(project: Project, slurm: &Slurm, job: Option<OwnJob>) -> Result {
    let context = context(project.settings.quiet, job);
    if slurm.is_asked_for() {
        project.check(&context)?;
        return slurm.submit_run(&project);
    }
    let stop = signals::early_stop()?;
    let mut run = launch(project, context)?;
    signals::catch_interrupts(&stop)?;
    let wants_checkpoint = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGUSR1, wants_checkpoint.clone())?;
    let started = run.start();
    match run.deadline_warning() {
        // A run that is refused must not replace the records of an earlier one.
        Some(complaint) if run.settings().deadline.is_some() => {
            return Err(Error::Fault(complaint));
        }
        // A model with a deadline of its own must still run on a slower machine.
        complaint => complaint.into_iter().for_each(note),
    }
    let stepped = started.and_then(|()| step(&mut run, &stop, &wants_checkpoint));
    run.finalise(stepped)?;
    if !run.settings().quiet {
        let summary = run.summary()?;
        // Standard output is left to the model or the records, if they go there.
        let is_taken = run.model().prints_to(Stream::Stdout)
            || run.settings().written().any(|file| camelot_rasters::is_standard_output(file));
        if is_taken { tell(summary.trim_end()) } else { print(&summary)? }
    }
    Ok(())
}

fn launch(project: Project, context: Context) -> Result<Run> {
    let restart = project.settings.restart_file.clone().filter(|file| file.exists());
    let run = project.launch(context)?;
    if let Some(file) = restart
        && !run.settings().quiet
    {
        note(format_args!("going on from step {} in {}", run.step(), file.display()));
    }
    Ok(run)
}

fn step(run: &mut Run, stop: &AtomicBool, wants_checkpoint: &AtomicBool) -> Result {
    let Settings { steps, quiet, .. } = *run.settings();
    // A run that ends at a time shows how much of that has passed.
    let span = run.until().filter(|_| steps.is_none()).map(|end| run.time()..end);
    let bar = match span {
        Some(_) => progress::of_run("percent", Some(100), quiet),
        None => progress::of_run("step", steps.map(|steps| steps as u64), quiet),
    };
    run.run_to_end(|run| {
        if wants_checkpoint.swap(false, Ordering::Relaxed) {
            run.checkpoint("SIGUSR1 asked for it")?;
        }
        if stop.load(Ordering::Relaxed) {
            let path = quoted(&run.checkpoint("the run was interrupted")?.to_string_lossy());
            let step = run.step();
            return Err(Error::Interrupted(format!(
                "at step {step}. To go on:\n  camelot resume {path}"
            )));
        }
        if !bar.is_hidden() && bar.elapsed() > Duration::from_millis(200) {
            let left = run.scheduler().time_left().map(|it| format!("{}, ", words::time_left(it)));
            bar.set_message(format!("{}{}", left.unwrap_or_default(), run.rate()));
            let passed = span
                .as_ref()
                .map(|span| 100.0 * (run.time() - span.start) / (span.end - span.start));
            bar.set_position(passed.map_or(run.step() as u64, |percent| percent as u64));
        }
        Ok(())
    })
}
