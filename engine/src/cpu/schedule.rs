//! Chooses how many steps a sweep takes and how large its tiles are. Only speed depends on it.
//!
//! A tile computes a margin of its neighbours' cells too, which shrinks with every step. More
//! steps spread the cost of moving cells in and out of the cache, but widen that margin. A rough
//! count of cycles settles the balance.

use camelot_codegen::{Program, Stored};
use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

use crate::geometry::{Grid, PIECE};
use crate::job::Job;
use crate::system::CACHES;

/// A row of a tile has a bit for each vector in a 64-bit mask.
const MOST_VECTORS: usize = 64;
const MOST_SLICES: usize = 4096;
const STEP_COUNTS: [usize; 13] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128];

/// Larger rings fall out of the third cache, which other cores use too.
const LARGEST_RINGS: f64 = 7e6;
/// The rings of all threads may take this much, and a twentieth of the slab.
const RING_MEMORY: f64 = 24e6;
/// No number of steps that the user asks for makes one thread's rings larger than this.
const MOST_RINGS: f64 = 32e6;
/// Padded planes may take so many times the bytes of their cells, and this much more.
const MOST_COPIES: f64 = 2.15;
const SPARE_MEMORY: f64 = 24e6;
/// In instructions for a vector.
const LIGHT_RULE: f64 = 100.0;
const CYCLES_PER_SECOND: f64 = 3.5e9;
/// The rows of a block in 3-D.
const BLOCK_ROWS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The most steps in a sweep.
    pub fused: usize,
    pub threads: usize,
    /// Whether steps go from plane to plane, one after another. There are then no tiles.
    pub in_place: bool,
    /// Tiles start at multiples of this along x.
    pub alignment: usize,
    pub prefetches: bool,
    /// Whether the grid is a torus so small that a tile can hold all its slices at once.
    pub circles: bool,
    /// For when most cells are awake, and for when few are.
    pub dense: Shape,
    pub sparse: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// The most cells of a tile on each axis.
    pub tile: [usize; 3],
    /// The rows and slices that each stage moves on by before the next one follows.
    pub wave: [usize; 2],
}

/// In bytes. What one call of a kernel works on should stay in the first-level cache, and a
/// tile's rings in the second. A slab beyond the third comes from memory on every sweep.
fn first_cache() -> f64 {
    0.73 * CACHES.first
}

fn second_cache() -> f64 {
    0.67 * CACHES.second
}

fn third_cache() -> f64 {
    0.5 * CACHES.third
}

/// The cells from one row to the next in a plane that has ghost cells.
pub fn padded_pitch(program: &Program, width: usize) -> usize {
    let reach = program.reach()[0];
    width.next_multiple_of(program.vector_cells)
        + (2 * reach).next_multiple_of(program.vector_cells)
}

/// Whether a tile as wide as the grid can close a torus by copying whole words between its ends.
pub fn joins_ends(grid: &Grid, program: &Program) -> bool {
    let (width, reach) = (grid.size[0] as usize, program.step_reach()[0]);
    let fits = |bits: usize| {
        (width * bits).is_multiple_of(8) && width * bits >= (reach * bits).next_multiple_of(64)
    };
    grid.wraps(0) && program.storage.iter().all(|stored| fits(stored.cell_bits()))
}

