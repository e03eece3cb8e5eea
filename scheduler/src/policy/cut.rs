//! Cuts the grid into a block for each node: into layers along its last axis, those into strips
//! along the axis before, and so on. Each cut follows the work and the nodes on its two sides.

use std::ops::Range;

use camelot_runtime::{Cells, Demand, is_slab, unit_along};

use super::profile::Profile;

/// The blocks side by side along x and along y. The grid's last axis gets as many as that leaves.
pub type Cut = [usize; 2];

pub const SLABS: Cut = [1, 1];

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub node: usize,
    pub cells: Cells,
}

/// A node that is to have work in proportion to its weight, in no more than so many cells.
#[derive(Clone, Copy)]
pub struct Taker {
    pub node: usize,
    pub weight: f64,
    pub capacity: f64,
}

pub struct Cutter<'a> {
    pub demand: &'a Demand,
    pub profile: &'a Profile,
    pub cut: Cut,
}

impl Block {
    pub fn volume(&self) -> f64 {
        volume(&self.cells)
    }

    pub fn is_slab(&self, demand: &Demand) -> bool {
        is_slab(&self.cells, &demand.size[..demand.dimension])
    }
}

pub fn volume(cells: &Cells) -> f64 {
    cells.iter().map(|range| range.len() as f64).product()
}

/// The cuts that are worth pricing for so many nodes, besides slabs: that whose blocks have the
/// least halo, and others with longer rows, which vectors and the caches like.
pub fn compact_cuts(demand: &Demand, nodes: usize) -> Vec<Cut> {
    let length = |axis: usize| demand.size[axis] as f64 / (demand.reach[axis] as f64).max(0.1);
    // The blocks along the first of these axes that make cubes of so many.
    let count = |axes: Range<usize>, blocks: f64| {
        let side =
            (axes.clone().map(length).product::<f64>() / blocks).powf(1.0 / axes.len() as f64);
        let most = demand.size[axes.start].div_ceil(unit_along(axes.start)).min(blocks as usize);
        ((length(axes.start) / side).round() as usize).min(most).max(1)
    };
    let along_x = if demand.dimension > 1 { count(0..demand.dimension, nodes as f64) } else { 1 };
    let cuts = [along_x, along_x.div_ceil(2), along_x.div_ceil(4), 1].map(|along_x| {
        [
            along_x,
            if demand.dimension == 3 { count(1..3, nodes as f64 / along_x as f64) } else { 1 },
        ]
    });
    let mut cuts: Vec<_> = cuts.into_iter().filter(|&cut| cut != SLABS).collect();
    cuts.dedup();
    cuts
}

impl Cutter<'_> {
    /// In the order of their first cells. A node whose share is less than a row gets none.
    pub fn blocks(&self, takers: &[Taker]) -> Vec<Block> {
        let (whole, mut blocks) = (self.demand.size.map(|cells| 0..cells), Vec::new());
        self.divide(whole, self.demand.last_axis(), takers, &mut blocks);
        blocks
    }

    fn divide(&self, whole: Cells, axis: usize, takers: &[Taker], blocks: &mut Vec<Block>) {
        let (length, unit) = (self.demand.size[axis], unit_along(axis));
        let count = match self.cut[..axis].iter().product() {
            1 => takers.len(),
            each => ((takers.len() + each / 2) / each).clamp(1, length.div_ceil(unit)),
        };
        let groups = (0..count)
            .map(|at| &takers[takers.len() * at / count..takers.len() * (at + 1) / count]);
        let weight = |group: &[Taker]| group.iter().map(|it| it.weight).sum::<f64>();
        let section = volume(&whole) / length as f64;
        let capacity = |group: &[Taker]| {
            let cells = group.iter().map(|it| it.capacity).sum::<f64>();
            (cells / section).min((length + unit) as f64) as usize / unit * unit
        };
        let (work, total) = (self.profile.within(&whole), weight(takers));
        let (mut room, mut before) = (groups.clone().map(capacity).sum::<usize>(), 0.0);
        let last = groups.clone().rposition(|group| weight(group) > 0.0).unwrap_or(0);
        let mut cells = whole.clone();
        cells[axis] = 0..0;
        for (index, group) in groups.enumerate().take(last + 1) {
            (before, room) = (before + weight(group), room - capacity(group));
            let (start, even) =
                (cells[axis].end, self.profile.place_after(&whole, axis, work * before / total));
            let end = ((even / unit as f64 + 1e-9).round() as usize * unit)
                .max(length.saturating_sub(room).next_multiple_of(unit))
                .clamp(start, length.min(start + capacity(group)));
            cells[axis] = start..if index == last { length } else { end };
            match group {
                _ if cells[axis].is_empty() => {}
                [only] => blocks.push(Block { node: only.node, cells: cells.clone() }),
                _ => self.divide(cells.clone(), axis - 1, group, blocks),
            }
        }
    }
}
