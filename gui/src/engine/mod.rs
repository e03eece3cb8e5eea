//! The run, on a thread of its own. The window sends orders, and picks up the latest news.

mod driver;
mod export;
mod history;
mod sight;
mod status;

use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use camelot_run::{Action, Settings};
use eframe::egui;

pub use self::export::Export;
pub use self::sight::{Frame, Sheet, Sight, TIME_ROWS};
pub use self::status::{Ground, Status};
use crate::document::Document;

/// Older lines make way.
pub const MOST_LINES: usize = 2000;

pub enum Order {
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
    Revoke(usize),
    Look(Sight),
    Point(Option<[usize; 3]>),
    Probe(Option<[usize; 3]>),
    Export(Export),
    /// The last step and the autonomic rules.
    Aim(Box<Settings>),
    Drain(String, bool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Printed,
    Note,
    Error,
}

/// What the window has not picked up yet.
#[derive(Default)]
pub struct News {
    pub status: Option<Status>,
    pub frame: Option<Frame>,
    /// What is keeping the engine from its orders, whenever that changes.
    pub activity: Option<Option<&'static str>>,
    pub lines: Vec<(Tone, String)>,
    /// Why there is no run.
    pub failure: Option<String>,
    is_unwanted: bool,
}

#[derive(Clone)]
struct Mailbox {
    news: Arc<Mutex<News>>,
    window: egui::Context,
    /// When the user last did anything, and so may be about to steer.
    stirred: Arc<Mutex<Instant>>,
}

pub struct Engine {
    orders: Option<Sender<Order>>,
    mailbox: Mailbox,
    thread: Option<JoinHandle<()>>,
    /// To be compared with [`Status::orders_heard`].
    pub orders_sent: usize,
}

impl Engine {
    /// `previous` first gives up its memory and its nodes. `camelot` is what MPI ranks run.
    pub fn start(
        document: Document,
        camelot: PathBuf,
        window: &egui::Context,
        previous: Option<Engine>,
    ) -> Engine {
        let (orders, inbox) = channel();
        let mailbox = Mailbox {
            news: Arc::default(),
            window: window.clone(),
            stirred: Arc::new(Instant::now().into()),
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
                || driver::drive(&document, camelot, &own, &inbox).err().map(|it| it.to_string());
            let driven = std::panic::catch_unwind(std::panic::AssertUnwindSafe(drive));
            own.lock().failure =
                driven.unwrap_or(Some("That is a bug in camelot, not in your model".into()));
            own.busy(None);
        });
        if let Err(error) = &thread {
            mailbox.lock().failure = Some(error.to_string());
        }
        Engine { orders: Some(orders), mailbox, thread: thread.ok(), orders_sent: 0 }
    }

    /// Tells the thread to end, and gives what waits for that when it is dropped.
    pub fn retire(&mut self) -> Engine {
        self.orders = None;
        self.mailbox.lock().is_unwanted = true;
        Engine {
            orders: None,
            mailbox: self.mailbox.clone(),
            thread: self.thread.take(),
            orders_sent: 0,
        }
    }

    pub fn order(&mut self, order: Order) {
        let is_sent = self.orders.as_ref().is_some_and(|orders| orders.send(order).is_ok());
        self.orders_sent += usize::from(is_sent);
    }

    pub fn stir(&self) {
        self.mailbox.stirred.lock().into_iter().for_each(|mut stirred| *stirred = Instant::now());
    }

    pub fn news(&self) -> News {
        std::mem::take(&mut self.mailbox.lock())
    }
}

impl Drop for Engine {
    /// It waits for the steps in hand, so that no rank is left behind.
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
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
    fn say(&self, tone: Tone, text: String) {
        let lines = &mut self.lock().lines;
        if lines.len() >= 2 * MOST_LINES {
            lines.drain(..MOST_LINES);
        }
        lines.push((tone, text));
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
                self.0.say(Tone::Printed, String::from_utf8_lossy(&line).trim_end().into());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