/// For each number of steps in a sweep, the seconds that a step is thought to take with every cell
/// awake, and the best schedule.
pub fn candidates(program: &Program, job: &Job) -> Vec<(f64, Schedule)> {
    let model = CostModel::new(program, job);
    let best_with = |fused| {
        let tiled = model.best_with(fused)?;
        // Without halos to deepen, several steps in place are no better than one.
        let is_better = |(cycles, _): &(f64, _)| {
            fused == 1 || job.has_margins && job.tuning.tile.is_none() && *cycles < tiled.0
        };
        let (cycles, schedule) = model.in_place(tiled.1).filter(is_better).unwrap_or(tiled);
        Some((cycles / CYCLES_PER_SECOND, schedule))
    };
    match job.tuning.fuse {
        Some(most) => {
            let counts = (1..=most.min(256)).rev().filter(|&steps| model.halo_fits(steps));
            let fits = |(_, it): &(f64, Schedule)| {
                it.fused == 1 || it.in_place || model.ring_bytes(it) <= MOST_RINGS
            };
            counts.filter_map(best_with).find(fits).into_iter().collect()
        }
        None => {
            let counts = STEP_COUNTS.into_iter().filter(|&steps| model.halo_fits(steps));
            counts.filter_map(best_with).collect()
        }
    }
}

struct CostModel<'a> {
    program: &'a Program,
    job: &'a Job<'a>,
    extent: [usize; 3],
    reach: [usize; 3],
    /// The bytes of one vector in the planes that are loaded, and in those that are stored.
    loaded: f64,
    stored: f64,
    /// And in all the rings.
    ringed: f64,
}

impl<'a> CostModel<'a> {
    fn new(program: &'a Program, job: &'a Job) -> Self {
        let bytes = |is_counted: &dyn Fn(FieldId) -> bool| {
            let fields =
                FieldId::enumerate(&program.storage).filter(|(field, _)| is_counted(*field));
            fields
                .map(|(_, stored)| stored.planes() * stored.cell_bits() * program.vector_cells / 8)
                .sum::<usize>() as f64
        };
        let (loaded, stored) =
            (bytes(&|field| program.touches(field)), bytes(&|field| program.writes(field)));
        let ringed = loaded + bytes(&|field| program.writes(field) && program.reads_around(field));
        CostModel {
            program,
            job,
            extent: job.extent,
            reach: program.step_reach(),
            loaded,
            stored,
            ringed,
        }
    }

    fn cell_bytes(&self) -> f64 {
        (self.loaded + self.stored) / self.program.vector_cells as f64
    }

    /// Halos may add a twentieth to the memory, or a few megabytes.
    fn halo_fits(&self, steps: usize) -> bool {
        let Job { grid, extent, boxes, .. } = *self.job;
        let depth = |axis: usize| usize::from(self.job.is_cut(axis)) * steps * self.reach[axis];
        let growth: f64 =
            (0..3).map(|axis| 1.0 + 2.0 * depth(axis) as f64 / extent[axis] as f64).product();
        let own = extent.map(|cells| cells as f64).iter().product::<f64>();
        let all = grid.size.map(|cells| cells as f64).iter().product::<f64>();
        let halos = (growth - 1.0) * own * (boxes - 1) as f64;
        // A halo that goes round a small torus on several axes would come in very many pieces.
        let laps = (0..grid.cut).any(|axis| self.job.is_cut(axis))
            && (0..3).any(|axis| depth(axis) > grid.size[axis] as usize);
        let is_affordable = halos * 20.0 < all || halos * self.cell_bytes() < 12e6;
        steps == 1 || is_affordable && !laps
    }

    /// Faults, prints and reductions go by a cell's place in its tile, which circling moves.
    /// And a heavy rule gains more from letting cells sleep.
    fn can_circle(&self, slab_bytes: f64) -> bool {
        let job = self.job;
        let is_plain = !job.has_reductions
            && self.program.kernels.iter().all(|kernel| !kernel.can_trap && kernel.dense.is_some());
        is_plain
            && job.grid.wraps(2)
            && !job.has_margins
            && job.boxes == 1
            && slab_bytes < 2.0 * second_cache()
    }

