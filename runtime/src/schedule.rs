//! Chooses how many steps a sweep takes and how large its tiles are. Only speed depends on it.
//!
//! A tile computes a margin of its neighbours' cells too, which shrinks with every step. More
//! steps spread the cost of moving cells in and out of the cache, but widen that margin.

use carpet_lang::{Program, Stored};
use serde::{Deserialize, Serialize};

use crate::geometry::{Grid, PIECE, Partition};

/// A row of a tile has a bit for each vector in a 64-bit mask.
pub const MOST_VECTORS: usize = 64;
/// The rows that one call of a kernel works on should stay in the first-level cache, and a
/// tile's rings in the second.
const FIRST_CACHE: usize = 32 << 10;
const SECOND_CACHE: usize = 640 << 10;
const MOST_SLICES: usize = 4096;

/// What the user has fixed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    pub fuse: Option<usize>,
    /// The most cells along x, and along each other axis.
    pub tile: Option<[usize; 2]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// The most steps in a sweep.
    pub fused: usize,
    /// The most cells of a tile on each axis.
    pub tile: [usize; 3],
    /// Tiles start at multiples of this along x.
    pub alignment: usize,
    /// The slices that each step moves on by before the next one follows.
    pub wave: usize,
    pub threads: usize,
}

/// What a schedule is chosen for.
pub struct Job<'a> {
    pub program: &'a Program,
    pub grid: &'a Grid,
    pub partition: &'a Partition,
    pub threads: usize,
    pub has_reductions: bool,
    pub tuning: Tuning,
}

/// How far one step reaches along each axis.
pub fn step_reach(program: &Program) -> [usize; 3] {
    [0, 1, 2].map(|axis| program.kernels.iter().map(|kernel| kernel.footprint.reach[axis]).sum())
}

