//! A run, from its first step to its outputs.

mod cells;
pub mod checkpoints;
mod inspect;
mod intervene;
mod output;
pub mod report;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_runtime::files::{Clock, Outputs};
use camelot_runtime::{Note, Pause, Simulation, Snapshot};
use camelot_scheduler::{Predict, Scheduler};
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;

pub use self::cells::CellValue;
use self::checkpoints::Checkpoints;
pub use self::inspect::Slab;
use self::report::Digests;
use crate::config::{Config, Settings};
use crate::context::{CachedInputs, Message, WarmCluster};
use crate::error::{Error, Result};
use crate::interventions::{Action, Intervention};
use crate::words::duration;

/// A loaded model on its nodes.
pub struct Run {
    pub(crate) simulation: Simulation,
    pub(crate) scheduler: Scheduler,
    /// The settings as they were given, with the log of interventions kept up to date.
    pub(crate) settings: Settings,
    pub(crate) config: Config,
    pub(crate) outputs: Outputs,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) georef: Option<Georef>,
    pub(crate) input_notes: Vec<String>,
    /// Why it cannot go on under a rule that takes cell sizes for metres, if that is so.
    pub(crate) unit_refusal: Option<String>,
    pub(crate) preloaded: Option<CachedInputs>,
    pub(crate) digests: Option<Digests>,
    pub(crate) listener: Arc<dyn Fn(Message) + Send + Sync>,
    /// How many of the interventions have been made.
    pub(crate) made: usize,
    pub(crate) is_planned: bool,
    pub(crate) began: Instant,
}

/// A moment of a run, to which it can return.
pub struct Mark {
    snapshot: Snapshot,
    /// The steps that had been taken.
    pub step: i32,
    /// The interventions that had been made.
    pub made: usize,
}

impl Mark {
    /// The room that it takes.
    pub fn bytes(&self) -> u64 {
        self.snapshot.bytes()
    }
}

impl Run {
    /// Steps until so many steps are done in all, or the model aborts.
    pub fn run_to(&mut self, step: i32) -> Result {
        self.start()?;
        while self.step() < step && !self.simulation.is_aborted() {
            self.advance(step)?;
        }
        Ok(())
    }

    /// The steps done.
    pub fn step(&self) -> i32 {
        self.simulation.step()
    }

    /// Whether it has taken its planned steps, or the model has aborted.
    pub fn is_over(&self) -> bool {
        self.simulation.is_aborted() || self.config.steps.is_some_and(|end| self.step() >= end)
    }

    /// The cells along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.simulation.world().size
    }

    /// The steps and values of what the model has recorded under this name.
    pub fn record(&self, name: &str) -> Result<&[(i32, f64)]> {
        Ok(self.simulation.records()[series(self.simulation.model(), name)?].points())
    }

    /// Changes a parameter, some cells or the rule now, and logs that in the settings' `at`.
    pub fn intervene(&mut self, mut action: Action) -> Result {
        self.start()?;
        action.read_files()?;
        action.check(self.simulation.model())?;
        self.apply_action(&action)?;
        self.settings.at.insert(self.made, Intervention { step: self.step(), action });
        self.made += 1;
        self.checkpoints.invalidate();
        Ok(())
    }

    /// Writes the outputs that the settings name, and gives the summary.
    pub fn finish(mut self) -> Result<String> {
        let started = self.start();
        self.finalise(started)?;
        self.summary()
    }
}

/// For front ends, which take a run a moment at a time.
impl Run {
    /// Runs `init` and `setup`, and has the scheduler choose a plan, unless that is done.
    pub fn start(&mut self) -> Result {
        let has_report = self.config.outputs.report.is_some();
        self.start_and_plan(if has_report { Predict::ByGuess } else { Predict::Nothing })
    }

    /// As [`Self::start`], with a prediction of the time even where no decision hangs on it.
    pub fn predict(&mut self) -> Result {
        self.start_and_plan(Predict::ByProbes)
    }

    fn start_and_plan(&mut self, wanted: Predict) -> Result {
        if !self.simulation.has_started() {
            let started = self.simulation.start();
            self.after_steps(started.map_err(Error::from), false)?;
        }
        if !std::mem::replace(&mut self.is_planned, true) {
            self.make_due_interventions()?;
            self.scheduler.choose_plan(&mut self.simulation, wanted)?;
        }
        Ok(())
    }

