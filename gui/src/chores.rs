//! Work that the window must not wait for.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_run::Result;
use eframe::egui::Context;

use crate::command::Command;

type Chore = Box<dyn FnOnce() -> Result<Option<Command>> + Send>;

/// A thread that does chores in order. Dropping it waits for them, so that no save is lost.
pub struct Chores {
    queue: Option<Sender<Chore>>,
    results: Receiver<Option<Command>>,
    thread: Option<JoinHandle<()>>,
    pending: usize,
}

impl Chores {
    pub fn new(context: &Context) -> Chores {
        let ((queue, chores), (outbox, results)) = (channel::<Chore>(), channel());
        let context = context.clone();
        let thread = camelot_runtime::spawn(move || {
            for chore in chores {
                let _ = outbox
                    .send(chore().unwrap_or_else(|it| Some(Command::Complain(it.to_string()))));
                context.request_repaint();
            }
        });
        Chores { queue: Some(queue), results, thread: thread.ok(), pending: 0 }
    }

    pub fn add(&mut self, chore: impl FnOnce() -> Result<Option<Command>> + Send + 'static) {
        let sent = self.queue.as_ref().is_some_and(|queue| queue.send(Box::new(chore)).is_ok());
        self.pending += usize::from(sent);
    }

    pub fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// What those that have ended ask for.
    pub fn finished(&mut self) -> Vec<Command> {
        self.results.try_iter().inspect(|_| self.pending -= 1).flatten().collect()
    }
}

impl Drop for Chores {
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
