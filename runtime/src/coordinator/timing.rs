//! Where a run's time has gone. Times are in seconds.

use std::time::Instant;

use camelot_engine::gpu::Device;

use carpet_lang::World;
use carpet_lang::ir::Model;

use super::placement::{Cells, cells_of, rows_in};
use crate::protocol::{NodeInfo, Partition, Usage};

#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// The steps before this were taken by an earlier run.
    pub first_step: i32,
    pub compiling: f64,
    /// From the start of the first step to the end of the last.
    pub stepping: f64,
    /// The part of that which checkpoints in memory have cost.
    pub backing_up: f64,
    /// Every node that the run has had.
    pub nodes: Vec<NodeTiming>,
    /// For each rank, its place among those.
    places: Vec<usize>,
    last_step_ended: Option<Instant>,
    pub(crate) period: Period,
}

#[derive(Clone, Debug, Default)]
pub struct NodeTiming {
    pub name: String,
    pub device: Device,
    /// The name of its GPU.
    pub gpu: Option<String>,
    /// Its cells, and how many whole rows of the grid they come to.
    pub block: Cells,
    pub rows: usize,
    pub computing: f64,
    pub waiting: f64,
}

/// Some steps that were taken on one placement.
#[derive(Clone, Debug, Default)]
pub struct Period {
    pub steps: usize,
    /// Without what the front end did between the calls.
    pub seconds: f64,
    /// The part of that for which the nodes had steps to take. The rest is steering.
    pub node_seconds: f64,
    /// For each rank, with the latest profile.
    pub usage: Vec<Usage>,
}

impl Timing {
    pub(crate) fn place(
        &mut self,
        members: &[NodeInfo],
        (model, world): (&Model, &World),
        partition: &Partition,
    ) {
        self.nodes.iter_mut().for_each(|node| node.rows = 0);
        self.places.clear();
        for (rank, member) in members.iter().enumerate() {
            let place = self.nodes.iter().position(|node| node.name == member.name);
            self.places.push(place.unwrap_or(self.nodes.len()));
            if place.is_none() && member.threads > 0 {
                let (name, gpu) = (member.name.clone(), member.gpu().map(|gpu| gpu.name.clone()));
                self.nodes.push(NodeTiming {
                    name,
                    device: member.device,
                    gpu,
                    ..NodeTiming::default()
                });
            }
            if member.threads > 0 {
                let node = &mut self.nodes[self.places[rank]];
                node.block = cells_of(model, partition.area(rank));
                node.rows = rows_in(&node.block, &world.size[..model.dimension]);
            }
        }
        self.period = Period::default();
    }

    pub(crate) fn count_usage(&mut self, usage: Vec<Usage>, seconds: f64) {
        for usage in &usage {
            let node = &mut self.nodes[self.places[usage.rank]];
            node.computing += usage.computing;
            node.waiting += usage.waiting;
        }
        self.period.add(self.places.len(), usage, seconds);
    }

    pub(crate) fn count_steps(&mut self, start: Instant, steps: usize) {
        let now = Instant::now();
        self.stepping += (now - self.last_step_ended.replace(now).unwrap_or(start)).as_secs_f64();
        self.period.steps += steps;
        self.period.seconds += (now - start).as_secs_f64();
    }

    /// The time until the next step is not the run's.
    pub(crate) fn pause(&mut self) {
        self.last_step_ended = None;
    }
}

impl Period {
    pub(crate) fn add(&mut self, ranks: usize, usage: Vec<Usage>, seconds: f64) {
        self.node_seconds += seconds;
        self.usage.resize(ranks, Usage::default());
        for Usage { rank, computing, waiting, running, profile } in usage {
            let sum = &mut self.usage[rank];
            sum.rank = rank;
            sum.computing += computing;
            sum.waiting += waiting;
            sum.running += running;
            if !profile.is_empty() {
                sum.profile = profile;
            }
        }
    }
}
