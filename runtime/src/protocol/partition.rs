//! Which node owns which box of the grid.

use std::ops::Range;

use camelot_engine::geometry::{Area, Grid, intersection, volume};
use serde::{Deserialize, Serialize};

/// Each rank's box. Together they cover the grid once, and along x they start at whole pieces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Packed", from = "Packed")]
pub struct Partition(Vec<Area>);

/// Along each axis: each box's length, and how far it starts from the end of the one before.
/// Both mostly repeat, or are small.
#[derive(Serialize, Deserialize)]
struct Packed([[Runs; 2]; 3]);

#[derive(Serialize, Deserialize)]
struct Runs(#[serde(with = "super::runs")] Vec<usize>);

impl From<Partition> for Packed {
    fn from(Partition(boxes): Partition) -> Packed {
        Packed([0, 1, 2].map(|axis| {
            let ranges = || boxes.iter().map(|area| &area[axis]);
            let ends = std::iter::once(0).chain(ranges().map(|range| range.end));
            let gaps = ranges().zip(ends).map(|(range, end)| (range.start - end) as u32 as usize);
            [Runs(ranges().map(Range::len).collect()), Runs(gaps.collect())]
        }))
    }
}

impl From<Packed> for Partition {
    fn from(Packed(axes): Packed) -> Partition {
        let mut last: Area = Default::default();
        let next = |rank: usize| {
            for (range, [Runs(lengths), Runs(gaps)]) in last.iter_mut().zip(&axes) {
                let start = range.end + gaps[rank] as i32 as isize;
                *range = start..start + lengths[rank] as isize;
            }
            last.clone()
        };
        Partition((0..axes[0][0].0.len()).map(next).collect())
    }
}

impl Partition {
    /// The ranks that have no box have no cells.
    pub fn new(grid: &Grid, ranks: usize, boxes: impl IntoIterator<Item = (usize, Area)>) -> Self {
        let mut all = vec![grid.slab(0..0); ranks];
        boxes.into_iter().filter(|it| volume(&it.1) > 0).for_each(|(rank, area)| all[rank] = area);
        Partition(all)
    }

    /// The cells that a rank owns.
    pub fn area(&self, rank: usize) -> &Area {
        &self.0[rank]
    }

    /// The ranks that have cells, each with its box, in the order of their first cells.
    pub fn boxes(&self) -> Vec<(usize, Area)> {
        let all = self.0.iter().cloned().enumerate();
        let mut boxes: Vec<_> = all.filter(|(_, area)| volume(area) > 0).collect();
        boxes.sort_by_key(|(_, [xs, rows, slices])| [slices.start, rows.start, xs.start]);
        boxes
    }

    /// The ranks that have some of a box, each with the part that it has.
    pub fn split(&self, area: &Area) -> Vec<(usize, Area)> {
        let parts = self.boxes().into_iter().map(|(rank, own)| (rank, intersection(&own, area)));
        parts.filter(|(_, part)| volume(part) > 0).collect()
    }

    /// The ranks that have some of these cells.
    pub fn owners(&self, grid: &Grid, cells: Range<usize>) -> Vec<usize> {
        let has_some =
            |own: &Area| grid.boxes(cells.clone()).any(|it| volume(&intersection(&it, own)) > 0);
        self.boxes().into_iter().filter(|(_, own)| has_some(own)).map(|(rank, _)| rank).collect()
    }

    /// Whether more than one node has cells.
    pub fn is_split(&self) -> bool {
        self.0.iter().filter(|area| volume(area) > 0).count() > 1
    }

    /// Whether the grid is cut along its slowest axis alone.
    pub fn has_only_slabs(&self, grid: &Grid) -> bool {
        self.0.iter().all(|area| grid.is_slab(area))
    }
}
