//! Reductions of a slab that is updated in place.
//!
//! While all cells are computed, each block is reduced as soon as its last process has written it.
//! While cells sleep, the leaves are kept, and only what has changed is reduced again.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use camelot_codegen::{Extreme, Program};
use carpet_lang::Bits;
use carpet_lang::action::{Reducer, Reduction};

use super::awake::{Found, VectorSet};
use super::layout::Layout;
use super::pass::Computed;
use crate::executor::Environment;
use crate::geometry::{PIECE, lines, overlap};
use crate::reduce::{Accumulator, Partial};
use crate::storage::Slab;

/// The leaves of so many reductions are kept.
const MOST_KEPT: usize = 16;
/// Threads take the changed slices in parts of so many rows.
const ROWS_PER_PART: usize = 128;

/// A reduction that goes along with a step of all cells.
pub struct Along {
    pub accumulator: Accumulator,
    /// The last process that writes its field.
    pub process: usize,
    /// Its place among the extremes that the process's dense kernel finds in whole rows.
    slot: Option<usize>,
    /// For an extreme, that of each band.
    extremes: Vec<AtomicU64>,
}

impl Along {
    pub fn new(
        environment: &Environment,
        (program, layout): (&Program, &Layout),
        slab: &Slab,
        reduction: Reduction,
    ) -> Along {
        let (accumulator, field) = (environment.accumulator(slab, reduction), reduction.field);
        let process =
            program.kernels.iter().rposition(|it| it.stencil.writes.contains(&field)).unwrap_or(0);
        let wanted = Extreme { field, is_greatest: reduction.reducer == Reducer::Max };
        let mut found = program.kernels[process].dense.iter().flat_map(|dense| &dense.extremes);
        let has_whole_rows = accumulator.area[..2] == slab.own[..2];
        let slot = if accumulator.is_extreme() && has_whole_rows {
            found.position(|it| *it == wanted)
        } else {
            None
        };
        let extremes = layout.bands.iter().map(|_| AtomicU64::new(0)).collect();
        Along { accumulator, process, slot, extremes }
    }

    /// Adds a block of a band. `so_far` is what this gave for the band's block before, or the identity.
    #[inline]
    pub fn add(
        &self,
        environment: &Environment,
        slab: &Slab,
        Computed { block, dense, extremes }: &Computed,
        mut so_far: Bits,
    ) -> Bits {
        let (accumulator, is_masked) = (&self.accumulator, environment.world.masked);
        let [mut slices, dense] = [block, dense]
            .map(|it| slab.held[2].start + it.start as isize..slab.held[2].start + it.end as isize);
        if !accumulator.is_extreme() {
            let area = [slab.own[0].clone(), slab.own[1].clone(), overlap(&slices, &slab.own[2])];
            environment.reduce_area(slab, accumulator, &area, is_masked);
            return so_far;
        }
        if let Some(slot) = self.slot
            && !dense.is_empty()
            && overlap(&dense, &accumulator.area[2]) == dense
        {
            // Kernels tell neither the two zeros apart, nor the zeros outside the domain from others.
            let joined = accumulator.join(so_far, extremes[slot].to_bits());
            let is_sure = match f64::from_bits(joined) {
                value if !is_masked => value != 0.0,
                value if accumulator.reduction.reducer == Reducer::Max => value > 0.0,
                value => value < 0.0,
            };
            if is_sure {
                (so_far, slices.start) = (joined, dense.end);
            }
        }
        if slices.is_empty() {
            return so_far;
        }
        let mask = is_masked.then(|| environment.model.mask_field());
        accumulator.join(so_far, accumulator.extreme_in(slab, &slices, mask))
    }

    /// Takes what [`Self::add`] gave for a band's last block.
    pub fn finish(&self, band: usize, value: Bits) {
        if self.accumulator.is_extreme() {
            self.extremes[band].store(value, Relaxed);
        }
    }

    pub fn partial(&self) -> Partial {
        match self.accumulator.is_extreme() {
            true => self
                .accumulator
                .partial_in_any_order(self.extremes.iter().map(|it| it.load(Relaxed))),
            false => self.accumulator.partial(),
        }
    }
}

/// The leaves of the latest reductions, each with the vectors that have changed since.
#[derive(Default)]
pub struct Kept(Vec<(Accumulator, VectorSet)>);

impl Kept {
    #[inline]
    pub fn note_change(&mut self, found: Found) {
        self.0.iter_mut().for_each(|(_, changed)| changed.add(found));
    }

    pub fn reduce(
        &mut self,
        environment: &Environment,
        (program, layout): (&Program, &Layout),
        slab: &Slab,
        reduction: Reduction,
    ) -> Partial {
        let is_masked = environment.world.masked;
        let Some((accumulator, changed)) = self.0.iter_mut().find(|it| it.0.reduction == reduction)
        else {
            let accumulator = environment.reduce(slab, reduction, is_masked);
            let partial = accumulator.partial();
            if self.0.len() < MOST_KEPT {
                self.0.push((accumulator, VectorSet::none(program, layout)));
            }
            return partial;
        };
        let (rows, first) = (layout.counts[1], slab.held[2].start);
        let length = ROWS_PER_PART.div_ceil(rows);
        let parts = changed.runs().flat_map(|run| {
            run.clone().step_by(length).map(move |start| start..run.end.min(start + length))
        });
        let parts: Vec<_> = parts.collect();
        let threads = parts.iter().map(Range::len).sum::<usize>() / length;
        environment.pool.for_each(parts.len(), threads, |_, part| {
            let slices = parts[part].start as isize..parts[part].end as isize;
            for strip in 0..changed.strips() {
                for (row, slice) in lines(&[0..0, 0..rows as isize, slices.clone()]) {
                    let vectors = changed.strip(strip)[slice as usize * rows + row as usize];
                    if vectors != 0 {
                        let cell =
                            |vector: u32| (64 * strip + vector as usize) * program.vector_cells;
                        let start = cell(vectors.trailing_zeros()) / PIECE * PIECE;
                        let end = cell(vectors.ilog2() + 1).next_multiple_of(PIECE);
                        let xs = start as isize..end as isize;
                        let area = [xs, row..row + 1, first + slice..first + slice + 1];
                        environment.reduce_area(slab, accumulator, &area, is_masked);
                    }
                }
            }
        });
        changed.clear();
        accumulator.partial()
    }
}
