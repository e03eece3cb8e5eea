//! Where a node's time goes, and which of its rows take it.

use std::time::{Duration, Instant};

use camelot_codegen::Program;
use serde::{Deserialize, Serialize};

use crate::cluster::thread_seconds;
use crate::storage::Slab;
use crate::sweep::{Activity, cost_when_following};

const BANDS: usize = 32;
/// Counting what is awake takes as long as a step of a sleeping grid, so it is done seldom.
const BETWEEN_PROFILES: Duration = Duration::from_millis(40);

/// Times are in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub rank: usize,
    pub computing: f64,
    /// For halos.
    pub waiting: f64,
    /// The part of `computing` for which the node's first thread had a processor.
    pub running: f64,
    /// The relative cost of equal bands of its rows; a single one if they are alike. Empty if it
    /// was not looked at.
    pub profile: Vec<f64>,
}

#[derive(Default)]
pub struct Meter {
    usage: Usage,
    /// The wall time and the thread's time at which computing began or went on.
    mark: Option<(Instant, f64)>,
    /// A node on its own has nobody to share with, and is spared the system calls.
    is_one_of_many: bool,
    profiled: Option<Instant>,
}

impl Meter {
    pub fn start(&mut self, is_one_of_many: bool) {
        (self.usage, self.is_one_of_many) = (Usage::default(), is_one_of_many);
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
        self.usage.running += if self.is_one_of_many { running } else { wall };
    }

    /// The seconds of computing so far.
    pub fn computed(&self) -> f64 {
        self.usage.computing + self.mark.map_or(0.0, |mark| mark.0.elapsed().as_secs_f64())
    }

    pub fn wait<T>(&mut self, waiting: impl FnOnce() -> T) -> T {
        self.count_computing();
        let result = waiting();
        self.usage.waiting += self.lap().0;
        result
    }

    pub fn finish(
        &mut self,
        rank: usize,
        slab: &Slab,
        activity: Option<(&Activity, &Program)>,
    ) -> Usage {
        if self.is_one_of_many && self.profiled.is_none_or(|last| last.elapsed() > BETWEEN_PROFILES)
        {
            self.profiled = Some(Instant::now());
            self.usage.profile = activity.map_or(vec![1.0], |activity| profile(slab, activity));
        }
        self.count_computing();
        Usage { rank, ..std::mem::take(&mut self.usage) }
    }
}

fn profile(slab: &Slab, (activity, program): (&Activity, &Program)) -> Vec<f64> {
    let own = &slab.own[slab.grid.cut];
    let count = BANDS.min(own.len().div_ceil(slab.grid.unit()));
    let end = |band: usize| own.start + (own.len() * band / count) as isize;
    let costs = (0..count).map(|band| {
        let area = slab.grid.slab(end(band)..end(band + 1));
        let (rows, vectors) =
            (area[1].len() * area[2].len(), area[0].len().div_ceil(program.vector_cells));
        // Bands differ by a row, which the planner takes them not to.
        cost_when_following(program, activity.count(slab, &area), rows, vectors)
            / area[slab.grid.cut].len() as f64
    });
    costs.collect()
}
