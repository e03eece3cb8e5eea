//! Going back: snapshots within a budget, steps worked out again between them, and the log of
//! interventions that they depend on.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use camelot_run::words::count;
use camelot_run::{Action, Error, Intervention, Mark, Result, Run};

use super::MessageKind;
use super::driver::{Driver, Motion};

const BUDGET: u64 = 1 << 30;
const MOST_MARKS: usize = 120;
/// The steps between two snapshots take so many times what a snapshot costs.
const WORK_PER_SNAPSHOT: f64 = 50.0;
/// The steps between two snapshots take at least so many seconds.
const LEAST_SPACING: f64 = 0.1;
/// What a snapshot is taken to cost for each byte until one has been timed.
const SECONDS_A_BYTE: f64 = 1.5e-9;
/// A snapshot that costs fewer seconds than this is not noticed.
const QUICK: f64 = 0.02;
/// A grid of up to so many bytes takes its steps again for no more than the rows of its diagram.
const SMALL: u64 = 16 << 20;

/// A log of interventions, and how far the run had come under it.
#[derive(Clone)]
pub struct Revision {
    pub log: Arc<Vec<Intervention>>,
    pub step: i32,
    pub furthest: i32,
}

pub struct History {
    /// The step at which the run was opened, and the furthest that it has reached on this course.
    pub first: i32,
    pub furthest: i32,
    /// In the order of their steps.
    pub marks: Vec<Mark>,
    /// What the clock read at the furthest step.
    furthest_time: f64,
    /// The seconds that all steps have taken.
    pub spent: f64,
    is_small: bool,
    cost: f64,
    /// The seconds of stepping since the last snapshot.
    unsaved: f64,
}

impl History {
    pub fn new(run: &Run) -> History {
        let bytes = (run.model().cell_bytes() * run.cell_count()) as u64;
        History {
            first: run.step(),
            furthest: run.step(),
            furthest_time: run.time(),
            marks: Vec::new(),
            // Such a grid is loaded again instead.
            cost: if bytes > BUDGET / 2 { f64::INFINITY } else { bytes as f64 * SECONDS_A_BYTE },
            is_small: bytes <= SMALL,
            unsaved: 0.0,
            spent: 0.0,
        }
    }

    /// The step at which a run with an end time reaches it, as far as can be told.
    pub fn end_step(&mut self, run: &Run) -> Option<i32> {
        if run.step() == self.furthest {
            self.furthest_time = run.time();
        }
        let ratio = run.until()? / self.furthest_time;
        ratio.is_finite().then(|| (f64::from(self.furthest) * ratio.max(1.0)).round() as i32)
    }

    /// After steps that took so long.
    pub fn snapshot_if_due(&mut self, run: &mut Run, seconds: f64, folder: &Path) {
        self.furthest = self.furthest.max(run.step());
        (self.unsaved, self.spent) = (self.unsaved + seconds, self.spent + seconds);
        let is_new = self.marks.last().is_none_or(|last| last.step < run.step());
        if is_new && self.unsaved > (WORK_PER_SNAPSHOT * self.cost).max(LEAST_SPACING) {
            self.mark(run, folder);
        }
    }

    /// Without room for it, going back only takes longer.
    fn mark(&mut self, run: &mut Run, folder: &Path) {
        let start = Instant::now();
        let place = self.marks.partition_point(|mark| mark.step <= run.step());
        run.mark(folder).into_iter().for_each(|mark| self.marks.insert(place, mark));
        (self.cost, self.unsaved) = (start.elapsed().as_secs_f64(), 0.0);
        while self.marks.len() > MOST_MARKS
            || self.marks.iter().map(Mark::bytes).sum::<u64>() > BUDGET
        {
            let step = |index: usize| self.marks.get(index).map_or(i32::MAX, |mark| mark.step);
            let before = |index: usize| index.checked_sub(1).map_or(self.first, step);
            let least_missed = (0..self.marks.len()).min_by_key(|&it| step(it + 1) - before(it));
            self.marks.remove(least_missed.expect("there are too many"));
        }
    }

    /// Forgets what depends on the log from this entry on, or on the steps after this one.
    fn branch(&mut self, entry: usize, step: i32) {
        self.marks.retain(|mark| mark.made <= entry && mark.step <= step);
    }
}

