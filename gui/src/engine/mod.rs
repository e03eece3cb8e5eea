//! The run, on a thread of its own. The window sends requests, and picks up the latest update.

mod arrows;
mod curve;
mod diagram;
mod driver;
mod export;
mod figures;
mod film;
mod history;
mod launcher;
mod model_files;
mod overlap;
mod probe;
mod profile;
mod records;
mod sampling;
mod status;
mod tables;
mod totals;
mod viewport;
mod watcher;

use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use camelot_run::{Action, Settings};
use camelot_study::Score;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::source::Sources;
use eframe::egui;

pub use self::curve::Curve;
pub use self::diagram::TIME_ROWS;
pub use self::export::Export;
pub use self::figures::{Measurement, NotFinite};
pub use self::film::{Figure, FrameSink};
pub use self::history::Revision;
pub use self::model_files::ModelFiles;
pub use self::overlap::Overlap;
pub use self::profile::Profile;
pub use self::status::Status;
pub use self::totals::Totals;
pub use self::viewport::{Frame, Plot, SampledLayers, Subject, Viewport};
pub use self::watcher::Pointed;
use crate::document::{Document, file_name};

/// Older lines make way.
pub const MOST_LINES: usize = 2000;

pub enum Request {
    /// At no more than the speed limit, until the planned last step if that is still to come.
    Play,
    Pause,
    /// Backwards or forwards, at full speed.
    GoTo(i32),
    /// From where it is going.
    Skip(i32),
    /// In steps a second.
    Limit(Option<f64>),
    /// With whether it carries on the last, as a stroke of the brush or a drag of a slider does.
    Intervene(Action, bool),
    /// Takes this entry out of the log, and works the present step out again without it.
    RemoveIntervention(usize),
    /// Puts an earlier log back, and works the present step out again under it.
    Restore(Revision),
    Look(Box<Viewport>),
    /// The tables to compare records with, each as `--observed` takes it.
    Observe(Vec<String>, Score),
    /// The files that the run is compared with, which no export may replace.
    Protect(Vec<PathBuf>),
    Point(Option<[usize; 3]>),
    Probe(Option<[usize; 3]>),
    Export(Export),
    /// The last step and the autonomic rules.
    SetGoals(Box<Settings>),
    Drain(String, bool),
}

