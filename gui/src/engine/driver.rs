//! The engine's loop: it hears orders, takes a few steps, and shows where it is.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use camelot_run::{Context, Error, Message, Project, Result, Run, Settings};
use camelot_scheduler::Kind;
use tempfile::TempDir;

use super::export::Film;
use super::history::History;
use super::sight::Watcher;
use super::{Console, Mailbox, Order, Tone};
use crate::document::{Document, Origin};

/// The seconds of stepping between two looks at the orders.
const BATCH: f64 = 0.02;
/// For so long after the pointer has moved, sweeps are cut short to keep to that, at some cost in speed.
const ATTENTIVE: Duration = Duration::from_millis(1200);
/// The fewest and the most seconds between pictures.
const PICTURES: [f64; 2] = [1.0 / 30.0, 0.5];
/// At full speed, the steps get so many times what a picture costs. Drawing it is taken to cost
/// so many seconds on top of fetching it.
const STEPS_PER_PICTURE: f64 = 18.0;
const DRAWING: f64 = 0.012;

#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Paused,
    Playing,
    Seeking(i32),
}

pub struct Driver<'a> {
    pub run: Run,
    pub launcher: Launcher<'a>,
    pub motion: Motion,
    pub history: History,
    pub watcher: Watcher,
    pub film: Option<Film>,
    pub planned: Option<i32>,
    pub fault: Option<String>,
    pub drained: BTreeSet<String>,
    pub orders_heard: usize,
    /// Orders that are meant for the step that it is on its way back to.
    deferred: Vec<Order>,
    limit: Option<f64>,
    /// When the speed limit allows more steps.
    next_steps: Instant,
    /// Of the last batch.
    step_seconds: f64,

    /// When the last picture was made, and what it cost.
    shown: (Instant, f64),
    /// Steps a second, as last found; and when, and at which step, that was.
    pub pace: (f64, Instant, i32),
    is_stale: bool,
}

/// What it takes to start the run, and to start it again.
pub struct Launcher<'a> {
    pub project: Project,
    camelot: PathBuf,
    pub mailbox: &'a Mailbox,
    /// For the model's own files, unless the settings name a folder, and for snapshots.
    pub scratch: TempDir,
}

impl Launcher<'_> {
    pub fn launch(&self, project: Project) -> Result<Run> {
        self.mailbox.busy(Some("Loading"));
        let mut run = project.launch(context(self.mailbox, &self.camelot))?;
        self.mailbox.busy(Some("Compiling"));
        let started = run.start();
        self.mailbox.busy(None);
        started.map(|()| run)
    }
}

fn context(mailbox: &Mailbox, camelot: &std::path::Path) -> Context {
    let (own, console) = (mailbox.clone(), Console(mailbox.clone(), Vec::new()));
    let listener = move |message: Message| match message {
        Message::Note(note) => own.say(Tone::Note, note.text),
        Message::Event(event) if matches!(event.kind, Kind::Warning | Kind::Failure) => {
            own.say(Tone::Error, event.reason.clone())
        }
        _ => {}
    };
    Context {
        listener: Arc::new(listener),
        console: Some(Box::new(console)),
        executable: Some(camelot.into()),
        is_watched: true,
        ..Context::default()
    }
}

