//! A run, from its first step to its outputs.

mod cells;
pub mod checkpoints;
mod inspect;
mod intervene;
mod output;
mod records;
pub mod report;
mod time;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_rasters::align::files_of;
use camelot_runtime::files::Outputs;
use camelot_runtime::{Note, Pause, Simulation, Snapshot};
use camelot_scheduler::{Progress, Scheduler};
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;

pub use self::cells::CellValue;
use self::checkpoints::Checkpoints;
pub use self::inspect::Block;
use self::report::Digests;
use crate::config::{Config, Settings};
use crate::context::{CachedInputs, Message, WarmCluster};
use crate::error::{Error, Result};
use crate::interventions::{Action, Intervention};
use crate::timeline::Timeline;
use crate::words::duration;

/// A loaded model on its nodes.
pub struct Run {
    pub(crate) simulation: Simulation,
    pub(crate) scheduler: Scheduler,
    /// The settings as they were given, with the log of interventions kept up to date.
    pub(crate) settings: Settings,
    pub(crate) config: Config,
    pub(crate) timeline: Timeline,
    pub(crate) outputs: Outputs,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) georef: Option<Georef>,
    /// The real paths of its inputs, which no output may replace.
    pub(crate) files_read: Vec<PathBuf>,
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

/// Which frame is to be saved after some steps.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    None,
    /// That before the first step, which only stacks take.
    First,
    Due,
}

/// A moment of a run, to which it can return.
pub struct Mark {
    snapshot: Snapshot,
    /// The steps that had been taken.
    pub step: i32,
    /// The interventions that had been made.
    pub made: usize,
    made_at_times: usize,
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

    /// Whether it has taken its planned steps or reached its end time, or the model has aborted.
    pub fn is_over(&self) -> bool {
        self.simulation.is_aborted()
            || self.is_at_end_time()
            || self.config.steps.is_some_and(|end| self.step() >= end)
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
        action.read_files(self.simulation.model())?;
        action.check(self.simulation.model())?;
        if let Action::Load { file, .. } = &action {
            files_of(file).iter().try_for_each(|file| self.timeline.file_stamps.add(file, None))?;
        }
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
        self.start_and_plan(false)
    }

    /// Takes the first steps, until the scheduler has fixed its prediction. The run keeps no
    /// checkpoints from then on, since it is only meant to be looked at.
    pub fn predict(&mut self) -> Result {
        self.checkpoints.forgo();
        self.start_and_plan(true)?;
        while !self.is_over() && !self.scheduler.is_prediction_fixed() {
            self.advance(self.config.steps.unwrap_or(i32::MAX))?;
        }
        Ok(())
    }

    fn start_and_plan(&mut self, insists_on_probes: bool) -> Result {
        if !self.simulation.has_started() {
            let started = self.write_due_frames().and_then(|()| Ok(self.simulation.start()?));
            self.after_steps(started, Frame::First)?;
        }
        if !std::mem::replace(&mut self.is_planned, true) {
            self.make_due_changes()?;
            self.scheduler.choose_plan(&mut self.simulation, insists_on_probes)?;
        }
        Ok(())
    }

    /// Once it has started: what to say if the best plan misses the deadline.
    pub fn deadline_warning(&self) -> Option<String> {
        let deadline = self.scheduler.rules().deadline()?;
        let stepping = self.scheduler.least_stepping().filter(|&it| it > deadline)?;
        Some(format!(
            "no nodes will meet the deadline of {}: the steps take about {} at best. \
             Allow more time, or add nodes",
            duration(deadline),
            duration(stepping)
        ))
    }

    /// Steps until the run is over. `between` is called before each stretch of steps, about ten
    /// times a second, and stops the run by giving an error.
    pub fn run_to_end(&mut self, mut between: impl FnMut(&mut Run) -> Result) -> Result {
        self.start()?;
        let end = self.config.steps.unwrap_or(i32::MAX);
        while !self.is_over() && self.step() < end {
            between(self)?;
            self.advance(end)?;
        }
        Ok(())
    }

    /// Takes about a tenth of a second's worth of steps: at least one, and none past `end`.
    pub fn advance(&mut self, end: i32) -> Result {
        self.advance_towards(end, f64::INFINITY)
    }

    /// As [`Self::advance`], and no further than the first step at which the clock reads `stop`.
    fn advance_towards(&mut self, end: i32, stop: f64) -> Result {
        self.report_progress();
        self.scheduler.check_if_due(&mut self.simulation)?;
        self.begin_due_checkpoint()?;
        let (now, step, clock) = (self.time(), self.step(), self.calendar().clock.clone());
        let every = self.config.outputs.every;
        let frame = every.map_or(f64::INFINITY, |it| clock.threshold(clock.next_multiple(now, it)));
        let stop = stop.min(frame).min(self.timeline.next_stop(now));
        let (end, pause) = match clock.counts_steps() {
            true => (stop.ceil().min(end.into()) as i32, None),
            false => (end, stop.is_finite().then_some((clock, stop))),
        };
        let intervention = self.settings.at.get(self.made).map_or(i32::MAX, |next| next.step);
        let end =
            end.min(intervention).min(self.next_checkpoint()).min(self.scheduler.next_check(step));
        let stepped = self.simulation.advance(end, &Pause(pause)).map_err(Error::from);
        self.report_progress();
        self.after_steps(stepped, if self.time() >= frame { Frame::Due } else { Frame::None })
    }