impl Driver<'_> {
    /// Comes as near to a step as snapshots allow, from before it.
    pub fn seek_snapshot(&mut self, goal: i32) -> Result {
        let (now, shown) = (self.run.step(), self.watcher.first_shown(goal));
        let is_ahead = |mark: &Mark| now < mark.step && mark.step <= shown;
        match self.replay_start(goal) {
            Some(step) => self.go_back(step),
            None if goal < now => self.go_back(goal),
            None if self.may_skip() && self.history.marks.iter().any(is_ahead) => {
                self.go_back(shown)
            }
            None => Ok(()),
        }
    }

    /// Printed text, files and the probe would lack the steps up to a later snapshot.
    pub fn may_skip(&self) -> bool {
        !self.launcher.has_text && self.watcher.probe.is_none()
    }

    /// The step to go back to, if the diagram of `goal` needs rows that the run has passed.
    pub fn replay_start(&self, goal: i32) -> Option<i32> {
        let (now, shown) =
            (self.run.step(), self.watcher.first_shown(goal).max(self.history.first));
        let is_affordable = goal < now || self.history.is_small;
        (shown < now && is_affordable && self.watcher.lacks_rows_from(shown)).then_some(shown)
    }

    /// To the last snapshot up to this step, or else to the start.
    pub fn go_back(&mut self, step: i32) -> Result {
        let Some(place) = self.history.marks.iter().rposition(|mark| mark.step <= step) else {
            return self.launch_again();
        };
        if self.run.return_to(&self.history.marks[place]).is_err() {
            self.history.marks.remove(place);
            return self.launch_again();
        }
        self.launcher.mailbox.drop_printed_after(self.run.step());
        self.watcher.follow(&mut self.run)
    }

    /// Puts the files that the model has written back as they were before the run.
    pub fn take_back_files(&mut self) {
        // Their folder may have been removed, which the next launch makes good.
        if let Err(error) = self.run.reopen_files() {
            self.launcher.mailbox.post(MessageKind::Warning, error.to_string());
        }
    }

    pub fn launch_again(&mut self) -> Result {
        self.take_back_files();
        let mut project = self.launcher.project.clone();
        project.settings.at = self.run.settings().at.clone();
        let rules = self.run.scheduler().rules();
        self.run.close();
        self.run = self.launcher.launch(project)?;
        self.run.scheduler().set_rules(rules);
        self.drained.iter().for_each(|name| self.run.scheduler().drain(name, true));
        self.watcher.follow(&mut self.run)
    }

    /// What had been played beyond this step is given up; what has never been reached stays.
    /// An action that `continues` the last is undone with it.
    pub fn intervene(&mut self, action: Action, continues: bool) -> Result {
        let (step, mut index) = (self.run.step(), self.run.interventions().0.len());
        let (before, joins) = (self.revision(), continues || matches!(action, Action::Set { .. }));
        if self.motion == Motion::Paused {
            self.watcher.space_rows(1, &mut self.run)?;
            // So that undoing it is quick.
            if !continues && self.history.cost < QUICK && self.history.unsaved > 0.0 {
                self.history.mark(&mut self.run, self.launcher.scratch.path());
            }
        }
        if matches!(action, Action::Rule { .. }) {
            self.launcher.mailbox.busy(Some("Compiling"));
        }
        let model = self.run.model().clone();
        if let Err(error) = self.run.intervene(action) {
            // A new rule whose `init` faults has already taken the old one's place.
            if !Arc::ptr_eq(&model, self.run.model()) {
                self.motion = Motion::Seeking(step);
                self.go_back(step)?;
            }
            return Err(error);
        }
        self.launcher.mailbox.busy(None);
        let (made, to_come) = self.run.interventions();
        let mut log = made.to_vec();
        if let [.., before, last] = &mut log[..]
            && joins
            && before.step == step
            && join(&mut before.action, &last.action)
        {
            log.pop();
            index -= 1;
        }
        log.extend(to_come.iter().filter(|each| each.step > self.history.furthest).cloned());
        if log.len() > index + 1
            && Intervention::check_all(&self.launcher.project.model, &log).is_err()
        {
            log.truncate(index + 1);
        }
        let dropped = to_come.len() - (log.len() - index - 1);
        if dropped > 0 {
            let text = format!("This replaces {}.", count(dropped, "later intervention"));
            self.launcher.mailbox.post(MessageKind::Done, text + " Undo takes it back.");
        }
        if !continues || dropped > 0 {
            self.launcher.mailbox.lock().revisions.push(before);
        }
        self.history.branch(index, step);
        (self.history.furthest, self.fault) = (step, None);
        self.run.rewrite_interventions(log, index + 1)?;
        self.watcher.follow(&mut self.run)
    }

    pub fn remove_intervention(&mut self, index: usize) -> Result {
        let (before, mut log) = (self.revision(), self.run.settings().at.clone());
        if index >= log.len() {
            return Ok(());
        }
        log.remove(index);
        Intervention::check_all(&self.launcher.project.model, &log)
            .map_err(|error| Error::Fault(format!("A later intervention needs it: {error}")))?;
        self.launcher.mailbox.lock().revisions.push(before.clone());
        self.restore(Revision { log: log.into(), ..before })
    }

    /// Takes another log, and works out again the steps that it changes.
    pub fn restore(&mut self, Revision { log, furthest, .. }: Revision) -> Result {
        let (old, made) = (self.log(), self.run.interventions().0.len());
        let shared = old.iter().zip(&*log).take_while(|(a, b)| a == b).count();
        let firsts = [&old, &log].into_iter().filter_map(|log| log.get(shared));
        let Some(diverges) = firsts.map(|each| each.step).min() else { return Ok(()) };
        self.history.branch(shared, diverges);
        self.history.furthest = furthest.max(self.run.step());
        self.run.rewrite_interventions(log.to_vec(), made.min(shared))?;
        if diverges <= self.run.step() {
            (self.motion, self.recording, self.fault) = (Motion::Seeking(self.goal()), None, None);
            self.go_back(diverges)?;
        }
        Ok(())
    }

    fn revision(&self) -> Revision {
        Revision { log: self.log(), step: self.goal(), furthest: self.history.furthest }
    }

    /// A copy of the run's interventions, made and to come.
    fn log(&self) -> Arc<Vec<Intervention>> {
        self.run.settings().at.clone().into()
    }
}

/// Makes the first do what both do, if one action can.
fn join(first: &mut Action, second: &Action) -> bool {
    match (first, second) {
        (Action::Set { name, value }, Action::Set { name: other, value: new }) if name == other => {
            value.clone_from(new)
        }
        (
            Action::Brush { name, value, radius, path },
            Action::Brush { name: layer, value: paint, radius: reach, path: more },
        ) if (&*name, &*value, &*radius, path.last()) == (layer, paint, reach, more.first()) => {
            path.extend_from_slice(&more[1..])
        }
        _ => return false,
    }
    true
}
