//! Which vectors of a slab are awake between sweeps.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::frame::{Frame, span};
use crate::cpu::schedule::Schedule;
use crate::geometry::{Area, lines, overlap};
use crate::storage::Slab;

pub struct Activity {
    /// Where the last step changed a cell, or a cell is restless.
    pub awake: Bitmap,
    /// Where the spare planes may differ from the current ones.
    pub stale: Bitmap,
    /// Whether all is marked awake only for want of knowing, and most is thought to be asleep.
    pub is_hopeful: bool,
    pub vectors_per_row: usize,
    vector_cells: usize,
}

/// A sweep of fewer vectors than this is over before another thread could help.
const WORTH_SHARING: usize = 500;

/// A bit for each vector of each stored row.
pub struct Bitmap {
    words_per_row: usize,
    words: Vec<AtomicU64>,
}

impl Activity {
    /// Nothing is awake.
    pub fn new(slab: &Slab, vector_cells: usize) -> Activity {
        let vectors_per_row = slab.held[0].len().div_ceil(vector_cells);
        let words_per_row = vectors_per_row.div_ceil(64);
        // Two words more, so that any 128 bits can be read.
        let count = words_per_row * slab.held[1].len() * slab.held[2].len() + 2;
        let [awake, stale] = [(); 2].map(|()| Bitmap {
            words_per_row,
            words: (0..count).map(|_| AtomicU64::new(0)).collect(),
        });
        Activity { awake, stale, is_hopeful: false, vectors_per_row, vector_cells }
    }

    pub fn hopeful(slab: &Slab, vector_cells: usize) -> Activity {
        let activity = Activity { is_hopeful: true, ..Activity::new(slab, vector_cells) };
        activity
            .awake
            .words
            .iter()
            .chain(&activity.stale.words)
            .for_each(|word| word.store(!0, Relaxed));
        activity
    }

    /// The runs of these stored cells of a row that are awake.
    pub fn awake_runs(&self, line: usize, cells: &Range<usize>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for vector in self.awake.within(line, self.vectors(cells)) {
            let run = (vector * self.vector_cells).max(cells.start)
                ..((vector + 1) * self.vector_cells).min(cells.end);
            match runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => runs.push(run),
            }
        }
        runs
    }

    /// Whether the last sweep may have changed any of them.
    pub fn has_changed(&self, line: usize, cells: &Range<usize>) -> bool {
        self.stale.within(line, self.vectors(cells)).next().is_some()
    }

    pub fn wake(&self, line: usize, cells: &Range<usize>) {
        self.awake.set_all(line, self.vectors(cells));
    }

    /// These stored cells of a row have been written from outside, as if by the last step.
    pub fn note_edit(&self, line: usize, cells: &Range<usize>) {
        self.wake(line, cells);
        self.stale.set_all(line, self.vectors(cells));
    }

    fn vectors(&self, cells: &Range<usize>) -> Range<usize> {
        cells.start / self.vector_cells..cells.end.div_ceil(self.vector_cells)
    }

    /// How many vectors are awake in an area of own cells.
    pub fn count(&self, slab: &Slab, area: &Area) -> usize {
        if area[..2] == slab.held[..2] {
            return area[2].clone().map(|slice| self.awake.count(slab, slice)).sum();
        }
        let first = slab.position(0, area[0].start);
        let vectors = self.vectors(&(first..first + area[0].len()));
        let rows = lines(area).map(|(row, slice)| slab.line(row, slice));
        rows.map(|line| self.awake.within(line, vectors.clone()).count()).sum()
    }

    /// The bands of slices that a sweep of this reach has anything to do in, and whether little is
    /// awake. Then they are cut so that each thread gets about as much. `None` if much is awake,
    /// and hardly a slice could be passed over.
    pub fn bands(
        &self,
        slab: &Slab,
        area: &Area,
        schedule: &Schedule,
        reach: usize,
        is_sparse: impl Fn(usize, usize) -> bool,
    ) -> Option<(Vec<Range<isize>>, bool)> {
        let own = &area[2];
        let near = slab.grid.grow(2, own, reach);
        let weights: Vec<_> = near.clone().map(|slice| self.awake.count(slab, slice)).collect();
        let total: usize = weights.iter().sum();
        let mut is_wanted: Vec<_> =
            own.clone().map(|slice| self.stale.count(slab, slice) > 0).collect();
        let mut marked = own.start;
        for (slice, _) in near.clone().zip(&weights).filter(|(_, weight)| **weight > 0) {
            let reached =
                overlap(&(slice - reach as isize..slice + 1 + reach as isize), &(marked..own.end));
            marked = marked.max(reached.end).min(own.end);
            reached.for_each(|slice| is_wanted[(slice - own.start) as usize] = true);
        }
        let wanted = is_wanted.iter().filter(|&&is_wanted| is_wanted).count();
        let is_sparse = is_sparse(total, (wanted + near.len() - own.len()) * slab.held[1].len());
        if !is_sparse && wanted * 8 > own.len() * 7 {
            return None;
        }
        let is_shared = is_sparse && total * schedule.fused > WORTH_SHARING;
        let share = total.div_ceil(if is_shared { schedule.threads } else { 1 }).max(1);
        let (mut bands, mut load): (Vec<Range<isize>>, _) = (Vec::new(), 0);
        for (slice, _) in own.clone().zip(is_wanted).filter(|(_, is_wanted)| *is_wanted) {
            match bands.last_mut() {
                Some(last)
                    if last.end == slice
                        && last.len() < schedule.sparse.tile[2]
                        && load <= share =>
                {
                    last.end += 1
                }
                _ => {
                    bands.push(slice..slice + 1);
                    load = 0;
                }
            }
            load += weights[(slice - near.start) as usize];
        }
        Some((bands, is_sparse))
    }
}