    fn report_progress(&self) {
        let (step, time, seconds) = (self.step(), self.time(), self.simulation.timing().stepping);
        self.scheduler.observe_progress(Progress { step, time, seconds }, self.until());
    }

    /// A checkpoint that the model has asked for comes last, so that it covers all of its step.
    fn after_steps(&mut self, outcome: Result, frame: Frame) -> Result {
        let mut outcome = outcome.and_then(|()| self.make_due_changes());
        self.simulation.take_notes().into_iter().for_each(|it| (self.listener)(Message::Note(it)));
        if outcome.is_ok() && frame != Frame::None && self.config.outputs.every.is_some() {
            let save =
                if frame == Frame::First { Outputs::save_start } else { Outputs::save_frame };
            let stamp = self.time_stamp();
            outcome = save(&mut self.outputs, &mut self.simulation, &stamp).map_err(Error::from);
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
        for (flag, names) in [("interpolate", &settings.interpolate), ("hold", &settings.hold)] {
            for name in names.iter().filter(|name| settings.series.iter().all(|it| it.0 != **name))
            {
                note(format!("`--{flag} {name}` has no effect without a `--series {name}=FILE`"));
            }
        }
        if settings.gauge_every.is_some() && self.model().extension.gauges.is_empty() {
            note("`--gauge-every` has no effect without `--gauges`".into());
        }
    }

    pub(crate) fn due_intervention(&self) -> Option<&Intervention> {
        self.settings.at.get(self.made).filter(|it| it.step <= self.step())
    }

    /// Gives the substates their frames, and then makes the interventions: those at a time first.
    fn make_due_changes(&mut self) -> Result {
        // A run that goes on after `cpt_abort` first finishes its steering, and only then these.
        let is_any_due =
            self.due_intervention().is_some() || self.due_timed_intervention().is_some();
        if self.simulation.is_aborted() && is_any_due {
            self.save_last_checkpoint()?;
        }
        self.warn_of_spans();
        self.write_due_frames()?;
        while let Some(due) = self.due_timed_intervention() {
            self.apply_action(&due.clone())?;
            self.timeline.made += 1;
        }
        while let Some(due) = self.due_intervention() {
            self.apply_action(&due.action.clone())?;
            self.made += 1;
        }
        Ok(())
    }

    /// Writes what is to be kept of a run whose steps ended so, and gives the first error.
    pub fn finalise(&mut self, stepped: Result) -> Result {
        let stepped = stepped
            .and_then(|()| self.save_last_checkpoint())
            .and_then(|()| Ok(self.simulation.collect_timing()?));
        if stepped.is_ok() {
            self.warn_of_unmade_interventions();
        }
        // What was recorded before a fault is often what explains it, so it is kept.
        let recorded =
            self.config.outputs.records.as_ref().map_or(Ok(()), |file| self.write_records(file));
        let (stamp, can_resume) = (self.time_stamp(), self.checkpoints.outlast_the_run());
        let Run { simulation, outputs, .. } = self;
        let saved = match stepped {
            Ok(()) => outputs.finish(simulation, &stamp, can_resume),
            Err(_) => outputs.finish_early(),
        };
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
        let by_step = self.interventions().1.iter().map(ToString::to_string);
        let by_time = self.settings.at_times[self.timeline.made..].iter().map(ToString::to_string);
        let [first, others @ ..] = &by_step.chain(by_time).collect::<Vec<_>>()[..] else { return };
        let more =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let mut text =
            format!("the run ended at step {}, before `--at '{first:.60}'`{more}", self.step());
        if let (clock, Some(next)) = (&self.calendar().clock, self.interventions().1.first())
            && !clock.counts_steps()
        {
            text += &format!(
                "; `--at` counts steps, not `{0}`, unless it is written `{0}={1}`",
                clock.name(),
                next.step
            );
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
            Ok(()) if self.is_at_end_time() => "until",
            Ok(()) => "steps",
            Err(Error::Interrupted(_)) => "interrupt",
            Err(_) => "fault",
        }
    }

    /// Keeps this moment in a file without a name in `folder`.
    pub fn mark(&mut self, folder: &Path) -> Result<Mark> {
        self.finish_checkpoint()?;
        let snapshot = self.simulation.snapshot(folder)?;
        Ok(Mark { snapshot, step: self.step(), made: self.made, made_at_times: self.timeline.made })
    }

    /// The interventions up to the mark must still be the same. Later ones will be made again, and
    /// the files that the model writes are cut back.
    pub fn return_to(&mut self, mark: &Mark) -> Result {
        self.simulation.return_to(&mark.snapshot)?;
        (self.made, self.timeline.made) = (mark.made, mark.made_at_times);
        self.set_timetable()?;
        self.assume_frames(|_| true)?;
        self.make_due_changes()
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
        let all = || {
            (!model.series.is_empty())
                .then(|| format!("it records `{}`", model.series.join("`, `")))
        };
        let help = did_you_mean(name, &model.series).or_else(all).map(|help| format!("; {help}"));
        Error::Fault(format!("the model records no `{name}`{}", help.unwrap_or_default()))
    })
}
