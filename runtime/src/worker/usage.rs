//! Where a node's time goes, and which of its rows take it.

use std::time::{Duration, Instant};

use camelot_engine::system::os;

use crate::protocol::Usage;
use crate::system::thread_seconds;

/// Counting what is awake takes as long as a step of a sleeping grid, so it is done seldom.
const BETWEEN_PROFILES: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Meter {
    usage: Usage,
    /// The wall time and the thread's time at which computing began or went on.
    mark: Option<(Instant, f64)>,
    /// A node on its own has nobody to share with, and is spared the system calls.
    is_one_of_many: bool,
    /// A GPU works whether or not its node's thread has a processor.
    is_on_gpu: bool,
    profiled: Option<Instant>,
    /// For how long the thread had run by then, and had waited for a processor.
    scheduled: Option<[f64; 2]>,
    /// The seconds that it waited for each that it ran, between the last two such readings.
    queueing: f64,
}

impl Meter {
    pub fn new(is_on_gpu: bool) -> Meter {
        Meter { is_on_gpu, ..Meter::default() }
    }

    pub fn start(&mut self, is_one_of_many: bool) {
        self.is_one_of_many = is_one_of_many;
        self.mark = Some(self.now());
    }

    fn now(&self) -> (Instant, f64) {
        (Instant::now(), if self.is_one_of_many { thread_seconds() } else { 0.0 })
    }

    /// Moves the mark, and gives the wall time and the thread's time since the last.
    fn lap(&mut self) -> (f64, f64) {
        let now = self.now();
        let before = self.mark.replace(now).unwrap_or(now);
        ((now.0 - before.0).as_secs_f64(), now.1 - before.1)
    }

    fn count_computing(&mut self) {
        let (wall, running) = self.lap();
        self.usage.computing += wall;
        self.usage.running += if self.is_one_of_many && !self.is_on_gpu { running } else { wall };
    }

    pub fn wait<T>(&mut self, waiting: impl FnOnce() -> T) -> T {
        self.count_computing();
        let result = waiting();
        self.usage.waiting += self.lap().0;
        result
    }

    fn read_queueing(&mut self) {
        let now =
            os::run_queue_seconds().filter(|_| !self.is_on_gpu).map(|it| [thread_seconds(), it]);
        if let (Some(before), Some([ran, waited])) =
            (std::mem::replace(&mut self.scheduled, now), now)
        {
            self.queueing = (waited - before[1]) / (ran - before[0]).max(f64::MIN_POSITIVE);
        }
    }

    pub fn stop(&mut self, profile: impl FnOnce() -> Vec<f64>) {
        if self.is_one_of_many && self.profiled.is_none_or(|last| last.elapsed() > BETWEEN_PROFILES)
        {
            self.profiled = Some(Instant::now());
            self.usage.profile = profile();
            self.read_queueing();
        }
        self.count_computing();
    }

    pub fn forget(&mut self) {
        self.usage = Usage::default();
    }

    /// Since this was last called.
    pub fn take(&mut self, rank: usize) -> Usage {
        // A node whose sweeps are short loses its processor while it waits for halos, and so
        // computes at full speed but late.
        self.usage.computing = self.usage.computing.max(self.usage.running * (1.0 + self.queueing));
        Usage { rank, ..std::mem::take(&mut self.usage) }
    }
}
