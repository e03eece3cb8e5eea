//! Runs async work for blocking callers.
//!
//! Each piece of work gets a current-thread tokio runtime on a thread of its own. The work thus
//! goes on while the caller computes, and the caller's thread never enters a runtime, so it may be
//! inside one of the user's. Thread and runtime end with the work, so there is no global one for a
//! forked process to miss.
//!
//! tokio installs no handler for the signals that stop a run. It waits for a child through a pidfd,
//! or where there is none through a SIGCHLD handler that also calls the one before it. It reaps
//! only its own children.

use std::io;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use tokio::runtime::Builder;
use tokio::sync::watch;

/// Work in progress. Dropping it asks the work to stop, and waits until it has.
pub struct Background<T> {
    stop: watch::Sender<bool>,
    thread: Option<JoinHandle<io::Result<T>>>,
}

/// Tells work that its owner wants it to end. The work then ends its child processes and returns.
#[derive(Clone)]
pub struct Stop(watch::Receiver<bool>);

impl<T: Send + 'static> Background<T> {
    pub fn spawn(work: impl AsyncFnOnce(Stop) -> T + Send + 'static) -> io::Result<Background<T>> {
        let (stop, receiver) = watch::channel(false);
        let thread = thread::Builder::new().name("launch".into()).spawn(move || {
            let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
            Ok(runtime.block_on(work(Stop(receiver))))
        })?;
        Ok(Background { stop, thread: Some(thread) })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Blocks until the work has its result. An error means that no runtime could be made.
    pub fn wait(mut self) -> io::Result<T> {
        let thread = self.thread.take().expect("only `wait` and `drop` take the thread");
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.stop.send_replace(true);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Stop {
    /// Completes once the owner has asked the work to stop.
    pub async fn requested(&self) {
        let _ = self.0.clone().wait_for(|&is_requested| is_requested).await;
    }
}
