//! Threads that persist, and meet once a sweep.
//!
//! A sweep of a small grid takes microseconds, less than waking a sleeping thread. So a thread
//! that has just worked stays awake for a moment, and the caller never waits for one to start.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const STAYS_AWAKE: Duration = Duration::from_micros(500);

type Job<'a> = &'a (dyn Fn(usize) + Sync);

pub struct ThreadPool {
    board: Arc<Board>,
    helpers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Board {
    /// A helper holds the read lock for as long as it uses the job.
    job: RwLock<Option<Job<'static>>>,
    posted: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

impl ThreadPool {
    /// `threads` counts the caller's.
    pub fn new(threads: usize) -> Result<ThreadPool> {
        let mut pool = ThreadPool { board: Arc::default(), helpers: Vec::new() };
        for index in 1..threads {
            let board = pool.board.clone();
            pool.helpers.push(spawn(move || board.serve(index))?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    /// Calls `work(thread, item)` for each of `count` items, on up to `threads` threads. A thread
    /// starts on the same share every time, whose cells its cache has, and then helps the others.
    pub fn for_each(&self, count: usize, threads: usize, work: impl Fn(usize, usize) + Sync) {
        let threads = threads.min(count).min(self.threads());
        if threads <= 1 {
            return (0..count).for_each(|item| work(0, item));
        }
        let taken: Vec<_> = (0..count).map(|_| AtomicBool::new(false)).collect();
        self.run(threads, &|thread| {
            if thread >= threads {
                return;
            }
            let share = thread * count / threads..(thread + 1) * count / threads;
            let order = share.chain((0..count).rev());
            order
                .filter(|&item| !taken[item].swap(true, SeqCst))
                .for_each(|item| work(thread, item));
        });
    }

    /// Runs `job(0)`, and offers `job(i)` to each helper until that returns.
    fn run(&self, threads: usize, job: Job) {
        // SAFETY: the job is taken off the board before this function is left, panic or not, and
        // that waits for the lock that each helper holds while it uses the job.
        let job = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
        self.board.post(Some(job));
        self.board.posted.fetch_add(1, SeqCst);
        self.helpers[..threads - 1].iter().for_each(|helper| helper.thread().unpark());
        self.board.attempt(job, 0);
        self.board.post(None);
        assert!(!self.board.panicked.load(SeqCst), "a thread panicked");
    }
}

impl Board {
    fn post(&self, job: Option<Job<'static>>) {
        let lock = soon(|| self.job.try_write().ok());
        *lock.unwrap_or_else(|| self.job.write().expect("panics are caught")) = job;
    }

    fn attempt(&self, job: Job, thread: usize) {
        if catch_unwind(AssertUnwindSafe(|| job(thread))).is_err() {
            self.panicked.store(true, SeqCst);
        }
    }

    fn serve(&self, thread: usize) {
        let mut seen = 0;
        while !self.closed.load(SeqCst) {
            match soon(|| Some(self.posted.load(SeqCst)).filter(|&posted| posted != seen)) {
                Some(posted) => {
                    seen = posted;
                    let lock = self.job.read().expect("panics are caught");
                    lock.iter().for_each(|job| self.attempt(*job, thread));
                }
                None => thread::park(),
            }
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        self.board.posted.fetch_add(1, SeqCst);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            let _ = helper.join();
        }
    }
}

/// A thread with stack enough for any model.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let builder = thread::Builder::new().stack_size(carpet_lang::limits::STACK);
    builder.spawn(work).map_err(Error::Thread)
}

/// The next message, or `None` if the sender is gone.
pub fn receive<T>(receiver: &Receiver<T>) -> Option<T> {
    receive_within(receiver, Duration::MAX)
}

pub fn receive_within<T>(receiver: &Receiver<T>, patience: Duration) -> Option<T> {
    let start = Instant::now();
    let early = soon(|| match receiver.try_recv() {
        Err(TryRecvError::Empty) if start.elapsed() < patience => None,
        tried => Some(tried.ok()),
    });
    early.unwrap_or_else(|| receiver.recv_timeout(patience.saturating_sub(start.elapsed())).ok())
}

/// Polls for a moment, giving way to any thread that needs the core.
fn soon<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        for _ in 0..32 {
            if let Some(found) = poll() {
                return Some(found);
            }
            std::hint::spin_loop();
        }
        if start.elapsed() > STAYS_AWAKE {
            return None;
        }
        thread::yield_now();
    }
}
