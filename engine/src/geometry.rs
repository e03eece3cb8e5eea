//! Where things lie: the grid in the axes of a tile, and boxes of its cells.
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
    /// The slowest axis. A grid that is cut along no other is cut into slabs.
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

    /// A box with a margin along each axis on which other nodes have cells.
    pub fn with_halo(&self, own: &Area, depth: [usize; 3]) -> Area {
        [0, 1, 2].map(|axis| {
            let is_cut = own[axis].len() < self.size[axis] as usize && volume(own) > 0;
            self.grow(axis, &own[axis], if is_cut { depth[axis] } else { 0 })
        })
    }

    /// The boxes of real cells that make up a box's halo. On a torus the box sees each of them at
    /// some distance from where it is, which comes with it.
    pub fn halo(&self, own: &Area, depth: [usize; 3]) -> Vec<(Area, [isize; 3])> {
        let mut pieces = Vec::new();
        for side in shell(&self.with_halo(own, depth), own) {
            let unwrapped = |axis: usize| self.unwrap(axis, side[axis].clone());
            for (slices, z) in unwrapped(2) {
                for ((rows, y), (xs, x)) in
                    unwrapped(1).flat_map(|rows| unwrapped(0).map(move |xs| (rows.clone(), xs)))
                {
                    pieces.push((shifted(&[xs, rows, slices.clone()], [-x, -y, -z]), [x, y, z]));
                }
            }
        }
        pieces
    }

    /// Whether a box has whole rows and slices, as far as the grid has more than one.
    pub fn is_slab(&self, area: &Area) -> bool {
        (0..self.cut).all(|axis| area[axis].len() == self.size[axis] as usize)
    }

    /// The cells for one unit of the cut axis.
    pub fn cross_section(&self) -> usize {
        self.size[..self.cut].iter().product::<isize>() as usize
    }

    /// Those of these cells that lie in a box, as runs of consecutive numbers.
    pub fn runs(&self, area: &Area, cells: Range<usize>) -> Vec<Range<usize>> {
        let (mut runs, whole) = (Vec::new(), self.whole());
        for part in self.boxes(cells) {
            let found = runs_within(&whole, &intersection(&part, area));
            found.into_iter().for_each(|run| add_run(&mut runs, run));
        }
        runs
    }

    /// Cuts consecutive cells into at most five boxes, in their order.
    pub fn boxes(&self, cells: Range<usize>) -> impl Iterator<Item = Area> + use<> {
        let [width, rows, _] = self.size;
        let (mut next, end) = (cells.start as isize, cells.end as isize);
        std::iter::from_fn(move || {
            let [x, row, slice] = [next % width, next / width % rows, next / width / rows];
            let area = match end - next {
                ..=0 => return None,
                left if x > 0 || left < width => {
                    [x..width.min(x + left), row..row + 1, slice..slice + 1]
                }
                left if row > 0 || left < width * rows => {
                    [0..width, row..rows.min(row + left / width), slice..slice + 1]
                }
                left => [0..width, 0..rows, slice..slice + left / width / rows],
            };
            next += volume(&area) as isize;
            Some(area)
        })
    }

    /// Slabs start at multiples of this.
    pub fn unit(&self) -> usize {
        unit_along(self.cut)
    }

    /// A cell's number in the order of a plain loop.
    pub fn index(&self, [x, row, slice]: [isize; 3]) -> usize {
        (x + self.size[0] * (row + self.size[1] * slice)) as usize
    }
}

/// Boxes start at multiples of this along an axis, so that no cut parts a piece.
pub fn unit_along(axis: usize) -> usize {
    if axis == 0 { PIECE } else { 1 }
}

/// Never runs backwards.
pub fn overlap<T: Ord + Copy>(a: &Range<T>, b: &Range<T>) -> Range<T> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The cells that two boxes have in common.
pub fn intersection(a: &Area, b: &Area) -> Area {
    [0, 1, 2].map(|axis| overlap(&a[axis], &b[axis]))
}

pub fn shifted(area: &Area, by: [isize; 3]) -> Area {
    [0, 1, 2].map(|axis| area[axis].start + by[axis]..area[axis].end + by[axis])
}

