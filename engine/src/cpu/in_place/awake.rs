//! Which vectors each process has to compute in its next turn, while most cells sleep.
//!
//! Whatever a process changes wakes the vectors within reach of it, for every process. A vector
//! that is skipped has not changed for a whole step, so its home and its twin both hold its value.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use camelot_codegen::Program;
use carpet_lang::ir::Boundary;

use super::layout::Layout;

/// A set of vectors. A row's vectors are cut into strips of 64, each of which has one word.
#[derive(Clone)]
pub struct VectorSet {
    rows_per_slice: usize,
    lines: usize,
    per_row: usize,
    /// Strip after strip, and within each row after row, as kernels take them.
    words: Vec<u64>,
    /// A bit for each slice that has any.
    slices: Vec<u64>,
}

/// Where kernels say which vectors they have woken, laid out as [`VectorSet`] are.
pub struct Woken(Vec<AtomicU64>);

impl VectorSet {
    pub fn none(program: &Program, layout: &Layout) -> VectorSet {
        let [width, rows_per_slice, slices] = layout.counts;
        let (lines, per_row) = (rows_per_slice * slices, width.div_ceil(program.vector_cells));
        let (words, slices) = (vec![0; per_row.div_ceil(64) * lines], vec![0; slices.div_ceil(64)]);
        VectorSet { rows_per_slice, lines, per_row, words, slices }
    }

    pub fn strips(&self) -> usize {
        self.per_row.div_ceil(64)
    }

    /// How many vectors of a row lie in this strip.
    pub fn strip_length(&self, strip: usize) -> usize {
        (self.per_row - 64 * strip).min(64)
    }

    pub fn strip(&self, strip: usize) -> &[u64] {
        &self.words[strip * self.lines..][..self.lines]
    }

    pub fn fill(&mut self) {
        for strip in 0..self.strips() {
            let all = !0 >> (64 - self.strip_length(strip));
            self.words[strip * self.lines..][..self.lines].fill(all);
        }
        (0..self.lines / self.rows_per_slice)
            .for_each(|slice| self.slices[slice / 64] |= 1 << (slice % 64));
    }

    pub fn clear(&mut self) {
        for run in runs(&self.slices) {
            let lines = run.start * self.rows_per_slice..run.end * self.rows_per_slice;
            self.words.chunks_mut(self.lines).for_each(|strip| strip[lines.clone()].fill(0));
        }
        self.slices.fill(0);
    }

    #[inline(always)]
    pub fn add(&mut self, Found { strip, row, slice, vectors }: Found) {
        self.words[strip * self.lines + slice * self.rows_per_slice + row] |= vectors;
        self.slices[slice / 64] |= 1 << (slice % 64);
    }

    /// Adds what lies within `reach` rows and slices of some vectors.
    #[inline(always)]
    pub fn add_around(&mut self, layout: &Layout, reach: [usize; 3], found: Found) {
        if reach[1] == 0 && found.slice >= reach[2] && found.slice + reach[2] < layout.counts[2] {
            let slices = found.slice - reach[2]..found.slice + reach[2] + 1;
            return slices.for_each(|slice| self.add(Found { slice, ..found }));
        }
        self.add_around_edges(layout, reach, found);
    }

    fn add_around_edges(&mut self, layout: &Layout, reach: [usize; 3], found: Found) {
        let (rows, [_, by_rows, by_slices]) =
            (self.rows_per_slice as isize, reach.map(|it| it as isize));
        for slice in found.slice as isize - by_slices..found.slice as isize + by_slices + 1 {
            let Some(slice) = layout.source(slice) else { continue };
            for row in found.row as isize - by_rows..found.row as isize + by_rows + 1 {
                match row {
                    _ if (0..rows).contains(&row) => {
                        self.add(Found { row: row as usize, slice, ..found })
                    }
                    _ if layout.boundary[1] == Boundary::Torus => {
                        self.add(Found { row: row.rem_euclid(rows) as usize, slice, ..found })
                    }
                    _ => {}
                }
            }
        }
    }

