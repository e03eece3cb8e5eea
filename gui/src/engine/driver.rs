//! The engine's loop: it handles requests, takes a few steps, and shows where it is.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use camelot_run::{Error, Result, Run, Settings};

use super::export::Recording;
use super::history::History;
use super::launcher::Launcher;
use super::probe::Probe;
use super::watcher::Watcher;
use super::{Host, Mailbox, MessageKind, Request};
use crate::document::{Document, rule_model};

/// The seconds of stepping between two looks at the requests.
const BATCH: f64 = 0.02;
/// For so long after the pointer has moved, sweeps are cut short to keep to that, at some cost in speed.
const ATTENTIVE: Duration = Duration::from_millis(1200);
/// The fewest and the most seconds between pictures.
const PICTURES: [f64; 2] = [1.0 / 30.0, 0.5];
/// At full speed, the steps get so many times what a picture costs. Drawing it is taken to cost
/// so many seconds on top of fetching it.
const STEPS_PER_PICTURE: f64 = 18.0;
const DRAWING: f64 = 0.012;
/// Work that would hold up a stroke or a pan waits until nothing has changed for so long.
const SETTLING: Duration = Duration::from_millis(100);
/// While the view keeps moving, drawing gets so many times what the steps do, since without a
/// graphics card it needs the same cores. The steps go on so long after the last move.
const DRAWING_PER_BATCH: u32 = 5;
const AFTER_A_MOVE: Duration = Duration::from_millis(150);
/// Up to so many steps a second, a space-time diagram has a row for each.
const ROWS_A_SECOND: f64 = 2000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Paused,
    Playing,
    Seeking(i32),
}

/// The speed of the run, as it was last measured.
pub struct Pace {
    pub steps_a_second: f64,
    measured_at: Instant,
    step: i32,
}

impl Pace {
    fn unknown(step: i32) -> Pace {
        Pace { steps_a_second: 0.0, measured_at: Instant::now(), step }
    }
}

pub struct Driver<'a> {
    pub run: Run,
    pub launcher: Launcher<'a>,
    pub motion: Motion,
    pub history: History,
    pub watcher: Watcher,
    pub recording: Option<Recording>,
    pub planned: Option<i32>,
    pub fault: Option<String>,
    pub drained: BTreeSet<String>,
    pub compared_files: Vec<PathBuf>,
    pub requests_handled: usize,
    pub edits_handled: usize,
    /// Orders that are meant for the step that it is on its way back to.
    deferred: Vec<Request>,
    limit: Option<f64>,
    /// When the speed limit, and a view that is moving, allow more steps.
    next_steps: Instant,
    /// When the last batch of steps ended, and how long it took.
    stepped_at: Instant,
    batch_time: Duration,
    /// The seconds that a step took in the last batch.
    step_seconds: f64,
    /// When the last picture was made.
    shown_at: Instant,
    /// The seconds that the last picture cost.
    picture_cost: f64,
    pub pace: Pace,
    is_stale: bool,
}