impl Bitmap {
    pub fn total(&self) -> usize {
        ones(&self.words)
    }

    fn count(&self, slab: &Slab, slice: isize) -> usize {
        let words = self.words_per_row * slab.held[1].len();
        ones(&self.words[slab.position(2, slice) * words..][..words])
    }

    /// Which of these vectors of a stored row are set.
    fn within(&self, line: usize, vectors: Range<usize>) -> impl Iterator<Item = usize> {
        let words = (vectors.start / 64..vectors.end.div_ceil(64))
            .map(move |index| (index, self.words[line * self.words_per_row + index].load(Relaxed)));
        let set = words.filter(|word| word.1 != 0).flat_map(|(index, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 64 + bit)
        });
        set.filter(move |vector| vectors.contains(vector))
    }

    /// The frame's vectors that share a cell with one that is set in a stored row.
    #[inline]
    pub fn get(&self, frame: &Frame, line: usize) -> u64 {
        let shift = frame.vector_cells.trailing_zeros();
        frame.runs.iter().fold(0, |mask, (start, stored)| {
            let (first, last) = (stored.start >> shift, (stored.end - 1) >> shift);
            let word = |index: usize| {
                u128::from(self.words[line * self.words_per_row + first / 64 + index].load(Relaxed))
            };
            let bits = (word(0) | word(1) << 64) >> (first % 64) & ((2 << (last - first)) - 1);
            // Where the first of those vectors starts in the frame.
            let at = *start as isize - (stored.start - (first << shift)) as isize;
            let bits = if at.trailing_zeros() >= shift { bits } else { bits | bits << 1 };
            mask | ((bits << ((at >> shift) + 1)) >> 1) as u64
        }) & span(0..frame.counts[0])
    }

    /// Sets the vectors that share a cell with those of `mask`. The frame's cell 0 is stored at
    /// `origin`, and only the stored `vectors` are touched.
    #[inline]
    pub fn add(
        &self,
        frame: &Frame,
        line: usize,
        origin: isize,
        vectors: &Range<usize>,
        mask: u64,
    ) {
        if mask != 0 {
            let shift = frame.vector_cells.trailing_zeros();
            let bits =
                u128::from(mask) | u128::from(mask) << u32::from(origin.trailing_zeros() < shift);
            let skipped = vectors.start as isize - (origin >> shift);
            self.set(line, vectors.start, (bits >> skipped) as u64 & span(0..vectors.len()));
        }
    }

    fn set_all(&self, line: usize, vectors: Range<usize>) {
        for first in vectors.clone().step_by(64) {
            self.set(line, first, span(0..(vectors.end - first).min(64)));
        }
    }

    #[inline]
    fn set(&self, line: usize, first: usize, bits: u64) {
        let bits = u128::from(bits) << (first % 64);
        for (index, word) in
            [bits as u64, (bits >> 64) as u64].into_iter().enumerate().filter(|each| each.1 != 0)
        {
            self.words[line * self.words_per_row + first / 64 + index].fetch_or(word, Relaxed);
        }
    }
}

fn ones(words: &[AtomicU64]) -> usize {
    let words = words.iter().map(|word| word.load(Relaxed)).filter(|&word| word != 0);
    words.map(|word| word.count_ones() as usize).sum()
}
