//! Where things lie: the grid in the axes of a tile, and each node's part of it.
//!
//! The axes are x, row within a slice, and slice. A 2-D grid has one row in each slice, and a 1-D
//! grid one slice. Coordinates count from 0, and on a torus run on past the edges.

use std::ops::Range;

use carpet_lang::World;
use carpet_lang::ir::{Boundary, Model};
use serde::{Deserialize, Serialize};

/// A box of cells.
pub type Area = [Range<isize>; 3];

/// Reductions add up each row in pieces of this many cells, so no piece may be cut in two.
pub const PIECE: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub size: [isize; 3],
    pub boundary: [Boundary; 3],
    /// The slowest axis, along which the grid is cut into slabs.
    pub cut: usize,
}

impl Grid {
    pub fn new(model: &Model, world: &World) -> Grid {
        let axes = model.tile_axes();
        Grid {
            size: axes.map(|axis| world.size[axis] as isize),
            boundary: axes.map(|axis| world.boundary[axis]),
            cut: if model.dimension == 1 { 0 } else { 2 },
        }
    }

    pub fn whole(&self) -> Area {
        self.size.map(|size| 0..size)
    }

    /// The cells of `part` on the cut axis.
    pub fn slab(&self, part: Range<isize>) -> Area {
        let mut area = self.whole();
        area[self.cut] = part;
        area
    }

    pub fn wraps(&self, axis: usize) -> bool {
        self.boundary[axis] == Boundary::Torus
    }

    /// The range with a margin, as far as there are cells.
    pub fn grow(&self, axis: usize, range: &Range<isize>, margin: usize) -> Range<isize> {
        let grown = range.start - margin as isize..range.end + margin as isize;
        if self.wraps(axis) { grown } else { overlap(&grown, &(0..self.size[axis])) }
    }

    /// Cuts a range wherever it wraps. Gives each piece, and how far it is from the real cells.
    pub fn unwrap(
        &self,
        axis: usize,
        range: Range<isize>,
    ) -> impl Iterator<Item = (Range<isize>, isize)> + use<> {
        let size = self.size[axis];
        let laps = range.start.div_euclid(size)..(range.end + size - 1).div_euclid(size);
        laps.map(move |lap| (overlap(&range, &(lap * size..(lap + 1) * size)), lap * size))
    }

    /// The cells for one unit of the cut axis.
    pub fn cross_section(&self) -> usize {
        self.size[..self.cut].iter().product::<isize>() as usize
    }

    /// The numbers of the cells in a part of the cut axis.
    pub fn cells(&self, part: &Range<isize>) -> Range<usize> {
        part.start as usize * self.cross_section()..part.end as usize * self.cross_section()
    }

    /// Slabs start at multiples of this.
    pub fn unit(&self) -> usize {
        if self.cut == 0 { PIECE } else { 1 }
    }

    /// A cell's number in the order of a plain loop.
    pub fn index(&self, [x, row, slice]: [isize; 3]) -> usize {
        (x + self.size[0] * (row + self.size[1] * slice)) as usize
    }
}

/// Never runs backwards.
pub fn overlap(a: &Range<isize>, b: &Range<isize>) -> Range<isize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The rows of an area, as (row, slice), in the order of a plain loop.
pub fn lines(area: &Area) -> impl Iterator<Item = (isize, isize)> + use<> {
    let rows = area[1].clone();
    area[2].clone().flat_map(move |slice| rows.clone().map(move |row| (row, slice)))
}

/// Each rank's part of the cut axis. The parts lie end to end, though not in the order of ranks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition(Vec<Range<isize>>);

impl Partition {
    /// Ranks in the order of their slabs, with shares that are not negative and not all zero.
    pub fn new(grid: &Grid, ranks: usize, shares: &[(usize, f64)]) -> Partition {
        let (size, total) = (grid.size[grid.cut], shares.iter().map(|each| each.1).sum::<f64>());
        let (unit, mut parts) = (grid.unit() as f64, vec![0..0; ranks]);
        let (mut before, mut start) = (0.0, 0);
        for &(rank, share) in shares {
            before += share;
            let end =
                size.min((((size as f64 / unit).ceil() * before / total).round() * unit) as isize);
            parts[rank] = if start < end { start..end } else { 0..0 };
            start = end;
        }
        Partition(parts)
    }

    pub fn part(&self, rank: usize) -> Range<isize> {
        self.0[rank].clone()
    }

    /// The ranks that have cells, in the order of their slabs.
    pub fn slabs(&self) -> Vec<(usize, Range<isize>)> {
        let parts = self.0.iter().cloned().enumerate();
        let mut slabs: Vec<_> = parts.filter(|(_, part)| !part.is_empty()).collect();
        slabs.sort_by_key(|(_, part)| part.start);
        slabs
    }

    /// The ranks that have some of these cells, each with those that it has.
    pub fn owners(&self, grid: &Grid, cells: Range<usize>) -> Vec<(usize, Range<usize>)> {
        let shares = self.slabs().into_iter().map(|(rank, part)| {
            let own = grid.cells(&part);
            (rank, cells.start.max(own.start)..cells.end.min(own.end))
        });
        shares.filter(|(_, cells)| !cells.is_empty()).collect()
    }

    /// Whether more than one node has cells.
    pub fn is_split(&self) -> bool {
        self.0.iter().filter(|part| !part.is_empty()).count() > 1
    }
}