/// Returns when the window hangs up, or the run cannot go on.
pub fn drive(
    document: &Document,
    host: &Host,
    mailbox: &Mailbox,
    inbox: &Receiver<Request>,
) -> Result {
    let launcher = Launcher::new(document, host, mailbox)?;
    let mut run = launcher.launch(launcher.project.clone())?;
    let now = Instant::now();
    let mut driver = Driver {
        history: History::new(&run),
        shown_at: now,
        picture_cost: 0.0,
        pace: Pace::unknown(run.step()),
        planned: document.settings.steps,
        watcher: Watcher::new(&mut run)?,
        run,
        launcher,
        motion: Motion::Paused,
        recording: None,
        fault: None,
        drained: BTreeSet::new(),
        compared_files: Vec::new(),
        requests_handled: 0,
        edits_handled: 0,
        deferred: Vec::new(),
        limit: None,
        next_steps: now,
        stepped_at: now,
        batch_time: Duration::ZERO,
        step_seconds: 1.0,
        is_stale: true,
    };
    driver.set_goals(&document.settings)?;
    loop {
        match inbox.recv_timeout(driver.idle_time()) {
            Ok(first) => driver.handle_all([first].into_iter().chain(inbox.try_iter()).collect()),
            Err(RecvTimeoutError::Timeout) => driver.handle_all(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => {
                if mailbox.lock().is_starting_over {
                    driver.take_back_files();
                }
                return Ok(());
            }
        }
        if let Err(error) = driver.work() {
            driver.recover(error)?;
        }
    }
}

impl Driver<'_> {
    fn idle_time(&self) -> Duration {
        match self.motion {
            Motion::Paused if !self.is_stale && self.deferred.is_empty() => self
                .watcher
                .changed
                .map_or(Duration::MAX, |it| SETTLING.saturating_sub(it.elapsed())),
            Motion::Playing => self.next_steps.saturating_duration_since(Instant::now()),
            _ => Duration::ZERO,
        }
    }

    fn handle_all(&mut self, requests: Vec<Request>) {
        for request in std::mem::take(&mut self.deferred).into_iter().chain(requests) {
            let prepared = self.prepare_for(&request);
            let is_returning =
                matches!(self.motion, Motion::Seeking(goal) if goal <= self.history.furthest);
            let waits =
                is_returning && matches!(request, Request::Intervene(..) | Request::Export(_));
            if waits && prepared.is_ok() {
                self.deferred.push(request);
                continue;
            }
            // Moving the pointer over a running model must not slow it.
            self.is_stale |= self.motion == Motion::Paused || !matches!(request, Request::Point(_));
            self.requests_handled += 1;
            self.edits_handled += usize::from(request.is_edit());
            if let Err(error) = prepared.and_then(|()| self.handle(request)) {
                self.launcher.mailbox.busy(None);
                self.launcher.mailbox.post(MessageKind::Error, error.to_string());
            }
        }
    }

    /// The first rule that writes files needs a run with a lasting folder for them.
    fn prepare_for(&mut self, request: &Request) -> Result {
        let may_skip = self.may_skip();
        if let Request::Intervene(action, _) = request
            && let Some(model) = rule_model(action)
            && self.launcher.ensure_output_folder(&model)?
        {
            let goal = self.goal();
            self.motion = Motion::Seeking(goal);
            self.launch_again()?;
            if may_skip && self.history.marks.iter().any(|mark| mark.step <= goal) {
                self.go_back(goal)?;
            }
        }
        Ok(())
    }

    /// The step that the run is on its way to, or else the present one.
    pub fn goal(&self) -> i32 {
        match self.motion {
            Motion::Seeking(goal) if self.recording.is_none() => goal,
            _ => self.run.step(),
        }
    }

    fn handle(&mut self, request: Request) -> Result {
        match request {
            Request::Play => {
                (self.motion, self.recording, self.fault) = (Motion::Playing, None, None);
                (self.next_steps, self.pace) = (Instant::now(), Pace::unknown(self.run.step()));
            }
            Request::Pause => (self.motion, self.recording) = (Motion::Paused, None),
            Request::GoTo(step) => self.go_to(step),
            Request::Skip(steps) => self.go_to(self.goal().saturating_add(steps)),
            Request::Limit(limit) => (self.limit, self.next_steps) = (limit, Instant::now()),
            Request::Intervene(action, joins) => self.intervene(action, joins)?,
            Request::RemoveIntervention(index) => self.remove_intervention(index)?,
            Request::Restore(revision) => self.restore(revision)?,
            Request::Look(viewport) => {
                let latest = self.stepped_at + self.batch_time * DRAWING_PER_BATCH;
                self.next_steps = self.next_steps.max(latest.min(Instant::now() + AFTER_A_MOVE));
                self.watcher.look(*viewport, &mut self.run)?
            }
            Request::Observe(tables, score) => {
                for cause in self.watcher.records.observe(&self.run, &tables, score) {
                    self.launcher.mailbox.post(MessageKind::Warning, cause);
                }
            }
            Request::Protect(files) => self.compared_files = files,
            Request::Point(cell) => self.watcher.pointer = cell,
            Request::Probe(cell) => {
                self.watcher.probe = cell.map(Probe::new);
                self.watcher.record(&mut self.run)?
            }
            Request::Export(export) => self.export(export)?,
            Request::SetGoals(settings) => self.set_goals(&settings)?,
            Request::Drain(name, is_drained) => {
                self.run.scheduler().drain(&name, is_drained);
                self.drained.remove(&name);
                if is_drained {
                    self.drained.insert(name);
                }
            }
        }
        Ok(())
    }

    fn go_to(&mut self, step: i32) {
        (self.motion, self.recording, self.fault) =
            (Motion::Seeking(step.max(self.history.first)), None, None);
    }

    fn set_goals(&mut self, settings: &Settings) -> Result {
        let rules = camelot_run::request(settings, self.run.model())?.rules;
        self.run.scheduler().set_rules(rules);
        self.planned = settings.steps;
        Ok(())
    }

    fn work(&mut self) -> Result {
        // What a request has done shows before the steps that follow it.
        if self.is_stale && !matches!(self.motion, Motion::Seeking(_)) {
            self.show()?;
        }
        let ahead = self.planned.filter(|&planned| planned > self.run.step());
        let end = match self.motion {
            Motion::Paused => return self.refine_when_idle(),
            Motion::Playing if Instant::now() < self.next_steps => return Ok(()),
            Motion::Playing => ahead.unwrap_or(i32::MAX),
            // A snapshot may lie beyond that time.
            Motion::Seeking(step) if self.time_sought().is_some() => step,
            Motion::Seeking(step) => self.seek_snapshot(step).map(|()| step)?,
        };
        let stops_at_time = self.motion == Motion::Playing && !self.run.is_at_end_time();
        if self.run.step() < end && !self.run.is_aborted() {
            self.run.scheduler().set_steps(ahead);
            self.run.scheduler().discount(self.stepped_at.elapsed());
            self.take_steps(end)?;
            self.stepped_at = Instant::now();
        }
        if self.run.step() >= end
            || self.run.is_aborted()
            || self.is_at_time_sought()
            || stops_at_time && self.run.is_at_end_time()
        {
            (self.motion, self.is_stale) = (Motion::Paused, true);
            self.run.pause_clock();
            self.record_frame();
        }
        let is_unhurried = self.next_steps > Instant::now();
        let pause =
            if is_unhurried { 0.0 } else { STEPS_PER_PICTURE * (self.picture_cost + DRAWING) };
        let is_due =
            self.shown_at.elapsed().as_secs_f64() >= pause.clamp(0.9 * PICTURES[0], PICTURES[1]);
        // A window that is hidden picks nothing up.
        let is_wanted = is_due && self.launcher.mailbox.lock().status.is_none();
        if is_wanted || self.motion == Motion::Paused { self.show() } else { Ok(()) }
    }

    /// That of a film's next frame.
    fn time_sought(&self) -> Option<f64> {
        let Some(Recording::Figure(filming)) = &self.recording else { return None };
        filming.time_sought
    }

    fn is_at_time_sought(&self) -> bool {
        let clock = &self.run.calendar().clock;
        self.time_sought().is_some_and(|time| clock.has_reached(self.run.time(), time))
    }

    /// Once a paused run has been left alone, completes the diagram and makes the figures exact.
    fn refine_when_idle(&mut self) -> Result {
        if self.watcher.changed.is_none_or(|changed| changed.elapsed() < SETTLING) {
            return Ok(());
        }
        if self.replay_start(self.run.step()).is_some() {
            self.motion = Motion::Seeking(self.run.step());
            return Ok(());
        }
        self.watcher.make_exact();
        self.show()
    }

    fn take_steps(&mut self, end: i32) -> Result {
        let (first, start) = (self.run.step(), Instant::now());
        let limit = if self.motion == Motion::Playing { self.limit } else { None };
        let sweep = self.run.fused_steps().map(|steps| steps as f64);
        let is_attentive =
            self.launcher.mailbox.last_activity.lock().is_ok_and(|it| it.elapsed() < ATTENTIVE);
        let mut count = BATCH / self.step_seconds;
        if let Some(sweep) = sweep.filter(|&sweep| count > sweep || !is_attentive) {
            count = (count / sweep).floor().max(1.0) * sweep;
        }
        // A limit that cannot be reached must not cut the sweeps short.
        let binding = limit.filter(|limit| limit * self.step_seconds < 1.0);
        let count = binding.map_or(count, |limit| count.min((limit * PICTURES[0]).round()));
        let count = count.max(1.0) as i32;
        if sweep.is_none() {
            self.launcher.mailbox.busy(Some("Compiling"));
        }
        // The picture of the last step needs every state from `shown` on.
        let shown = self.watcher.first_shown(end);
        let is_slow = limit.is_some_and(|limit| limit <= ROWS_A_SECOND);
        self.watcher
            .space_rows(if first >= shown || is_slow { 1 } else { count }, &mut self.run)?;
        let last = first.saturating_add(count).min(if first < shown { shown } else { end });
        self.launcher.mailbox.printing_at(first + 1);
        let was_at_end_time = self.run.is_at_end_time();
        loop {
            match self.time_sought() {
                Some(time) => drop(self.run.advance_until(time)?),
                None => self.run.advance(self.watcher.next_stop(self.run.step()).min(last))?,
            }
            self.watcher.follow(&mut self.run)?;
            let is_over = self.run.step() >= last
                || self.run.is_aborted()
                || self.is_at_time_sought()
                || self.run.is_at_end_time() != was_at_end_time;
            if is_over || start.elapsed().as_secs_f64() > BATCH {
                break;
            }
        }
        let (taken, spent) =
            (f64::from(self.run.step() - first).max(1.0), start.elapsed().as_secs_f64());
        match sweep {
            Some(_) => (self.step_seconds, self.batch_time) = (spent / taken, start.elapsed()),
            None => self.launcher.mailbox.busy(None),
        }
        if let Some(limit) = limit {
            // Time that was lost to a slow moment is not made up for with a rush.
            let from = self.next_steps.max(start - Duration::from_secs_f64(PICTURES[0]));
            self.next_steps = from + Duration::from_secs_f64(taken / limit);
        }
        self.history.snapshot_if_due(&mut self.run, spent, self.launcher.scratch.path());
        Ok(())
    }

    fn show(&mut self) -> Result {
        self.watcher.statistics.search_for_nan(&mut self.run)?;
        let start = Instant::now();
        let (seconds, steps) =
            ((start - self.pace.measured_at).as_secs_f64(), self.run.step() - self.pace.step);
        if seconds > PICTURES[1] && steps != 0 {
            self.pace = Pace {
                steps_a_second: f64::from(steps) / seconds,
                measured_at: start,
                step: self.run.step(),
            };
        }
        let frame = self.watcher.frame(&mut self.run)?;
        let status = self.status()?;
        let is_usual = frame.is_some() && !self.watcher.statistics.has_time;
        let cost = if is_usual { start.elapsed().as_secs_f64() } else { self.picture_cost };
        let mut update = self.launcher.mailbox.lock();
        (update.status, update.frame) = (Some(status), frame.or(update.frame.take()));
        drop(update);
        self.launcher.mailbox.wake_window();
        (self.shown_at, self.picture_cost, self.is_stale) = (start, cost, false);
        Ok(())
    }

    /// A fault leaves the grid in the middle of a sweep, so this goes back to the step before it.
    fn recover(&mut self, error: Error) -> Result {
        let (step, text) = (self.run.step(), error.to_string());
        // Steering faults when its step is done, and then does so again on the way there.
        let is_again = self.fault.as_ref() == Some(&text);
        if is_again && (step <= self.history.first || matches!(error, Error::Nodes(_))) {
            return Err(error);
        }
        if !is_again {
            self.launcher.mailbox.post(MessageKind::Error, text.clone());
        }
        let step = step - i32::from(is_again);
        (self.motion, self.recording, self.fault) = (Motion::Seeking(step), None, Some(text));
        self.launcher.mailbox.busy(None);
        self.go_back(step)
    }
}
