//! Going back: snapshots within a budget, steps worked out again between them, and the log of
//! interventions that they depend on.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use camelot_run::{Action, Error, Intervention, Mark, Result, Run};

use super::driver::{Driver, Motion};

const BUDGET: u64 = 1 << 30;
const MOST_MARKS: usize = 120;
/// The steps between two snapshots take so many times what one costs, and at least so many seconds.
const SPACING: [f64; 2] = [50.0, 0.1];
/// What a snapshot is taken to cost for each byte until one has been timed.
const SECONDS_A_BYTE: f64 = 1.5e-9;

pub struct History {
    /// The step at which the run was opened, and the furthest that it has reached on this course.
    pub first: i32,
    pub furthest: i32,
    /// In the order of their steps.
    pub marks: Vec<Mark>,
    pub log: Arc<Vec<Intervention>>,
    /// The seconds that all steps have taken.
    pub spent: f64,
    cost: f64,
    /// The seconds of stepping since the last snapshot.
    unsaved: f64,
}

impl History {
    pub fn new(run: &mut Run) -> History {
        let bytes = (run.simulation().model().cell_bytes() * run.simulation().cell_count()) as u64;
        History {
            first: run.step(),
            furthest: run.step(),
            marks: Vec::new(),
            log: run.settings().at.clone().into(),
            // Such a grid is loaded again instead.
            cost: if bytes > BUDGET / 2 { f64::INFINITY } else { bytes as f64 * SECONDS_A_BYTE },
            unsaved: 0.0,
            spent: 0.0,
        }
    }

    /// After steps that took so long.
    pub fn attend(&mut self, run: &mut Run, seconds: f64, folder: &Path) {
        self.furthest = self.furthest.max(run.step());
        (self.unsaved, self.spent) = (self.unsaved + seconds, self.spent + seconds);
        let is_new = self.marks.last().is_none_or(|last| last.step < run.step());
        if is_new && self.unsaved > (SPACING[0] * self.cost).max(SPACING[1]) {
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
    pub fn approach(&mut self, step: i32) -> Result {
        let now = self.run.step();
        let is_shortcut =
            self.history.marks.iter().any(|mark| now < mark.step && mark.step <= step);
        if step < now || is_shortcut { self.go_back(step) } else { Ok(()) }
    }

    /// To the last snapshot up to this step, or else to the start.
    pub fn go_back(&mut self, step: i32) -> Result {
        let place = self.history.marks.iter().rposition(|mark| mark.step <= step);
        if place.is_none_or(|place| self.run.return_to(&self.history.marks[place]).is_err()) {
            place.into_iter().for_each(|useless| drop(self.history.marks.remove(useless)));
            let mut project = self.launcher.project.clone();
            project.settings.at = self.history.log.to_vec();
            let rules = self.run.scheduler().rules();
            self.run.close();
            self.run = self.launcher.launch(project)?;
            self.run.scheduler().set_rules(rules);
            self.drained.iter().for_each(|name| self.run.scheduler().drain(name, true));
        }
        self.watcher.follow(&mut self.run)
    }

    /// What had been played beyond this step is given up; what has never been reached stays.
    pub fn intervene(&mut self, action: Action, joins: bool) -> Result {
        let (step, mut index) = (self.run.step(), self.run.interventions().0.len());
        // So that undoing it is quick.
        if !joins
            && self.motion == Motion::Paused
            && self.history.cost < 0.02
            && self.history.unsaved > 0.0
        {
            self.history.mark(&mut self.run, self.launcher.scratch.path());
        }
        if matches!(action, Action::Rule { .. }) {
            self.launcher.mailbox.busy(Some("Compiling"));
        }
        let model = self.run.simulation().model().clone();
        if let Err(error) = self.run.intervene(action) {
            // A new rule whose `init` faults has already taken the old one's place.
            if !Arc::ptr_eq(&model, self.run.simulation().model()) {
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
        self.history.branch(index, step);
        (self.history.furthest, self.fault) = (step, None);
        self.rewrite(log, index + 1)?;
        self.watcher.follow(&mut self.run)
    }

    pub fn revoke(&mut self, index: usize) -> Result {
        let (mut log, made) = (self.history.log.to_vec(), self.run.interventions().0.len());
        if index >= log.len() {
            return Ok(());
        }
        let (revoked, step) = (log.remove(index), self.run.step());
        Intervention::check_all(&self.launcher.project.model, &log)
            .map_err(|error| Error::Fault(format!("A later intervention needs it: {error}")))?;
        self.history.branch(index, revoked.step);
        self.rewrite(log, made - usize::from(index < made))?;
        if index < made {
            let goal = if let Motion::Seeking(goal) = self.motion { goal } else { step };
            (self.motion, self.fault) = (Motion::Seeking(goal), None);
            self.go_back(revoked.step)?;
        }
        Ok(())
    }

    fn rewrite(&mut self, log: Vec<Intervention>, made: usize) -> Result {
        self.history.log = log.clone().into();
        self.run.rewrite_interventions(log, made)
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
