//! One sweep: several steps over a node's slab, tile by tile.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use camelot_codegen::Program;
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::activity::Activity;
use super::readings::SweepReadings;
use super::ring::Workspace;
use super::{sleep, tile};
use crate::cpu::kernel::Native;
use crate::cpu::schedule::Schedule;
use crate::effects::Report;
use crate::error::Result;
use crate::geometry::Area;
use crate::reduce::Accumulator;
use crate::stages::Stage;
use crate::storage::Slab;
use crate::system::{ThreadPool, lock};

pub struct Sweep<'a> {
    pub model: &'a Model,
    pub world: &'a World,
    pub program: &'a Program,
    pub native: &'a Native,
    pub schedule: &'a Schedule,
    pub slab: &'a Slab,
    /// The part of the slab to compute.
    pub area: &'a Area,
    pub stages: &'a [Stage],
    pub accumulators: &'a [Accumulator],
    pub readings: &'a SweepReadings,
    /// Without it every cell is awake.
    pub before: Option<&'a Activity>,
    /// Where to note what is awake afterwards, if that is wanted.
    pub after: Option<&'a Activity>,
    pub report: &'a Mutex<Report>,
    /// Set if any tile has few enough cells awake to skip the others.
    pub has_slept: &'a AtomicBool,
}

/// How much of the slab seems to be awake.
#[derive(Clone, Copy, PartialEq)]
pub enum Forecast {
    Quiet,
    Mixed,
    Busy,
}

/// The rows from which a forecast is made.
const SAMPLES: usize = 8;

impl Sweep<'_> {
    /// There is a workspace for each thread of the pool. `poll` is called between tiles.
    pub fn run(
        self,
        pool: &ThreadPool,
        workspaces: &[Mutex<Workspace>],
        poll: &(dyn Fn() + Sync),
    ) -> Result<()> {
        let ((tiles, wave), failure) = (self.tiles(), Mutex::new(Ok(())));
        pool.for_each(tiles.len(), self.schedule.threads, |thread, index| {
            if let Err(error) =
                tile::run(&self, &tiles[index], wave, &mut lock(&workspaces[thread]))
            {
                *lock(&failure) = Err(error);
            }
            poll();
        });
        std::mem::replace(&mut *lock(&failure), Ok(()))
    }

    /// Takes the first step on a sample of rows, into the spare planes, to see what is awake.
    pub fn forecast(&self, workspace: &Mutex<Workspace>) -> Result<Forecast> {
        let first_step = self.stages[..self.program.kernels.len()].iter();
        let stages: Vec<_> =
            first_step.map(|stage| Stage { accumulators: 0..0, ..stage.clone() }).collect();
        let after = Activity::new(self.slab, self.program.vector_cells);
        let trial = Sweep {
            stages: &stages,
            accumulators: &[],
            readings: &SweepReadings::default(),
            after: Some(&after),
            report: &Mutex::default(),
            has_slept: &AtomicBool::default(),
            ..*self
        };
        let (tiles, mut samples) =
            (Sweep { has_slept: trial.has_slept, ..*self }.tiles().0, Vec::new());
        for sample in 0..if tiles.is_empty() { 0 } else { SAMPLES } {
            // Irrational strides spread the samples over every axis.
            let pick = |count: usize, stride: f64| {
                (((sample as f64 + 0.5) * stride).fract() * count as f64) as usize
            };
            let [cells, rows, slices] = tiles[pick(tiles.len(), 1.0 / SAMPLES as f64)].clone();
            let [row, slice] = [(rows, 0.755), (slices, 0.618)]
                .map(|(range, stride)| range.start + pick(range.len(), stride) as isize);
            let area = [cells, row..row + 1, slice..slice + 1];
            if !samples.contains(&area) {
                samples.push(area);
            }
        }
        let rows = samples.len();
        samples
            .iter()
            .try_for_each(|area| tile::run(&trial, area, [1; 2], &mut lock(workspace)))?;
        let all: usize =
            samples.iter().map(|area| area[0].len().div_ceil(self.program.vector_cells)).sum();
        Ok(match after.awake.total() {
            1.. if self.schedule.circles => Forecast::Busy,
            busy if sleep::is_worthwhile(self.program, 2 * busy, rows, all / rows.max(1)) => {
                Forecast::Quiet
            }
            busy if 4 * busy < 3 * all => Forecast::Mixed,
            _ => Forecast::Busy,
        })
    }

    /// Each tile, and the rows and slices that its wave moves on by.
    fn tiles(&self) -> (Vec<Area>, [usize; 2]) {
        let (own, schedule) = (self.area, self.schedule);
        let reach = (0..self.stages.len()).map(|stage| self.reach(stage)[2]).sum();
        let awake = self.before.filter(|before| !before.is_hopeful).and_then(|before| {
            let is_sparse = |busy, rows| {
                sleep::is_worthwhile(self.program, 2 * busy, rows, before.vectors_per_row)
            };
            before.bands(self.slab, own, schedule, reach, is_sparse)
        });
        self.has_slept.fetch_or(awake.is_some(), Relaxed);
        let (bands, is_sparse) = awake.unwrap_or((vec![own[2].clone()], false));
        let shape = if is_sparse { &schedule.sparse } else { &schedule.dense };
        let mut tiles = Vec::new();
        for band in bands {
            let area = [own[0].clone(), own[1].clone(), band];
            let mut counts = shape
                .counts(if is_sparse { own } else { &area }.each_ref().map(Range::len), schedule);
            counts[2] = if is_sparse { 1 } else { counts[2] };
            let parts = |axis: usize| {
                let unit = if axis == 0 { schedule.alignment } else { 1 };
                let (range, units) = (&area[axis], area[axis].len().div_ceil(unit));
                let end = move |index: usize| {
                    range.end.min(range.start + (units * index / counts[axis] * unit) as isize)
                };
                (0..counts[axis]).map(move |index| end(index)..end(index + 1))
            };
            for (slices, rows) in
                parts(2).flat_map(|slices| parts(1).map(move |rows| (slices.clone(), rows)))
            {
                tiles.extend(parts(0).map(|cells| [cells, rows.clone(), slices.clone()]));
            }
        }
        tiles.retain(|tile| tile.iter().all(|range| !range.is_empty()));
        (tiles, shape.wave)
    }

    pub fn reach(&self, stage: usize) -> [usize; 3] {
        self.program.kernels[self.stages[stage].process].stencil.reach
    }
}