/// Returns when the window hangs up, or the run cannot go on.
pub fn drive(
    document: &Document,
    camelot: PathBuf,
    mailbox: &Mailbox,
    inbox: &Receiver<Order>,
) -> Result {
    let scratch = tempfile::Builder::new().prefix("camelot-").tempdir()?;
    let mut project = match &document.origin {
        Origin::Checkpoint => Project::of_checkpoint(&document.model, document.settings.clone())?,
        _ => {
            let text = document.first_text();
            Project::of_source(&document.model, text, Settings::default(), &Context::default())?
        }
    };
    project.settings = document.sized(project.model.dimension).without_outputs();
    project.settings.at = document.log().into();
    project.settings.out.get_or_insert(scratch.path().into());
    // A picture's settings that do not suit the model are no reason not to run it.
    (project.settings.shade, project.settings.range) = Default::default();
    (project.settings.steps, project.settings.deadline) = (None, None);
    let launcher = Launcher { project, camelot, mailbox, scratch };
    let mut run = launcher.launch(launcher.project.clone())?;
    let now = Instant::now();
    let mut driver = Driver {
        history: History::new(&mut run),
        shown: (now, 0.0),
        pace: (0.0, now, run.step()),
        planned: document.settings.steps,
        run,
        launcher,
        motion: Motion::Paused,
        watcher: Watcher::default(),
        film: None,
        fault: None,
        drained: BTreeSet::new(),
        orders_heard: 0,
        deferred: Vec::new(),
        limit: None,
        next_steps: now,
        step_seconds: 1.0,

        is_stale: true,
    };
    driver.aim(&document.settings)?;
    driver.watcher.follow(&mut driver.run)?;
    loop {
        match inbox.recv_timeout(driver.idle_time()) {
            Ok(first) => driver.hear([first].into_iter().chain(inbox.try_iter()).collect()),
            Err(RecvTimeoutError::Timeout) => driver.hear(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        if let Err(error) = driver.work() {
            driver.recover(error)?;
        }
    }
}

impl Driver<'_> {
    fn idle_time(&self) -> Duration {
        match self.motion {
            Motion::Paused if !self.is_stale && self.deferred.is_empty() => Duration::MAX,
            Motion::Playing => self.next_steps.saturating_duration_since(Instant::now()),
            _ => Duration::ZERO,
        }
    }

    fn hear(&mut self, orders: Vec<Order>) {
        for order in std::mem::take(&mut self.deferred).into_iter().chain(orders) {
            let is_returning =
                matches!(self.motion, Motion::Seeking(goal) if goal <= self.history.furthest);
            if is_returning && matches!(order, Order::Intervene(..) | Order::Export(_)) {
                self.deferred.push(order);
                continue;
            }
            // Moving the pointer over a running model must not slow it.
            self.is_stale |= self.motion == Motion::Paused || !matches!(order, Order::Point(_));
            self.orders_heard += 1;
            if let Err(error) = self.obey(order) {
                self.launcher.mailbox.busy(None);
                self.launcher.mailbox.say(Tone::Error, error.to_string());
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result {
        match order {
            Order::Play => {
                (self.motion, self.film, self.fault) = (Motion::Playing, None, None);
                (self.next_steps, self.pace) =
                    (Instant::now(), (0.0, Instant::now(), self.run.step()));
            }
            Order::Pause => (self.motion, self.film) = (Motion::Paused, None),
            Order::GoTo(step) => self.go_to(step),
            Order::Skip(steps) => self.go_to(match self.motion {
                Motion::Seeking(goal) if self.film.is_none() => goal.saturating_add(steps),
                _ => self.run.step().saturating_add(steps),
            }),
            Order::Limit(limit) => (self.limit, self.next_steps) = (limit, Instant::now()),
            Order::Intervene(action, joins) => self.intervene(action, joins)?,
            Order::Revoke(index) => self.revoke(index)?,
            Order::Look(sight) => self.watcher.look(sight),
            Order::Point(cell) => self.watcher.pointer = cell,
            Order::Probe(cell) => self.watcher.probe(cell, &mut self.run)?,
            Order::Export(export) => self.export(export)?,
            Order::Aim(settings) => self.aim(&settings)?,
            Order::Drain(name, is_drained) => {
                self.run.scheduler().drain(&name, is_drained);
                self.drained.remove(&name);
                self.drained.extend(is_drained.then_some(name));
            }
        }
        Ok(())
    }

    fn go_to(&mut self, step: i32) {
        (self.motion, self.film, self.fault) =
            (Motion::Seeking(step.max(self.history.first)), None, None);
    }

    fn aim(&mut self, settings: &Settings) -> Result {
        let rules = camelot_run::request(settings, self.run.simulation().model())?.rules;
        self.run.scheduler().set_rules(rules);
        self.planned = settings.steps;
        Ok(())
    }

    fn work(&mut self) -> Result {
        // What an order has done shows before the steps that follow it.
        if self.is_stale && !matches!(self.motion, Motion::Seeking(_)) {
            self.show()?;
        }
        let ahead = self.planned.filter(|&planned| planned > self.run.step());
        let end = match self.motion {
            Motion::Paused => return Ok(()),
            Motion::Playing if Instant::now() < self.next_steps => return Ok(()),
            Motion::Playing => ahead.unwrap_or(i32::MAX),
            Motion::Seeking(step) => self.approach(step).map(|()| step)?,
        };
        if self.run.step() < end && !self.run.simulation().is_aborted() {
            self.run.scheduler().set_steps(ahead);
            self.take_steps(end)?;
        }
        if self.run.step() >= end || self.run.simulation().is_aborted() {
            (self.motion, self.is_stale) = (Motion::Paused, true);
            self.run.simulation().pause_clock();
            self.shoot()?;
        }
        let is_unhurried = self.next_steps > Instant::now();
        let pause = if is_unhurried { 0.0 } else { STEPS_PER_PICTURE * (self.shown.1 + DRAWING) };
        let is_due =
            self.shown.0.elapsed().as_secs_f64() >= pause.clamp(0.9 * PICTURES[0], PICTURES[1]);
        // A window that is hidden picks nothing up.
        let is_wanted = is_due && self.launcher.mailbox.lock().status.is_none();
        if is_wanted || self.motion == Motion::Paused { self.show() } else { Ok(()) }
    }

    fn take_steps(&mut self, end: i32) -> Result {
        let (first, start) = (self.run.step(), Instant::now());
        let limit = self.limit.filter(|_| self.motion == Motion::Playing);
        let sweep = self.run.simulation().schedule().map(|schedule| schedule.fused as f64);
        let is_attentive =
            self.launcher.mailbox.stirred.lock().is_ok_and(|it| it.elapsed() < ATTENTIVE);
        let mut count = BATCH / self.step_seconds;
        if let Some(sweep) = sweep.filter(|&sweep| count > sweep || !is_attentive) {
            count = (count / sweep).floor().max(1.0) * sweep;
        }
        // In one dimension each batch is a row of the picture.
        let seconds =
            if self.run.simulation().model().dimension == 1 { 0.0005 } else { PICTURES[0] };
        // A limit that cannot be reached must not cut the sweeps short.
        let binding = limit.filter(|limit| limit * self.step_seconds < 1.0);
        let count = binding.map_or(count, |limit| count.min((limit * seconds).round())).max(1.0);
        if sweep.is_none() {
            self.launcher.mailbox.busy(Some("Compiling"));
        }
        self.run.advance(end.min(first.saturating_add(count as i32)))?;
        let (taken, spent) =
            (f64::from(self.run.step() - first).max(1.0), start.elapsed().as_secs_f64());
        match sweep {
            Some(_) => self.step_seconds = spent / taken,
            None => self.launcher.mailbox.busy(None),
        }
        if let Some(limit) = limit {
            // Time that was lost to a slow moment is not made up for with a rush.
            let from = self.next_steps.max(start - Duration::from_secs_f64(PICTURES[0]));
            self.next_steps = from + Duration::from_secs_f64(taken / limit);
        }
        self.watcher.follow(&mut self.run)?;
        self.history.attend(&mut self.run, spent, self.launcher.scratch.path());
        Ok(())
    }

    fn show(&mut self) -> Result {
        let start = Instant::now();
        let (seconds, steps) = ((start - self.pace.1).as_secs_f64(), self.run.step() - self.pace.2);
        if seconds > PICTURES[1] && steps != 0 {
            self.pace = (f64::from(steps) / seconds, start, self.run.step());
        }
        let frame = self.watcher.frame(&mut self.run)?;
        let status = self.status()?;
        let cost = if frame.is_some() { start.elapsed().as_secs_f64() } else { self.shown.1 };
        let mut news = self.launcher.mailbox.lock();
        (news.status, news.frame) = (Some(status), frame.or(news.frame.take()));
        drop(news);
        self.launcher.mailbox.wake_window();
        (self.shown, self.is_stale) = ((start, cost), false);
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
            self.launcher.mailbox.say(Tone::Error, text.clone());
        }
        let step = step - i32::from(is_again);
        (self.motion, self.film, self.fault) = (Motion::Seeking(step), None, Some(text));
        self.launcher.mailbox.busy(None);
        self.go_back(step)
    }
}