    /// The unbroken runs of slices that have any.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        runs(&self.slices)
    }

    /// How many vectors it has in these slices.
    pub fn count(&self, slices: &Range<usize>) -> usize {
        let lines = slices.start * self.rows_per_slice..slices.end * self.rows_per_slice;
        let words = self.words.chunks(self.lines).flat_map(|strip| &strip[lines.clone()]);
        words.filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    /// The runs of a row's vectors that it has.
    pub fn runs_in(&self, line: usize) -> Vec<Range<usize>> {
        runs(&self.words.chunks(self.lines).map(|strip| strip[line]).collect::<Vec<_>>()).collect()
    }

    /// The vectors beside some that no kernel can name: in the next strip, and at the other end of a
    /// torus. A row's last vector may be narrower than the reach.
    #[inline(always)]
    pub fn beside(&self, wraps: bool, found: Found) -> [Option<usize>; 5] {
        let first = 64 * found.strip + found.vectors.trailing_zeros() as usize;
        let last = 64 * found.strip + found.vectors.ilog2() as usize;
        let [before_first, after_last] =
            [first == 0, last + 2 >= self.per_row].map(|it| it && wraps);
        [
            (first.is_multiple_of(64) && first > 0).then(|| first - 1),
            (last % 64 == 63 && last + 1 < self.per_row).then(|| last + 1),
            before_first.then(|| self.per_row - 1),
            before_first.then(|| self.per_row.saturating_sub(2)),
            after_last.then_some(0),
        ]
    }

    pub fn per_row(&self) -> usize {
        self.per_row
    }
}

/// Some vectors of one strip of one row. There is at least one.
#[derive(Clone, Copy)]
pub struct Found {
    pub strip: usize,
    pub row: usize,
    pub slice: usize,
    pub vectors: u64,
}

impl Found {
    /// One vector of the same row.
    pub fn at(self, vector: usize) -> Found {
        Found { strip: vector / 64, vectors: 1 << (vector % 64), ..self }
    }
}

impl Woken {
    pub fn like(set: &VectorSet) -> Woken {
        Woken(set.words.iter().map(|_| AtomicU64::new(0)).collect())
    }

    pub fn address(&self, set: &VectorSet, strip: usize) -> *mut u64 {
        self.0[strip * set.lines..].as_ptr().cast::<u64>().cast_mut()
    }

    pub fn get(&self, set: &VectorSet, strip: usize, line: usize) -> u64 {
        self.0[strip * set.lines + line].load(Relaxed) & !0 >> (64 - set.strip_length(strip))
    }

    /// What a kernel has woken in these slices.
    #[inline]
    pub fn each(&self, set: &VectorSet, slices: &Range<usize>, mut take: impl FnMut(Found)) {
        let rows = set.rows_per_slice;
        for (strip, words) in self.0.chunks(set.lines).enumerate() {
            let real = !0 >> (64 - set.strip_length(strip));
            for slice in slices.clone() {
                for (row, word) in words[slice * rows..][..rows].iter().enumerate() {
                    let vectors = word.load(Relaxed) & real;
                    if vectors != 0 {
                        take(Found { strip, row, slice, vectors });
                    }
                }
            }
        }
    }
}

/// The unbroken runs of set bits.
fn runs(words: &[u64]) -> impl Iterator<Item = Range<usize>> {
    let next = |from: usize, flip: u64| {
        let later = words.iter().enumerate().skip(from / 64);
        let mut masked = later.map(|(index, word)| {
            (index, (word ^ flip) & if index == from / 64 { !0 << (from % 64) } else { !0 })
        });
        masked.find(|it| it.1 != 0).map(|(index, word)| 64 * index + word.trailing_zeros() as usize)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = next(end, 0)?;
        end = next(start, !0).unwrap_or(64 * words.len());
        Some(start..end)
    })
}