impl Job<'_> {
    /// `None` if a single step reaches further than a tile is wide.
    pub fn schedule(&self) -> Option<Schedule> {
        let steps = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];
        let steps = steps.into_iter().filter(|&steps| self.halo_fits(steps));
        let steps: Vec<_> =
            self.tuning.fuse.map_or(steps.collect(), |most| (1..=most.min(256)).rev().collect());
        let mut candidates = steps.into_iter().filter_map(|fused| self.best_with(fused));
        let best = match self.tuning.fuse {
            Some(_) => candidates.next(),
            None => candidates.min_by(|a, b| a.0.total_cmp(&b.0)),
        };
        best.map(|(_, schedule)| schedule)
    }

    /// The largest slab, which takes the longest.
    fn extent(&self) -> [usize; 3] {
        let thickest = self.partition.parts().max_by_key(|part| part.len()).unwrap_or_default();
        self.grid.slab(thickest).map(|range| range.len())
    }

    /// The bytes of one vector in all the planes: those read, and those written.
    fn vector_bytes(&self) -> [usize; 2] {
        let footprints = || self.program.kernels.iter().map(|kernel| &kernel.footprint);
        let mut bytes = [0; 2];
        for (field, stored) in self.program.storage.iter().enumerate() {
            let size = stored.planes() * stored.cell_bits() * self.program.vector_cells / 8;
            let is_written = footprints().any(|footprint| footprint.writes.contains(&field));
            bytes[0] += size
                * usize::from(
                    is_written || footprints().any(|footprint| footprint.reads.contains(&field)),
                );
            bytes[1] += size * usize::from(is_written);
        }
        bytes
    }

    /// Halos may add a twentieth to the memory, or a few megabytes.
    fn halo_fits(&self, steps: usize) -> bool {
        let depth = 2
            * steps
            * step_reach(self.program)[self.grid.cut]
            * (self.partition.parts().len() - 1);
        let bytes =
            depth * self.grid.cross_section() * self.vector_bytes()[0] / self.program.vector_cells;
        steps == 1 || depth * 20 < self.grid.size[self.grid.cut] as usize || bytes < 8 << 20
    }

    /// The best schedule of so many steps, with its cost.
    fn best_with(&self, fused: usize) -> Option<(f64, Schedule)> {
        let (cells, extent) = (self.program.vector_cells, self.extent());
        let is_bits = matches!(self.program.storage[0], Stored::Digits { .. });
        let alignment = match self.tuning.tile {
            _ if self.has_reductions => PIECE,
            Some(_) if !is_bits => 1,
            _ => cells.max(64 * usize::from(is_bits)).min(64 << usize::from(is_bits) * 3),
        };
        let margin = fused * step_reach(self.program)[0];
        let room = ((MOST_VECTORS - 1) * cells).checked_sub(2 * margin)?;
        let [most_wide, most_high] = self.tuning.tile.unwrap_or([usize::MAX; 2]);
        let sizes = |extent: usize, most: usize, least: usize, unit: usize| {
            let most = (most / unit * unit).max(unit);
            let counts = std::iter::successors(Some(extent.div_ceil(most)), |count| {
                Some(count + count.div_ceil(4))
            });
            let sizes = counts.map(move |count| extent.div_ceil(count).next_multiple_of(unit));
            sizes
                .take(24)
                .enumerate()
                .filter(move |&(index, size)| index == 0 || size >= least)
                .map(|(_, size)| size)
        };
        let mut best: Option<(f64, Schedule)> = None;
        for width in sizes(extent[0], room.min(most_wide), 4 * cells, alignment)
            .filter(|&width| width <= room)
        {
            for rows in sizes(extent[1], most_high, 4, 1) {
                for threads in [1, self.threads] {
                    let tile = [width, rows, most_high.min(MOST_SLICES)];
                    let mut schedule = Schedule { fused, tile, alignment, wave: 1, threads };
                    schedule.wave = self.wave(&schedule);
                    let cost = self.cost(&schedule);
                    let is_allowed = threads == self.threads || self.tuning.tile.is_none();
                    if is_allowed && best.is_none_or(|best| cost < best.0) {
                        best = Some((cost, schedule));
                    }
                }
            }
        }
        best
    }

    /// The cells of a tile along an axis, with the margin for `steps`.
    fn with_margin(&self, schedule: &Schedule, axis: usize, steps: f64) -> f64 {
        let (extent, grid) = (self.extent()[axis], self.grid);
        let count = schedule.counts(self.extent())[axis];
        let is_open = grid.wraps(axis) || axis == grid.cut && self.partition.is_split();
        let sides = 2.0 * (count - usize::from(!is_open)) as f64 / count as f64;
        let margin = steps * step_reach(self.program)[axis] as f64;
        let rounding =
            if axis == 0 && margin > 0.0 { self.program.vector_cells as f64 / 3.0 } else { 0.0 };
        extent as f64 / count as f64 + sides * (margin + rounding)
    }

    /// The vectors in one slice of a tile, with the margin for `steps`.
    fn slice_vectors(&self, schedule: &Schedule, steps: f64) -> f64 {
        let across = self.with_margin(schedule, 0, steps) / self.program.vector_cells as f64;
        across.max(1.0) * self.with_margin(schedule, 1, steps)
    }

    fn wave(&self, schedule: &Schedule) -> usize {
        let bytes = (self.slice_vectors(schedule, schedule.fused as f64) + 1.0)
            * self.vector_bytes().iter().sum::<usize>() as f64;
        let fitting = (FIRST_CACHE as f64 / bytes.max(1.0)) as usize;
        let jointly = self
            .program
            .kernels
            .iter()
            .filter_map(|kernel| Some(kernel.dense.as_ref()?.slices))
            .max()
            .unwrap_or(1);
        if let Some(wave) = std::env::var("WAVE").ok().and_then(|text| text.parse().ok()) {
            return wave;
        }
        (fitting.saturating_sub(2 * step_reach(self.program)[2]).min(64) / jointly).max(1) * jointly
    }

    /// Roughly the cycles for one step of a slab.
    fn cost(&self, schedule: &Schedule) -> f64 {
        let (fused, [read, written]) =
            (schedule.fused as f64, self.vector_bytes().map(|bytes| bytes as f64));
        let vectors =
            |steps: f64| self.slice_vectors(schedule, steps) * self.with_margin(schedule, 2, steps);
        let (computed, loaded) = (vectors((fused - 1.0) / 2.0), vectors(fused));
        let slice_bytes = self.slice_vectors(schedule, fused) * (read + written);
        let depth = (schedule.wave + (schedule.fused + 1) * step_reach(self.program)[2]) as f64;
        let depth = depth.min(self.with_margin(schedule, 2, fused));
        let wave_bytes = slice_bytes * (schedule.wave as f64 + 2.0).min(depth);
        // Cycles for each byte that a step touches, by the cache that it comes from.
        let traffic =
            match (wave_bytes / FIRST_CACHE as f64, slice_bytes * depth / SECOND_CACHE as f64) {
                (_, spill) if spill > 1.0 => 0.1 * spill,
                (spill, _) if spill > 1.3 => 0.03,
                _ => 0.0,
            };
        let instructions: usize = self.program.kernels.iter().map(|kernel| kernel.cost).sum();
        let computing = computed * (instructions as f64 / 3.5 + traffic * (read + written));
        let slices = self.with_margin(schedule, 2, fused / 2.0);
        let calls = self.program.kernels.len() as f64
            * (60.0 * slices / schedule.wave as f64
                + 6.0 * slices * self.with_margin(schedule, 1, 0.0));
        let slab_bytes = self.extent().iter().product::<usize>() as f64 * (read + written)
            / self.program.vector_cells as f64;
        let moving =
            (read * loaded + written * vectors(0.0)) * if slab_bytes > 16e6 { 0.15 } else { 0.05 };
        let tiles =
            schedule.counts(self.extent()).iter().product::<usize>().div_ceil(schedule.threads)
                as f64;
        let meeting = if schedule.threads > 1 { 8000.0 } else { 0.0 }
            + if self.partition.is_split() { 30_000.0 } else { 0.0 };
        tiles * (computing + calls + (moving + 3000.0) / fused) + meeting / fused
    }
}

impl Schedule {
    /// How many tiles a slab has along each axis: enough for every thread to get as many.
    pub fn counts(&self, extent: [usize; 3]) -> [usize; 3] {
        let mut counts = [0, 1, 2].map(|axis| extent[axis].div_ceil(self.tile[axis]).max(1));
        let is_uneven = |counts: [usize; 3]| {
            let total = counts.iter().product::<usize>();
            total < 8 * self.threads && total % self.threads != 0
        };
        let (axis, most) =
            if extent[2] > 1 { (2, extent[2]) } else { (0, extent[0].div_ceil(self.alignment)) };
        while is_uneven(counts) && counts[axis] < most {
            counts[axis] += 1;
        }
        counts
    }
}
