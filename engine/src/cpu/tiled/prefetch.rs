//! Fetches the next wave's rows from memory while this wave is being computed.
//!
//! The processor cannot guess them: a tile takes a short piece of each row. The requests are
//! spread over the calls of the kernels, since a burst would only wait for itself.

use std::ops::Range;

use super::frame::{Block, Frame};
use super::ring::Ring;
use super::sweep::Sweep;
use crate::geometry::lines;
use crate::storage::Memory;

/// The rows of a slice between one round of requests and the next.
pub const ROWS_AT_ONCE: usize = 2;
const CACHE_LINE: usize = 64;

#[derive(Default)]
pub struct Prefetch<'a> {
    /// The last comes first.
    wanted: Vec<(&'a Memory, Range<usize>)>,
    lines_per_round: usize,
}

impl<'a> Prefetch<'a> {
    /// Plans to fetch the block that will be loaded next, and the one that will be stored.
    pub fn aim(
        &mut self,
        sweep: &Sweep<'a>,
        frame: &Frame,
        rings: &[Option<Ring>],
        load: &Block,
        store: &Block,
    ) {
        let slab = sweep.slab;
        let first = (frame.origin[0] + frame.own[0].start - slab.held[0].start) as usize;
        self.wanted.clear();
        for (plane, _) in slab.planes().zip(rings).filter(|(_, ring)| ring.is_some()) {
            let mut want = |memory: &'a Memory, [rows, slices]: &Block, cells: &Range<usize>| {
                for (row, slice) in lines(&[0..0, rows.clone(), slices.clone()]) {
                    let start =
                        slab.line(frame.origin[1] + row, frame.origin[2] + slice) * plane.row_bytes;
                    let bytes = start + cells.start * plane.cell_bits / 8
                        ..start + cells.end * plane.cell_bits / 8;
                    self.wanted
                        .push((memory, bytes.start / CACHE_LINE..bytes.end.div_ceil(CACHE_LINE)));
                }
            };
            frame.runs.iter().for_each(|(_, cells)| want(&plane.current, load, cells));
            plane
                .spare
                .iter()
                .for_each(|spare| want(spare, store, &(first..first + frame.own[0].len())));
        }
        self.wanted.reverse();
        let rounds =
            sweep.stages.len() * frame.own[1].len().min(frame.wave[0]).div_ceil(ROWS_AT_ONCE);
        self.lines_per_round =
            self.wanted.iter().map(|(_, lines)| lines.len()).sum::<usize>().div_ceil(rounds);
    }

    pub fn is_idle(&self) -> bool {
        self.wanted.is_empty()
    }

    /// One round of requests.
    #[inline]
    pub fn issue(&mut self) {
        let mut left = self.lines_per_round;
        while left > 0
            && let Some((memory, lines)) = self.wanted.last_mut()
        {
            let count = lines.len().min(left);
            (lines.start..lines.start + count).for_each(|line| memory.prefetch(line * CACHE_LINE));
            (lines.start, left) = (lines.start + count, left - count);
            if lines.start == lines.end {
                self.wanted.pop();
            }
        }
    }
}
