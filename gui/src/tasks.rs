//! Work that the window must not wait for.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_run::Result;
use eframe::egui::Context;

use crate::command::Command;

type Task = Box<dyn FnOnce() -> Result<Option<Command>> + Send>;

/// A thread that does tasks in order. Dropping it waits for them, so that no save is lost.
pub struct TaskThread {
    queue: Option<Sender<Task>>,
    results: Receiver<Option<Command>>,
    thread: Option<JoinHandle<()>>,
    pending: usize,
}

impl TaskThread {
    pub fn new(context: &Context) -> TaskThread {
        let ((queue, tasks), (outbox, results)) = (channel::<Task>(), channel());
        let context = context.clone();
        let thread = camelot_runtime::spawn(move || {
            for task in tasks {
                let _ = outbox
                    .send(task().unwrap_or_else(|it| Some(Command::Complain(it.to_string()))));
                context.request_repaint();
            }
        });
        TaskThread { queue: Some(queue), results, thread: thread.ok(), pending: 0 }
    }

    /// One whose tasks lose nothing if the program ends under them.
    pub fn detached(context: &Context) -> TaskThread {
        let mut tasks = TaskThread::new(context);
        tasks.thread = None;
        tasks
    }

    pub fn add(&mut self, task: impl FnOnce() -> Result<Option<Command>> + Send + 'static) {
        let sent = self.queue.as_ref().is_some_and(|queue| queue.send(Box::new(task)).is_ok());
        self.pending += usize::from(sent);
    }

    pub fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// The commands of the tasks that have ended since the last call.
    pub fn finished(&mut self) -> Vec<Command> {
        self.results.try_iter().inspect(|_| self.pending -= 1).flatten().collect()
    }
}

impl Drop for TaskThread {
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