    /// Once it has started: what to say if the best plan misses the deadline.
    pub fn deadline_warning(&self) -> Option<String> {
        let deadline = self.scheduler.rules().deadline()?;
        let stepping =
            self.scheduler.event_log().predicted?.stepping.filter(|&it| it > deadline)?;
        Some(format!(
            "no nodes will meet the deadline of {}: the steps take about {} at best",
            duration(deadline),
            duration(stepping)
        ))
    }

    /// Steps until the run is over. `between` is called before each stretch of steps, about ten
    /// times a second, and stops the run by giving an error.
    pub fn run_to_end(&mut self, mut between: impl FnMut(&mut Run) -> Result) -> Result {
        self.start()?;
        let end = self.config.steps.unwrap_or(i32::MAX);
        while self.step() < end && !self.simulation.is_aborted() {
            between(self)?;
            self.advance(end)?;
        }
        Ok(())
    }

    /// Takes about a tenth of a second's worth of steps: at least one, and none past `end`.
    pub fn advance(&mut self, end: i32) -> Result {
        self.scheduler.check_if_due(&mut self.simulation)?;
        self.begin_due_checkpoint()?;
        let checkpoint = self.next_checkpoint();
        let Run { simulation, scheduler, settings, config, .. } = self;
        let (step, clock) = (
            simulation.step(),
            Clock::new(simulation.model(), config.parameters.clock.as_deref())?,
        );
        let now = clock.time(step, simulation.values());
        let frame = config.outputs.every.map_or(f64::INFINITY, |every| {
            let multiples = (0..3)
                .map(|more| clock.threshold(((now / every).floor() + f64::from(more)) * every));
            multiples.into_iter().find(|&time| time > now).unwrap_or(now)
        });
        let end = if clock.counts_steps() { frame.min(end.into()) as i32 } else { end };
        let intervention = settings.at.get(self.made).map_or(i32::MAX, |next| next.step);
        let end = end.min(intervention).min(checkpoint).min(scheduler.next_check(step));
        let has_frames = config.outputs.every.is_some();
        let stepped = simulation.advance(end, &Pause(has_frames.then(|| (clock.clone(), frame))));
        let is_frame = has_frames && clock.time(simulation.step(), simulation.values()) >= frame;
        self.after_steps(stepped.map_err(Error::from), is_frame)
    }

    /// A checkpoint that the model has asked for comes last, so that it covers all of its step.
    fn after_steps(&mut self, outcome: Result, is_frame: bool) -> Result {
        let mut outcome = outcome.and_then(|()| self.make_due_interventions());
        self.simulation.take_notes().into_iter().for_each(|it| (self.listener)(Message::Note(it)));
        if is_frame {
            outcome = outcome.and_then(|()| Ok(self.outputs.save_frame(&mut self.simulation)?));
        }
        self.save_requested_checkpoints()?;
        outcome
    }

    pub(crate) fn warn(&self, text: String) {
        (self.listener)(Message::Note(Note { text, is_urgent: true }));
    }

    pub(crate) fn note_unused_settings(&self) {
        let note = |text: String| (self.listener)(Message::Note(Note { text, is_urgent: false }));
        let (settings, dimension) = (&self.settings, self.model().dimension);
        if settings.slice.is_some() && dimension < 3 {
            note(format!("`--slice` has no effect, since the model has dimension {dimension}"));
        }
        if settings.series_every.is_some() && settings.series.is_empty() {
            note("`--series-every` has no effect without a `--series`".into());
        }
    }

    pub(crate) fn due_intervention(&self) -> Option<&Intervention> {
        self.settings.at.get(self.made).filter(|it| it.step <= self.step())
    }

    fn make_due_interventions(&mut self) -> Result {
        // A run that goes on after `cpt_abort` first finishes its steering, and only then these.
        if self.simulation.is_aborted() && self.due_intervention().is_some() {
            self.save_last_checkpoint()?;
        }
        while let Some(due) = self.due_intervention() {
            self.apply_action(&due.action.clone())?;
            self.made += 1;
        }
        Ok(())
    }

