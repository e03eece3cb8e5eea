//! Which vectors of a slab are awake between sweeps.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::frame::{Frame, span};
use crate::geometry::{lines, overlap};
use crate::schedule::Schedule;
use crate::storage::Slab;

pub struct Activity {
    /// Where the last step changed a cell, or a cell is restless.
    pub awake: Bitmap,
    /// Where the spare planes may differ from the current ones.
    pub stale: Bitmap,
    /// Whether all is marked awake only for want of knowing, and most is thought to be asleep.
    pub is_hopeful: bool,
    pub vectors_per_row: usize,
}

/// A sweep of fewer vectors than this is over before another thread could help.
const WORTH_SHARING: usize = 500;

/// A bit for each vector of each stored row.
pub struct Bitmap {
    words_per_row: usize,
    words: Vec<AtomicU64>,
}

impl Activity {
    /// Only the halo is awake: what other nodes did there is not known.
    pub fn new(slab: &Slab, vector_cells: usize) -> Activity {
        let vectors_per_row = slab.held[0].len().div_ceil(vector_cells);
        let words_per_row = vectors_per_row.div_ceil(64);
        // Two words more, so that any 128 bits can be read.
        let count = words_per_row * slab.held[1].len() * slab.held[2].len() + 2;
        let [awake, stale] = [(); 2].map(|()| Bitmap {
            words_per_row,
            words: (0..count).map(|_| AtomicU64::new(0)).collect(),
        });
        let (own, held) = (&slab.own[slab.grid.cut], &slab.held[slab.grid.cut]);
        for halo in
            [held.start..own.start, own.end..held.end].into_iter().filter(|halo| !halo.is_empty())
        {
            let area = slab.grid.slab(halo);
            let first = slab.position(0, area[0].start);
            for (row, slice) in lines(&area) {
                for vector in first / vector_cells..(first + area[0].len()).div_ceil(vector_cells) {
                    awake.set(slab.line(row, slice), vector, 1);
                }
            }
        }
        Activity { awake, stale, is_hopeful: false, vectors_per_row }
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

    /// If little is awake: the bands of slices that a sweep of this reach has anything to do in,
    /// cut so that each thread gets about as much.
    pub fn bands(
        &self,
        slab: &Slab,
        schedule: &Schedule,
        reach: usize,
        is_sparse: impl Fn(usize, usize) -> bool,
    ) -> Option<Vec<Range<isize>>> {
        if slab.own_cells().is_empty() {
            return None;
        }
        let own = &slab.own[2];
        let near = slab.grid.grow(2, own, reach);
        let weights: Vec<_> = near.clone().map(|slice| self.awake.count(slab, slice)).collect();
        let total: usize = weights.iter().sum();
        if !is_sparse(total, near.len() * slab.held[1].len()) {
            return None;
        }
        let is_shared = total * schedule.fused > WORTH_SHARING;
        let share = total.div_ceil(if is_shared { schedule.threads } else { 1 }).max(1);
        let mut is_wanted: Vec<_> =
            own.clone().map(|slice| self.stale.count(slab, slice) > 0).collect();
        let mut marked = own.start;
        for (slice, _) in near.clone().zip(&weights).filter(|(_, weight)| **weight > 0) {
            let reached =
                overlap(&(slice - reach as isize..slice + 1 + reach as isize), &(marked..own.end));
            marked = marked.max(reached.end).min(own.end);
            reached.for_each(|slice| is_wanted[(slice - own.start) as usize] = true);
        }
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
        Some(bands)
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
