//! Which nodes have which rows, and moving them in mid-run.

use std::ops::Range;

use camelot_engine::{Plan, Tiling};

use super::Coordinator;
use crate::cluster::{Link, Order};
use crate::error::{Result, refuse};
use crate::protocol::{Beginning, Command, NodeInfo, Partition};

/// One call of `advance` aims to take between a moment and two. On one node it is this long.
const MOMENT: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// Ranks in the order of their slabs, each with the relative size of its own.
    pub shares: Vec<(usize, f64)>,
    /// The steps between exchanges. By default, as many as suit the caches.
    pub depth: Option<usize>,
    /// The worst between the first rank and those with rows.
    pub link: Link,
}

impl Placement {
    /// A share for each rank.
    pub fn in_order(shares: &[f64]) -> Placement {
        Placement {
            shares: shares.iter().copied().enumerate().collect(),
            depth: None,
            link: Link::SHARED,
        }
    }
}

/// For how long nodes should step at a time, if they are so many and so far away. They all stop
/// at the end of that, and a busy one may have to wait its turn to say so.
pub fn moment(slabs: usize, latency: f64) -> f64 {
    if slabs > 1 { 2.0 * MOMENT } else { MOMENT }.max(60.0 * latency).min(1.0)
}

impl Coordinator {
    /// The ranks that have rows, in order, each with its rows.
    pub fn slabs(&self) -> Vec<(usize, Range<usize>)> {
        let (boxes, cut) = (self.partition.boxes().into_iter(), self.grid.cut);
        boxes.map(|(rank, area)| (rank, area[cut].start as usize..area[cut].end as usize)).collect()
    }

    /// The placement in force.
    pub fn placement(&self) -> Placement {
        let shares = self.slabs().into_iter().map(|(rank, rows)| (rank, rows.len() as f64));
        Placement { shares: shares.collect(), depth: self.depth, link: self.link }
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
        let tuning = self.options.tuning_for(installed.code(), self.is_stepwise);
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
        (self.depth, self.link) = (placement.depth, placement.link);
        self.check_capacity()?;
        let members = self.cluster.members();
        self.timing.place(members, &self.grid, &self.partition);
        let threads: Vec<_> = members.iter().map(|member| member.threads).collect();
        let ranks = (0..threads.len()).filter(|&rank| threads[rank] > 0).collect();
        let (model, world, partition) =
            (self.model.clone(), self.world.clone(), self.partition.clone());
        let beginning = Beginning { model, world, partition, threads };
        self.cluster.tell(Order::new(ranks, Command::Begin(beginning.into())))
    }

    fn partition_for(&self, Placement { shares, .. }: &Placement) -> Result<Partition> {
        let members = self.cluster.members();
        let is_valid = |&(rank, share): &(usize, f64)| {
            (0.0..1e100).contains(&share) && members.get(rank).is_some_and(NodeInfo::is_able)
        };
        if !shares.iter().all(is_valid) || shares.iter().all(|each| each.1 == 0.0) {
            return refuse("shares cannot be negative, and one must be above 0");
        }
        Ok(Partition::new(&self.grid, members.len(), shares))
    }

    pub fn moment(&self) -> f64 {
        moment(1 + usize::from(self.partition.is_split()), self.link.latency)
    }
}
