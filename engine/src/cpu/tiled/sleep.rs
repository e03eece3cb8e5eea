//! Follows, stage by stage, which vectors of a tile need computing.
//!
//! A vector needs its turn if, within the process's reach, any stage of the last whole step woke
//! one. A vector that is skipped has not changed for a step, so both its rings hold its value.

use std::ops::Range;

use camelot_codegen::Program;

use super::frame::{Block, Frame, span};
use super::sweep::Sweep;
use crate::geometry::lines;

/// What following a vector costs, and a row, in instructions of a kernel.
const BOOKKEEPING: [usize; 2] = [30, 110];

/// Whether following `busy` vectors one by one beats computing so many rows of so many vectors.
pub fn is_worthwhile(program: &Program, busy: usize, rows: usize, vectors: usize) -> bool {
    let [following, all] = costs(program, busy, rows, vectors);
    busy == 0 || following * 5 < all * 4
}

/// Roughly the instructions for a step of so many rows, of which `busy` vectors are awake. Rows
/// that are far from any are passed over quickly.
pub fn cost_when_following(program: &Program, busy: usize, rows: usize, vectors: usize) -> f64 {
    let visited = rows.min(rows / 8 + 1 + busy);
    costs(program, 2 * busy, visited, vectors)[0].min(costs(program, 0, rows, vectors)[1]) as f64
}

fn costs(program: &Program, busy: usize, rows: usize, vectors: usize) -> [usize; 2] {
    let cost: usize = program.kernels.iter().map(|kernel| kernel.cost).sum();
    let bookkeeping = (busy * BOOKKEEPING[0] + rows * BOOKKEEPING[1]) * program.kernels.len();
    [busy * cost + bookkeeping, rows * vectors * cost]
}

/// Each list has a mask for each row of the frame.
pub struct Sleep {
    /// What the last stages woke; one more list than there are processes, used in turn.
    woken: Vec<Vec<u64>>,
    pub todo: Vec<u64>,
    /// All that has been woken in this sweep.
    pub changed: Vec<u64>,
    /// What activity can get to in this sweep, and that with what it reads.
    reachable: Vec<u64>,
    pub wanted: Vec<u64>,
    /// The slices that have anything reachable.
    pub slices: Range<isize>,
    /// Whether vectors are skipped. If not, this only notes what the last step wakes.
    pub skips: bool,
}

impl Sleep {
    pub fn new(sweep: &Sweep, frame: &Frame) -> Sleep {
        let (count, processes) = (frame.line_count(), sweep.program.kernels.len());
        let (everything, slices) = (|| vec![!0; count], frame.loaded[2].clone());
        let awake = sweep.before.map(|activity| {
            let mut awake = vec![0; count];
            for (row, slice) in lines(&frame.loaded) {
                let line = sweep.slab.line(frame.origin[1] + row, frame.origin[2] + slice);
                awake[frame.line(row, slice)] = activity.awake.get(frame, line);
            }
            awake
        });
        let is_worthwhile = |awake: &Vec<u64>| {
            let busy =
                awake.iter().filter(|&&mask| mask != 0).map(|mask| mask.count_ones() as usize);
            let rows = frame.loaded[1].len() * frame.loaded[2].len();
            sweep.before.is_some_and(|before| before.is_hopeful)
                || is_worthwhile(sweep.program, busy.sum(), rows, frame.counts[0])
        };
        let Some(mut awake) = awake.filter(is_worthwhile) else {
            let woken = vec![vec![0; count]; if sweep.after.is_some() { processes + 1 } else { 1 }];
            return Sleep {
                woken,
                todo: everything(),
                changed: vec![],
                reachable: vec![],
                wanted: vec![],
                slices,
                skips: false,
            };
        };
        // The tile next door did not wake this one's vectors for the changes beside them.
        awake = dilated(frame, awake, [frame.reach[0], 0, 0]);
        let reachable = dilated(frame, awake.clone(), frame.total_reach);
        let mut wanted = dilated(frame, reachable.clone(), frame.reach);
        if !sweep.accumulators.is_empty() {
            wanted.iter_mut().filter(|mask| **mask != 0).for_each(|mask| *mask = !0);
        }
        let slice_of = |line: Option<usize>| line.map(|line| (line / frame.counts[1]) as isize);
        let first = slice_of(reachable.iter().position(|&mask| mask != 0)).unwrap_or(0);
        let end =
            slice_of(reachable.iter().rposition(|&mask| mask != 0)).map_or(0, |last| last + 1);
        let (woken, changed) = (vec![awake; processes + 1], vec![0; count]);
        Sleep {
            woken,
            todo: everything(),
            changed,
            reachable,
            wanted,
            slices: first..end,
            skips: true,
        }
    }