impl Request {
    /// Whether it changes the log of interventions.
    pub fn is_edit(&self) -> bool {
        matches!(
            self,
            Request::Intervene(..) | Request::RemoveIntervention(_) | Request::Restore(_)
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum MessageKind {
    /// By the model, at about this step.
    Printed(i32),
    /// Something that was asked for has happened.
    Done,
    /// Notes and warnings stay on the screen until they are dismissed.
    Note,
    Warning,
    Error,
}

impl MessageKind {
    pub fn is_printed_after(self, step: i32) -> bool {
        matches!(self, MessageKind::Printed(at) if at > step)
    }
}

/// What all the runs of an open document have in common.
#[derive(Clone)]
pub struct Host {
    /// The program that MPI ranks run.
    pub camelot: PathBuf,
    pub window: egui::Context,
    pub files: Arc<ModelFiles>,
}

/// What the window has not picked up yet.
#[derive(Default)]
pub struct Update {
    pub status: Option<Status>,
    pub frame: Option<Frame>,
    /// What is keeping the engine from its requests, whenever that changes.
    pub activity: Option<Option<&'static str>>,
    pub lines: Vec<(MessageKind, String)>,
    /// The run has gone back, so what the model printed after this step no longer holds.
    pub unprinted: Option<i32>,
    /// The log as it was before each change of it.
    pub revisions: Vec<Revision>,
    /// Why there is no run.
    pub failure: Option<String>,
    is_unwanted: bool,
    /// Whether the next engine writes the model's files again.
    is_starting_over: bool,
}

#[derive(Clone)]
struct Mailbox {
    update: Arc<Mutex<Update>>,
    window: egui::Context,
    /// When the user last did anything, and so may be about to steer.
    last_activity: Arc<Mutex<Instant>>,
    /// The step that printed lines are marked with.
    step: Arc<AtomicI32>,
}

pub struct Engine {
    requests: Option<Sender<Request>>,
    mailbox: Mailbox,
    thread: Option<JoinHandle<()>>,
    /// To be compared with [`Status::requests_handled`].
    pub requests_sent: usize,
    /// To be compared with [`Status::edits_handled`].
    pub edits_sent: usize,
}

impl Engine {
    /// `previous` first gives up its memory and its nodes.
    pub fn start(document: Document, host: Host, previous: Option<Engine>) -> Engine {
        let (requests, inbox) = channel();
        let mailbox = Mailbox {
            update: Arc::default(),
            window: host.window.clone(),
            step: Arc::default(),
            last_activity: Arc::new(Instant::now().into()),
        };
        let own = mailbox.clone();
        let thread = camelot_runtime::spawn(move || {
            own.busy(Some("Loading"));
            drop(previous);
            // Scrubbing through frames starts many, of which only the last is wanted.
            if own.lock().is_unwanted {
                return;
            }
            let drive =
                || driver::drive(&document, &host, &own, &inbox).err().map(|it| it.to_string());
            let driven = std::panic::catch_unwind(std::panic::AssertUnwindSafe(drive));
            own.lock().failure =
                driven.unwrap_or(Some("That is a bug in camelot, not in your model".into()));
            own.busy(None);
        });
        if let Err(error) = &thread {
            mailbox.lock().failure = Some(error.to_string());
        }
        Engine {
            requests: Some(requests),
            mailbox,
            thread: thread.ok(),
            requests_sent: 0,
            edits_sent: 0,
        }
    }

    /// Has the model's files put back as they were before the run, when the engine ends.
    pub fn take_back_files(&self) {
        self.mailbox.lock().is_starting_over = true;
    }

    /// Tells the thread to end, and gives what waits for that when it is dropped.
    pub fn shut_down(&mut self) -> Engine {
        self.requests = None;
        self.mailbox.lock().is_unwanted = true;
        Engine {
            requests: None,
            mailbox: self.mailbox.clone(),
            thread: self.thread.take(),
            requests_sent: 0,
            edits_sent: 0,
        }
    }

    pub fn request(&mut self, request: Request) {
        let is_edit = request.is_edit();
        let is_sent = self.requests.as_ref().is_some_and(|requests| requests.send(request).is_ok());
        self.requests_sent += usize::from(is_sent);
        self.edits_sent += usize::from(is_sent && is_edit);
    }

    pub fn note_activity(&self) {
        self.mailbox
            .last_activity
            .lock()
            .into_iter()
            .for_each(|mut last_activity| *last_activity = Instant::now());
    }

    pub fn update(&self) -> Update {
        std::mem::take(&mut self.mailbox.lock())
    }
}

impl Drop for Engine {
    /// It waits for the steps in hand, so that no rank is left behind.
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, Update> {
        self.update.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Without a delay, egui would draw twice.
    fn wake_window(&self) {
        self.window.request_repaint_after(Duration::from_micros(1));
    }

    fn busy(&self, activity: Option<&'static str>) {
        self.lock().activity = Some(activity);
        self.wake_window();
    }

    /// It shows with the next status.
    fn post(&self, tone: MessageKind, text: String) {
        let lines = &mut self.lock().lines;
        if lines.len() >= 2 * MOST_LINES {
            lines.drain(..MOST_LINES);
        }
        lines.push((tone, text));
    }

    fn warn_of(&self, warning: &Diagnostic, sources: &Sources) {
        let file = file_name(sources.file(warning.span).name.as_ref());
        let help = warning.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        let line = sources.line(warning.span);
        self.post(MessageKind::Warning, format!("{file}:{line}: {}{help}", warning.message));
    }

    fn printing_at(&self, step: i32) {
        self.step.store(step, Relaxed);
    }

    /// Takes back what the model has printed after this step.
    fn drop_printed_after(&self, step: i32) {
        let mut update = self.lock();
        update.lines.retain(|line| !line.0.is_printed_after(step));
        update.unprinted = Some(update.unprinted.map_or(step, |earlier| earlier.min(step)));
    }
}

/// Takes what the model prints, line by line.
struct Console(Mailbox, Vec<u8>);

impl std::io::Write for Console {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.1.extend(part);
            if part.ends_with(b"\n") || self.1.len() > 1000 {
                let line = std::mem::take(&mut self.1);
                let tone = MessageKind::Printed(self.0.step.load(Relaxed));
                self.0.post(tone, String::from_utf8_lossy(&line).trim_end().into());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
