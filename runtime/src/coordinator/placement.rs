//! Which nodes have which cells, and moving them in mid-run.

use std::ops::Range;

use camelot_engine::geometry::{Area, unit_along};
use camelot_engine::{Plan, Tiling};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Coordinator;
use crate::cluster::{Link, Order};
use crate::error::{Result, refuse};
use crate::protocol::{Beginning, Command, Partition};

/// One call of `advance` aims to take between a moment and two. On one node it is this long.
const MOMENT: f64 = 0.05;

/// A box of cells, along x, y and z, from 0.
pub type Cells = [Range<usize>; 3];

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// Ranks with their blocks, which cover the grid once and start at [`unit_along`] each axis.
    pub blocks: Vec<(usize, Cells)>,
    /// The steps between exchanges. By default, as many as suit the caches.
    pub depth: Option<usize>,
    /// The worst between the first rank and those with rows.
    pub link: Link,
}

impl Placement {
    /// A slab for each rank in turn, in proportion to its share.
    pub fn in_order(model: &Model, world: &World, shares: &[f64]) -> Placement {
        let (axis, total) = (model.dimension - 1, shares.iter().sum::<f64>());
        let (size, unit) = (world.size[axis], unit_along(axis));
        let (mut cells, mut before) = (world.size.map(|size| 0..size), 0.0);
        cells[axis] = 0..0;
        let slabs = shares.iter().map(|share| {
            before += share;
            let even = (size as f64 * before / total / unit as f64 + 1e-9).round() as usize * unit;
            cells[axis] = cells[axis].end..if before < total { even.min(size) } else { size };
            cells.clone()
        });
        Placement { blocks: slabs.enumerate().collect(), depth: None, link: Link::SHARED }
    }
}

/// The whole rows that some cells of a grid come to, and at least one if there are any.
pub fn rows_in(cells: &Cells, size: &[usize]) -> usize {
    let count = cells.iter().map(|range| range.len() as f64).product::<f64>();
    let row = size[..size.len() - 1].iter().map(|&cells| cells as f64).product::<f64>();
    ((count / row).round() as usize).max(usize::from(count > 0.0))
}

/// Whether a block of a grid of this size is cut along the last axis alone.
pub fn is_slab(cells: &Cells, size: &[usize]) -> bool {
    (0..size.len() - 1).all(|axis| cells[axis].len() == size[axis])
}

/// For how long nodes should step at a time, if they are so many and so far away. They all stop
/// at the end of that, and a busy one may have to wait its turn to say so.
pub fn moment(slabs: usize, latency: f64) -> f64 {
    if slabs > 1 { 2.0 * MOMENT } else { MOMENT }.max(60.0 * latency).min(1.0)
}

impl Coordinator {
    /// The ranks that have cells, each with its block, in the order of their first cells.
    pub fn blocks(&self) -> Vec<(usize, Cells)> {
        let boxes = self.partition.boxes().into_iter();
        boxes.map(|(rank, area)| (rank, cells_of(&self.model, &area))).collect()
    }

    /// The placement in force.
    pub fn placement(&self) -> Placement {
        Placement { blocks: self.blocks(), depth: self.depth, link: self.link }
    }

    /// Moves rows between the nodes of a run that has started.
    pub fn place(&mut self, placement: &Placement) -> Result<()> {
        self.prepare()?;
        let after = self.partition_for(placement)?;
        (self.depth, self.link) = (placement.depth, placement.link);
        self.plan_afresh(after)
    }

    pub fn is_stepwise(&self) -> bool {
        self.is_stepwise
    }

    /// Has the nodes take one step at a time from now on, or fuse as many as suits them.
    pub fn set_stepwise(&mut self, is_stepwise: bool) -> Result<()> {
        self.prepare()?;
        (self.is_stepwise, self.chosen_fused) = (is_stepwise, None);
        self.plan_afresh(self.partition.clone())
    }

    /// Whether the number of steps in a sweep is neither the user's choice nor the scheduler's.
    pub fn can_choose_fused(&self) -> bool {
        let Some(installed) = &self.installed else { return false };
        let tuning = self.options.tuning_for(&self.model, installed.code(), self.is_stepwise);
        matches!(self.plan(), Some(Plan { tiling: Tiling::Cpu(_), .. }))
            && tuning.fuse.is_none()
            && tuning.tile.is_none()
            && self.depth.is_none()
            && !self.partition.is_split()
    }

    pub fn choose_fused(&mut self, steps: usize) -> Result<()> {
        self.prepare()?;
        self.chosen_fused = Some(steps);
        self.plan_afresh(self.partition.clone())
    }

    fn plan_afresh(&mut self, after: Partition) -> Result<()> {
        let mut installed = self.installed.take().expect("it has just been prepared");
        self.arrange(&mut installed, after)?;
        self.installed = Some(installed);
        Ok(())
    }

    /// Gives the nodes slabs of zeros.
    pub fn begin(&mut self, placement: &Placement) -> Result<()> {
        self.saver.abandon();
        self.settle_backups()?;
        (self.partition, self.installed) = (self.partition_for(placement)?, None);
        (self.depth, self.link, self.is_usage_unheard) = (placement.depth, placement.link, false);
        self.check_capacity()?;
        let members = self.cluster.members();
        self.timing.place(members, (&self.model, &self.world), &self.partition);
        let threads: Vec<_> = members.iter().map(|member| member.threads).collect();
        let ranks = (0..threads.len()).filter(|&rank| threads[rank] > 0).collect();
        let (model, world, partition) =
            (self.model.clone(), self.world.clone(), self.partition.clone());
        let beginning = Beginning { model, world, partition, threads };
        self.cluster.tell(Order::new(ranks, Command::Begin(beginning.into())))
    }

    fn partition_for(&self, Placement { blocks, .. }: &Placement) -> Result<Partition> {
        let (members, axes) = (self.cluster.members(), self.model.tile_axes());
        let boxes = blocks.iter().map(|(rank, cells)| {
            (*rank, axes.map(|axis| cells[axis].start as isize..cells[axis].end as isize))
        });
        let partition = Partition::new(&self.grid, members.len(), boxes);
        debug_assert!(partition.boxes().iter().all(|(rank, _)| members[*rank].is_able()));
        let is_on_gpu = |(rank, _): &(usize, Area)| members[*rank].device.is_gpu();
        if !partition.has_only_slabs(&self.grid) && partition.boxes().iter().any(is_on_gpu) {
            return refuse(
                "a run on a GPU is cut into slabs, so `--blocks` can cut only the last axis",
            );
        }
        Ok(partition)
    }

    pub fn moment(&self) -> f64 {
        moment(1 + usize::from(self.partition.is_split()), self.link.latency)
    }
}

/// A box in the axes of a tile, in those of its model.
pub(super) fn cells_of(model: &Model, area: &Area) -> Cells {
    model.tile_axes().map(|axis| area[axis].start as usize..area[axis].end as usize)
}
