//! Which node owns which box of the grid.

use std::ops::Range;

use camelot_engine::geometry::{Area, Grid, intersection, volume};
use serde::{Deserialize, Serialize};

/// Each rank's box. Today's cut is into slabs, which lie end to end in any order of ranks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition(Vec<Area>);

impl Partition {
    /// Ranks in the order of their slabs, with shares that are not negative and not all zero.
    pub fn new(grid: &Grid, ranks: usize, shares: &[(usize, f64)]) -> Partition {
        let (size, total) = (grid.size[grid.cut], shares.iter().map(|each| each.1).sum::<f64>());
        let (unit, mut parts) = (grid.unit() as f64, vec![grid.slab(0..0); ranks]);
        let (mut before, mut start) = (0.0, 0);
        for &(rank, share) in shares {
            before += share;
            let end =
                size.min((((size as f64 / unit).ceil() * before / total).round() * unit) as isize);
            parts[rank] = grid.slab(if start < end { start..end } else { 0..0 });
            start = end;
        }
        Partition(parts)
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

    /// The ranks that have some of these cells, each with those that it has.
    pub fn owners(&self, grid: &Grid, cells: Range<usize>) -> Vec<(usize, Range<usize>)> {
        let shares = self.boxes().into_iter().map(|(rank, area)| {
            let own = grid.cells(&area[grid.cut]);
            (rank, cells.start.max(own.start)..cells.end.min(own.end))
        });
        shares.filter(|(_, cells)| !cells.is_empty()).collect()
    }

    /// Whether more than one node has cells.
    pub fn is_split(&self) -> bool {
        self.0.iter().filter(|area| volume(area) > 0).count() > 1
    }
}