/// The rows of an area, as (row, slice), in the order of a plain loop.
pub fn lines(area: &Area) -> Lines {
    let slices = if area[1].is_empty() { 0..0 } else { area[2].clone() };
    Lines { row: area[1].start, rows: area[1].clone(), slices }
}

/// A row may take only nanoseconds, and this costs less than nested ranges do.
#[derive(Clone)]
pub struct Lines {
    row: isize,
    rows: Range<isize>,
    slices: Range<isize>,
}

impl Iterator for Lines {
    type Item = (isize, isize);

    #[inline(always)]
    fn next(&mut self) -> Option<(isize, isize)> {
        if self.slices.is_empty() {
            return None;
        }
        let line = (self.row, self.slices.start);
        self.row += 1;
        if self.row == self.rows.end {
            (self.row, self.slices.start) = (self.rows.start, self.slices.start + 1);
        }
        Some(line)
    }
}

/// Coordinates along one axis, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stride {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Stride {
    pub fn one(coordinate: usize) -> Stride {
        Stride { first: coordinate, step: 1, count: 1 }
    }

    pub fn all(count: usize) -> Stride {
        Stride { first: 0, step: 1, count }
    }

    pub fn coordinates(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }

    pub fn last(self) -> usize {
        self.first + (self.count - 1) * self.step
    }

    /// The coordinates from `start` up to `end`.
    fn within(self, start: usize, end: usize) -> Stride {
        let [from, to] = [start, end]
            .map(|at| at.saturating_sub(self.first).div_ceil(self.step).min(self.count));
        Stride { first: self.first + from * self.step, count: to - from, ..self }
    }
}

/// The cells of a lattice that lie within an area of the grid.
pub fn strides_within(area: &Area, axes: [Stride; 3]) -> [Stride; 3] {
    [0, 1, 2].map(|axis| axes[axis].within(area[axis].start as usize, area[axis].end as usize))
}

pub fn volume(area: &Area) -> usize {
    area.iter().map(Range::len).product()
}

/// Where the cells of `part` lie among those of `whole`, both in the order of a plain loop.
pub fn runs_within(whole: &Area, part: &Area) -> Vec<Range<usize>> {
    let (mut runs, mut firsts, mut length) = (Vec::new(), part.clone(), part[0].len());
    if volume(part) == 0 {
        return runs;
    }
    // Whole rows follow each other, and so do whole slices.
    for axis in (1..3).take_while(|&axis| part[axis - 1] == whole[axis - 1]) {
        length *= part[axis].len();
        firsts[axis].end = firsts[axis].start + 1;
    }
    for (row, slice) in lines(&firsts) {
        let line = (row - whole[1].start) + whole[1].len() as isize * (slice - whole[2].start);
        let start = (part[0].start - whole[0].start + whole[0].len() as isize * line) as usize;
        add_run(&mut runs, start..start + length);
    }
    runs
}

fn add_run(runs: &mut Vec<Range<usize>>, run: Range<usize>) {
    match runs.last_mut() {
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

/// The cells of `outer` that are not in `inner`, which lies within it, as up to six boxes.
pub fn shell(outer: &Area, inner: &Area) -> Vec<Area> {
    let (mut sides, mut rest) = (Vec::new(), outer.clone());
    for axis in (0..3).rev() {
        for side in [outer[axis].start..inner[axis].start, inner[axis].end..outer[axis].end] {
            rest[axis] = side;
            sides.extend((volume(&rest) > 0).then(|| rest.clone()));
        }
        rest[axis] = inner[axis].clone();
    }
    sides
}

/// Cuts a box into boxes of up to `most` cells, in the order of a plain loop.
pub fn batches(area: &Area, most: usize) -> impl Iterator<Item = Area> + use<> {
    let width = area[0].len().clamp(1, most);
    let rows = area[1].len().clamp(1, most / width);
    let lengths = [width, rows, most / width / rows];
    let [xs, rows, slices] = [0, 1, 2].map(|axis| {
        let (Range { start, end }, length) = (area[axis].clone(), lengths[axis]);
        (start..end).step_by(length).map(move |first| first..end.min(first + length as isize))
    });
    let lines = slices.flat_map(move |slices| rows.clone().map(move |rows| (rows, slices.clone())));
    lines.flat_map(move |(rows, slices)| {
        xs.clone().map(move |xs| [xs, rows.clone(), slices.clone()])
    })
}