    /// Writes what is to be kept of a run whose steps ended so, and gives the first error.
    pub fn finalise(&mut self, stepped: Result) -> Result {
        let stepped = stepped.and_then(|()| self.save_last_checkpoint());
        if stepped.is_ok() {
            self.warn_of_unmade_interventions();
        }
        // What was recorded before a fault is often what explains it, so it is kept.
        let recorded =
            self.config.outputs.records.as_ref().map_or(Ok(()), |file| self.write_records(file));
        let Run { simulation, outputs, .. } = self;
        let saved = if stepped.is_ok() { outputs.finish(simulation) } else { Ok(()) };
        let saved = saved.and(simulation.sync_files()).map_err(Error::from);
        // A checkpoint that was begun before a fault is sound.
        let kept = self.finish_checkpoint();
        let stopped_by = self.stopped_by(&stepped);
        let reported = self.write_report(stopped_by);
        let outcome = stepped.and(saved).and(kept).and(recorded).and(reported);
        self.clean_up_checkpoints(outcome.is_ok());
        outcome
    }

    fn warn_of_unmade_interventions(&self) {
        let [first, others @ ..] = self.interventions().1 else { return };
        let more =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let mut text = format!(
            "the run ended at step {}, before `--at '{:.60}'`{more}",
            self.step(),
            first.to_string()
        );
        if let Some(clock) = &self.config.parameters.clock {
            text += &format!("; `--at` counts steps, not `{clock}`");
        }
        self.warn(text);
    }

    /// How the inputs were understood, such as which cells are NODATA, for people.
    pub fn input_notes(&self) -> &[String] {
        &self.input_notes
    }

    /// The word that reports have for the end of a run whose steps ended so.
    pub fn stopped_by(&self, stepped: &Result) -> &'static str {
        match stepped {
            Ok(()) if self.simulation.is_aborted() => "cpt_abort",
            Ok(()) => "steps",
            Err(Error::Interrupted(_)) => "interrupt",
            Err(_) => "fault",
        }
    }

    /// Keeps this moment in a file without a name in `folder`.
    pub fn mark(&mut self, folder: &Path) -> Result<Mark> {
        self.finish_checkpoint()?;
        Ok(Mark { snapshot: self.simulation.snapshot(folder)?, step: self.step(), made: self.made })
    }

    /// The interventions up to the mark must still be the same. Later ones will be made again, and
    /// the files that the model writes are cut back.
    pub fn return_to(&mut self, mark: &Mark) -> Result {
        self.simulation.return_to(&mark.snapshot)?;
        self.made = mark.made;
        self.make_due_interventions()
    }

    /// The interventions that have been made, and the ones to come.
    pub fn interventions(&self) -> (&[Intervention], &[Intervention]) {
        self.settings.at.split_at(self.made)
    }

    /// Changes the log and no cell. The first `made` of its entries must come to what has been
    /// done, unless the run now returns to a mark.
    pub fn rewrite_interventions(&mut self, all: Vec<Intervention>, made: usize) -> Result {
        (self.settings.at, self.made) = (all, made);
        self.checkpoints.invalidate();
        Ok(())
    }

    /// The settings of the flags and the run file together.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Where the grid lies, if a map was loaded.
    pub fn georef(&self) -> Option<&Georef> {
        self.georef.as_ref()
    }

    /// The scheduler's side of the run.
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// Keeps the time until the next step out of the run's measured speed.
    pub fn pause_clock(&mut self) {
        self.simulation.pause_clock();
    }

    /// Ends the nodes, to make room for a run that is about to take this one's place.
    pub fn close(&mut self) {
        self.simulation.cluster().close();
    }

    /// Frees the nodes for another run.
    pub fn into_warm_cluster(self) -> WarmCluster {
        WarmCluster {
            scheduler: self.scheduler,
            simulation: self.simulation,
            inputs: self.preloaded,
        }
    }
}

/// The place of a recorded series among the model's.
pub fn series(model: &Model, name: &str) -> Result<usize> {
    model.series.iter().position(|each| each == name).ok_or_else(|| {
        let help = did_you_mean(name, &model.series).map(|help| format!("; {help}"));
        Error::Fault(format!("the model records no `{name}`{}", help.unwrap_or_default()))
    })
}