    /// The schedule that takes as many steps in place, with its cost, if there can be one.
    fn in_place(&self, tiled: Schedule) -> Option<(f64, Schedule)> {
        let (program, job, [width, rows, slices]) = (self.program, self.job, self.extent);
        let (cells, lines) = (program.vector_cells, (rows * slices) as f64);
        let slice_cells = padded_pitch(program, width) * (rows + 2 * self.reach[1]) + cells;
        let copies = FieldId::enumerate(&program.storage).map(|(field, stored)| {
            (stored.cell_bits() / 8, 1 + program.moves(field, program.kernels.len()).min(1))
        });
        let (plain, copied) =
            copies.fold((0, 0), |sum, (bytes, copies)| (sum.0 + bytes, sum.1 + bytes * copies));
        let excess = (slice_cells * copied) as f64 - MOST_COPIES * (width * rows * plain) as f64;
        let is_possible = !program.is_init
            && !program.kernels.is_empty()
            && !job.tuning.needs_tiles
            && job.grid.cut == 2
            && matches!(program.storage[0], Stored::Plain(_))
            && program.kernels.iter().all(|kernel| kernel.stencil.reach[0] <= cells)
            && excess * (slices as f64) < SPARE_MEMORY / job.boxes as f64;
        if !is_possible {
            return None;
        }
        let (fused, computed) = (tiled.fused as f64, slices + (tiled.fused - 1) * self.reach[2]);
        let cost = |threads: usize| {
            let held = lines * width as f64 * self.loaded / cells as f64;
            let per_byte = match held {
                _ if held < second_cache() * threads as f64 => 0.01,
                _ if held < third_cache() => 0.04,
                _ => 0.06 * (threads as f64).sqrt(),
            };
            let instructions = program.dense_cost() as f64;
            let (computing, moving) = (instructions / 3.5, per_byte * (self.loaded + self.stored));
            // Slices beyond the second cache come from the third again when they are neighbours.
            let is_fetched_again = 3.0 * held / slices as f64 > second_cache();
            let moving = moving
                + if is_fetched_again { 0.08 * self.loaded * self.reach[2] as f64 } else { 0.0 };
            // Tiles do better than their cost says for a light rule, and worse for a heavy one.
            let bias = if instructions < LIGHT_RULE { 1.1 } else { 0.9 };
            let vector = bias * (computing.max(moving) + 0.3 * computing.min(moving));
            let passes = program.kernels.len() as f64;
            let row = vector * (width as f64 / cells as f64 + 0.25) + 8.0 * passes;
            let meeting =
                2e3 * passes * f64::from(threads > 1) + 10e3 * f64::from(job.has_margins) / fused;
            // A sweep that rests on a guess first copies the cells.
            let copying = if job.has_reductions && fused > 1.0 { 1.0 + 1.0 / fused } else { 1.0 };
            copying * row * (rows * computed.div_ceil(threads)) as f64 + 500.0 * passes + meeting
        };
        let is_shared = job.tuning.tile.is_some() || cost(job.threads) < cost(1);
        let threads = if is_shared { job.threads } else { 1 };
        let fitting =
            (first_cache() / 2.0 / (slice_cells as f64 * self.loaded.max(1.0) / cells as f64))
                as usize;
        let wave = match job.tuning.tile {
            Some([_, most]) => most.min(slices).next_multiple_of(program.group()),
            // A call has a cost for each plane, which a single row does not make up for.
            None => program.wave(fitting.max(if rows == 1 { 4 } else { 1 })),
        };
        let block = Shape { tile: job.grid.size.map(|cells| cells as usize), wave: [rows, wave] };
        Some((
            cost(threads),
            Schedule { in_place: true, threads, dense: block, sparse: block, ..tiled },
        ))
    }