    /// Where the kernel of this stage notes what it wakes.
    pub fn woken_by(&mut self, stage: usize) -> &mut [u64] {
        let count = self.woken.len();
        &mut self.woken[stage % count]
    }

    /// Fills in `todo` for these rows.
    pub fn plan(&mut self, frame: &Frame, stage: usize, reach: [usize; 3], [rows, slices]: &Block) {
        let lines = frame.line(rows.start, slices.start)..frame.line(rows.end, slices.end - 1);
        let (todo, own) = (&mut self.todo[lines.clone()], stage % self.woken.len());
        todo.fill(0);
        let [_, rows, slices] = reach.map(|reach| -(reach as isize)..=reach as isize);
        for (_, woken) in self.woken.iter().enumerate().filter(|(index, _)| *index != own) {
            for slice in slices.clone() {
                for row in rows.clone() {
                    let first =
                        lines.start.wrapping_add_signed(slice * frame.counts[1] as isize + row);
                    todo.iter_mut().zip(&woken[first..]).for_each(|(todo, woken)| *todo |= woken);
                }
            }
        }
        // The kernel has already woken the next vector on either side.
        let further = reach[0].saturating_sub(1) / frame.vector_cells;
        let pairs = todo.iter_mut().zip(&self.reachable[lines]);
        pairs.for_each(|(todo, reachable)| *todo = spread(*todo, further) & reachable);
    }

    /// Takes note of what the stage woke in these rows.
    pub fn record(&mut self, frame: &Frame, stage: usize, [rows, slices]: &Block) {
        let lines = frame.line(rows.start, slices.start)..frame.line(rows.end, slices.end - 1);
        let woken = &self.woken[stage % self.woken.len()][lines.clone()];
        self.changed[lines].iter_mut().zip(woken).for_each(|(changed, woken)| *changed |= woken);
    }

    /// What the last step, which ended before stage `end`, woke in a row.
    pub fn awake_after(&self, end: usize, line: usize) -> u64 {
        let lists =
            self.woken.iter().enumerate().filter(|(index, _)| *index != end % self.woken.len());
        lists.fold(0, |awake, (_, woken)| awake | woken[line])
    }
}

#[inline]
fn spread(mask: u64, vectors: usize) -> u64 {
    (0..vectors.min(64)).fold(mask, |mask, _| mask | mask << 1 | mask >> 1)
}

/// Everything within `reach` of what is set.
fn dilated(frame: &Frame, mut masks: Vec<u64>, reach: [usize; 3]) -> Vec<u64> {
    let (vectors, row) = (reach[0].div_ceil(frame.vector_cells), span(0..frame.counts[0]));
    masks
        .iter_mut()
        .filter(|mask| **mask != 0)
        .for_each(|mask| *mask = spread(*mask, vectors) & row);
    // Rows that run over into the next slice only wake more than they need to.
    for (reach, stride) in [(reach[1], 1), (reach[2], frame.counts[1])] {
        let mut done = 0;
        while done < reach {
            let (step, before) = ((done + 1).min(reach - done), masks.clone());
            let shift = (step * stride).min(masks.len());
            masks[shift..].iter_mut().zip(&before).for_each(|(mask, earlier)| *mask |= earlier);
            masks.iter_mut().zip(&before[shift..]).for_each(|(mask, later)| *mask |= later);
            done += step;
        }
    }
    masks
}
