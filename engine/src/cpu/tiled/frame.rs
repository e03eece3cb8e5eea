//! A tile's geometry, in its own coordinates: these count from the first cell of its rings.

use std::ops::Range;

use camelot_codegen::Stored;

use super::sweep::Sweep;
use crate::cpu::schedule::joins_ends;
use crate::geometry::Area;

/// Rows and slices.
pub type Block = [Range<isize>; 2];

pub struct Frame {
    /// The grid's coordinates of the frame's 0.
    pub origin: [isize; 3],
    /// The cells that the tile answers for.
    pub own: Area,
    /// The own cells with the margin that the whole sweep needs, as far as there are cells.
    pub loaded: Area,
    /// For each stage, the cells that later ones need of it.
    pub areas: Vec<Area>,
    /// For each stage, the rows and slices by which it trails the loading.
    pub lags: Vec<[isize; 2]>,
    /// The furthest that any stage reads, and that all of them do together.
    pub reach: [usize; 3],
    pub total_reach: [usize; 3],
    /// Vectors in a row; rows and slices, with those beyond the edge that a stage can read.
    pub counts: [usize; 3],
    /// The slices of a torus that fits the rings whole. It needs no margin: each stage goes once
    /// round, starting where its lag puts it, and ends on what the stage before wrote first.
    pub period: Option<usize>,
    /// The rows and slices of a block.
    pub wave: [usize; 2],
    /// Whether each row goes right round a torus, and has copies of its ends in place of a margin.
    pub is_round: bool,
    pub vector_cells: usize,
    /// 64 for bit planes, else 1.
    pub lane_cells: usize,
    /// The runs in which a row's loaded cells are stored: where each starts here, and there.
    pub runs: Vec<(usize, Range<usize>)>,
}

impl Frame {
    pub fn new(sweep: &Sweep, own: &Area, wave: [usize; 2]) -> Frame {
        let (grid, slab, stages) = (&sweep.slab.grid, sweep.slab, 0..sweep.stages.len());
        let is_round = sweep.before.is_none()
            && own[0].len() == grid.size[0] as usize
            && joins_ends(grid, sweep.program);
        let grow = |margins: [usize; 3]| {
            [0, 1, 2].map(|axis| {
                grid.grow(axis, &own[axis], if axis == 0 && is_round { 0 } else { margins[axis] })
            })
        };
        let (mut areas, mut total_reach, mut reach) = (Vec::new(), [0; 3], [0; 3]);
        for stage in stages.clone().rev() {
            areas.push(grow(total_reach));
            total_reach = [0, 1, 2].map(|axis| total_reach[axis] + sweep.reach(stage)[axis]);
            reach = [0, 1, 2].map(|axis| reach[axis].max(sweep.reach(stage)[axis]));
        }
        // A stage must wait for its input, and must not overwrite what the one before still reads.
        let lags = stages.scan([0; 2], |lag, stage| {
            let (own, earlier) = (sweep.reach(stage), sweep.reach(stage.saturating_sub(1)));
            *lag = [1, 2].map(|axis| lag[axis - 1] + own[axis].max(earlier[axis]) as isize);
            Some(*lag)
        });

        let (lags, mut own, mut loaded): (Vec<_>, _, _) =
            (lags.collect(), own.clone(), grow(total_reach));
        let size = grid.size[2];
        let circles =
            sweep.schedule.circles && sweep.after.is_none() && own[2].len() == size as usize;
        if circles {
            areas
                .iter_mut()
                .rev()
                .zip(&lags)
                .for_each(|(area, lag)| area[2] = lag[1]..lag[1] + size);
            own[2] = areas[0][2].clone();
            loaded[2] = 0..own[2].end + reach[2] as isize;
        }
        let vector_cells = sweep.program.vector_cells;
        let lane_cells =
            if matches!(sweep.program.storage[0], Stored::Digits { .. }) { 64 } else { 1 };
        // Vectors lie as in the slab, unless that takes one more of them.
        let starts = [vector_cells, lane_cells]
            .map(|unit| loaded[0].start - loaded[0].start.rem_euclid(unit as isize));
        let vectors = |start: &isize| ((loaded[0].end - start) as usize).div_ceil(vector_cells);
        let start = starts.into_iter().min_by_key(vectors).unwrap_or_default();
        let origin =
            [start, loaded[1].start - reach[1] as isize, loaded[2].start - reach[2] as isize];
        let counts =
            [vectors(&start), loaded[1].len() + 2 * reach[1], loaded[2].len() + 2 * reach[2]];
        let pieces = match slab.held[0] == (0..grid.size[0]) {
            true => grid.unwrap(0, loaded[0].clone()).map(|(piece, _)| piece).collect(),
            false => vec![loaded[0].clone()],
        };
        let runs = pieces.into_iter().map(|piece| {
            let first = slab.position(0, piece.start);
            ((piece.start - start) as usize, first..first + piece.len())
        });
        let local = |area: &Area| {
            [0, 1, 2].map(|axis| area[axis].start - origin[axis]..area[axis].end - origin[axis])
        };
        Frame {
            origin,
            own: local(&own),
            loaded: local(&loaded),
            areas: areas.iter().rev().map(local).collect(),
            lags,
            period: circles.then_some(size as usize),
            reach,
            total_reach,
            counts,
            is_round,
            wave,
            vector_cells,
            lane_cells,
            runs: runs.collect(),
        }
    }

    /// The number of a row in the tile's masks.
    #[inline]
    pub fn line(&self, row: isize, slice: isize) -> usize {
        slice as usize * self.counts[1] + row as usize
    }

    pub fn line_count(&self) -> usize {
        self.counts[1] * self.counts[2]
    }

    /// The vectors that hold these cells of a row.
    #[inline]
    pub fn vectors(&self, cells: &Range<isize>) -> Range<usize> {
        let shift = self.vector_cells.trailing_zeros();
        cells.start as usize >> shift..(cells.end as usize + self.vector_cells - 1) >> shift
    }

    /// The cells of each unbroken run of vectors in a mask.
    #[inline]
    pub fn cells(&self, mut mask: u64) -> impl Iterator<Item = Range<isize>> + use<> {
        let cells = self.vector_cells as isize;
        std::iter::from_fn(move || {
            let first = Some(mask).filter(|&mask| mask != 0)?.trailing_zeros();
            let end = first + (mask >> first).trailing_ones();
            mask &= !span(0..end as usize);
            Some(first as isize * cells..end as isize * cells)
        })
    }

    /// Whether the loaded cells start, and end, at an edge that does not wrap.
    pub fn edges(&self, sweep: &Sweep, axis: usize) -> [bool; 2] {
        let (grid, loaded) = (&sweep.slab.grid, &self.loaded[axis]);
        let ends = [
            self.origin[axis] + loaded.start == 0,
            self.origin[axis] + loaded.end == grid.size[axis],
        ];
        ends.map(|is_at_end| is_at_end && !grid.wraps(axis) && self.reach[axis] > 0)
    }
}

/// A mask of these bits.
#[inline]
pub fn span(bits: Range<usize>) -> u64 {
    ((1u128 << bits.end) - (1u128 << bits.start)) as u64
}
