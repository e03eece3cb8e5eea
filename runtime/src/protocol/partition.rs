//! Which node owns which box of the grid.

use std::ops::Range;

use camelot_engine::geometry::{Area, Grid};
use serde::{Deserialize, Serialize};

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

    /// The cells that a rank owns.
    pub fn area(&self, grid: &Grid, rank: usize) -> Area {
        grid.slab(self.part(rank))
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