    /// The best schedule of so many steps, with its cost.
    fn best_with(&self, fused: usize) -> Option<(f64, Schedule)> {
        let (job, cells) = (self.job, self.program.vector_cells);
        let is_bits = matches!(self.program.storage[0], Stored::Digits { .. });
        let alignment = match job.tuning.tile {
            None if job.has_reductions => cells.max(PIECE),
            None => cells,
            Some(_) if job.has_reductions => PIECE,
            Some(_) => 1 + 63 * usize::from(is_bits),
        };
        let room = ((MOST_VECTORS - 1) * cells).checked_sub(2 * fused * self.reach[0])?;
        let [most_wide, most_high] = job.tuning.tile.unwrap_or([usize::MAX; 2]);
        let widths: Vec<_> = sizes(self.extent[0], room.min(most_wide), 4 * cells, alignment)
            .filter(|&width| width <= room)
            .collect();
        let slab_bytes = self.extent.iter().product::<usize>() as f64 * self.cell_bytes();
        let mut candidates = Vec::new();
        // A small grid may be quicker on one thread.
        for threads in [if job.tuning.tile.is_some() { job.threads } else { 1 }, job.threads] {
            for (&width, rows) in widths.iter().flat_map(|width| {
                sizes(self.extent[1], most_high, 4, 1).map(move |rows| (width, rows))
            }) {
                let dense = Shape { tile: [width, rows, most_high.min(MOST_SLICES)], wave: [1; 2] };
                let mut sparse = Shape { wave: [1, 32], ..dense };
                let prefetches = slab_bytes > third_cache() / 2.0;
                let mut schedule = Schedule {
                    fused,
                    threads,
                    in_place: false,
                    alignment,
                    prefetches,
                    circles: false,
                    dense,
                    sparse,
                };
                schedule.circles =
                    self.can_circle(slab_bytes) && dense.counts(self.extent, &schedule)[2] == 1;
                schedule.dense.wave = [BLOCK_ROWS, self.wave(&schedule)];
                if self.extent[1] == 1 {
                    // Few vectors of a row are touched, so a tile can be as wide as its masks.
                    sparse.tile[0] = widths[0];
                } else {
                    sparse.wave = schedule.dense.wave;
                }
                candidates
                    .push((self.cost(&schedule, slab_bytes), Schedule { sparse, ..schedule }));
            }
        }
        candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The cells of a tile along an axis, with the margin for `steps`.
    fn with_margin(&self, schedule: &Schedule, axis: usize, steps: f64) -> f64 {
        let (grid, count) = (self.job.grid, schedule.dense.counts(self.extent, schedule)[axis]);
        let is_round =
            [count == 1 && joins_ends(grid, self.program), false, schedule.circles][axis];
        let is_open = grid.wraps(axis) && !is_round || self.job.is_cut(axis);
        let sides = 2.0 * (count - usize::from(!is_open)) as f64 / count as f64;
        let margin = steps * self.reach[axis] as f64;
        let rounding = if axis == 0 && self.reach[0] > 0 {
            self.program.vector_cells as f64 / 2.0
        } else {
            0.0
        };
        self.extent[axis] as f64 / count as f64 + sides * (margin + rounding)
    }

    /// The vectors in one slice of a tile, with the margin for `steps`.
    fn slice_vectors(&self, schedule: &Schedule, steps: f64) -> f64 {
        let across = self.with_margin(schedule, 0, steps) / self.program.vector_cells as f64;
        across.max(1.0) * self.with_margin(schedule, 1, steps)
    }

    /// The bytes of one slice in all the rings.
    fn slice_bytes(&self, schedule: &Schedule) -> f64 {
        (self.slice_vectors(schedule, schedule.fused as f64) + 1.0) * self.ringed.max(1.0)
    }

    /// The slices that the rings hold.
    fn ring_depth(&self, schedule: &Schedule) -> f64 {
        let (fused, wave) = (schedule.fused as f64, schedule.dense.wave[1] as f64);
        (wave + (fused + 1.0) * self.reach[2] as f64).min(self.with_margin(schedule, 2, fused))
    }

    fn ring_bytes(&self, schedule: &Schedule) -> f64 {
        self.slice_bytes(schedule) * self.ring_depth(schedule)
    }

    fn wave(&self, schedule: &Schedule) -> usize {
        let fitting = (first_cache() / self.slice_bytes(schedule)) as usize;
        self.program.wave(fitting.saturating_sub(2 * self.reach[2]).min(128))
    }

    /// Roughly the cycles for one step of a slab.
    fn cost(&self, schedule: &Schedule, slab_bytes: f64) -> f64 {
        let (program, fused, wave) =
            (self.program, schedule.fused as f64, schedule.dense.wave[1] as f64);
        let vectors =
            |steps: f64| self.slice_vectors(schedule, steps) * self.with_margin(schedule, 2, steps);
        let (depth, rings) = (self.ring_depth(schedule), self.ring_bytes(schedule));
        let in_call = self.slice_bytes(schedule) * (wave + 2.0 * self.reach[2] as f64).min(depth)
            / first_cache();
        let threads = (schedule.threads * self.job.boxes) as f64;
        let allowed =
            LARGEST_RINGS.min(RING_MEMORY / threads + slab_bytes / 20.0 / schedule.threads as f64);
        // Cycles for each byte that a step touches, by the caches that it has to go to.
        let traffic = 0.025 * (in_call - 1.0).clamp(0.0, 1.0)
            + 0.03 * (rings / second_cache() - 1.0).clamp(0.0, 1.0) / wave
            + (rings / allowed - 1.0).max(0.0);
        let instructions = program.dense_cost();
        let computing =
            vectors((fused - 1.0) / 2.0) * (instructions as f64 / 3.5 + traffic * self.ringed);
        let (slices, rows) =
            (self.with_margin(schedule, 2, fused / 2.0), self.with_margin(schedule, 1, 0.0));
        let calls = program.kernels.len() as f64 * slices * (60.0 / wave + 4.0 * rows);
        let per_byte = if slab_bytes > third_cache() { 0.25 } else { 0.08 };
        let moving = (self.loaded * vectors(fused) + self.stored * vectors(0.0)) * per_byte
            + 60.0 * slices * rows
            + 3000.0;
        let tiles = schedule
            .dense
            .counts(self.extent, schedule)
            .iter()
            .product::<usize>()
            .div_ceil(schedule.threads) as f64;
        let meeting =
            8e3 * f64::from(schedule.threads > 1) + 30e3 * f64::from(self.job.has_margins);
        // Where cells sleep, short sweeps are all overhead, and long ones load far more than is awake.
        let spread = fused * self.reach[2] as f64 * (instructions as f64 / 1e5).min(1e-3);
        let sleeping = if program.tracks { 1.0 + 0.5 / fused + spread } else { 1.0 };
        (tiles * (computing + calls + moving / fused) + meeting / fused) * sleeping
    }
}

/// Sizes that cut `extent` evenly, from at most `most` down to `least`, in multiples of `unit`.
fn sizes(extent: usize, most: usize, least: usize, unit: usize) -> impl Iterator<Item = usize> {
    let fewest = extent.div_ceil((most / unit * unit).max(unit));
    let counts = std::iter::successors(Some(fewest), |count| Some(count + count.div_ceil(4)));
    let sizes = counts.map(move |count| extent.div_ceil(count).next_multiple_of(unit));
    sizes
        .take(24)
        .enumerate()
        .filter(move |&(index, size)| index == 0 || size >= least)
        .map(|(_, size)| size)
}

impl Shape {
    /// How many tiles a slab has along each axis: enough for every thread to get as many.
    pub fn counts(&self, extent: [usize; 3], schedule: &Schedule) -> [usize; 3] {
        let mut counts = [0, 1, 2].map(|axis| extent[axis].div_ceil(self.tile[axis]).max(1));
        let is_uneven = |counts: [usize; 3]| {
            let total = counts.iter().product::<usize>();
            total < 16 * schedule.threads && total % schedule.threads != 0
        };
        let (axis, most) = if extent[2] > 1 {
            (2, extent[2])
        } else {
            (0, extent[0].div_ceil(schedule.alignment))
        };
        while is_uneven(counts) && counts[axis] < most {
            counts[axis] += 1;
        }
        counts
    }
}
