//! A run of a model, as every front end drives it: steering, and nodes that can be healed.

mod advance;
mod checkpoints;
mod fusing;
mod nodes;
mod restart;
mod steering;

use std::ops::Range;
use std::sync::Arc;

use camelot_engine::geometry::Stride;
use camelot_engine::{Bins, Distribution};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, Fields, World};

use self::advance::Batching;
use crate::cluster::Cluster;
use crate::coordinator::{Backend, Coordinator, Note, Options, Placement, Timing};
use crate::error::Result;
use crate::protocol::NodeConfig;
use crate::recovery::Recoverable;
use crate::steering::SteeringState;
use crate::transport::Traffic;

pub struct Simulation {
    pub(crate) nodes: Recoverable,
    steering: SteeringState,
    batching: Batching,
}

/// Of the cells within the domain. The least and the greatest ignore NaN.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
}

impl Simulation {
    /// A grid of zeros on one node with all the cores. Set parameters and load files, then
    /// [`Self::start`].
    pub fn new(model: Arc<Model>, world: World, options: Options) -> Result<Simulation> {
        let cluster = Cluster::of_threads(&NodeConfig::numbered(1, None))?;
        let placement = Placement::in_order(&model, &world, &[1.0]);
        Simulation::on(cluster, &placement, model, world, options)
    }

    /// As [`Self::new`], on these nodes.
    pub fn on(
        cluster: Cluster,
        placement: &Placement,
        model: Arc<Model>,
        world: World,
        options: Options,
    ) -> Result<Simulation> {
        let steering = SteeringState::new(&model, options.out.clone());
        let batching = Batching::new(&model);
        let coordinator = Coordinator::new(cluster, placement, model, world, options)?;
        Ok(Simulation { nodes: Recoverable::new(coordinator), steering, batching })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.nodes.coordinator.model
    }

    pub fn world(&self) -> &World {
        &self.nodes.coordinator.world
    }

    /// The back end that runs, which is the interpreter where there is no `rustc`.
    pub fn backend(&self) -> Backend {
        self.nodes.coordinator.options.backend
    }

    pub fn timing(&self) -> &Timing {
        &self.nodes.coordinator.timing
    }

    /// The notes added since the last call.
    pub fn take_notes(&mut self) -> Vec<Note> {
        self.nodes.coordinator.take_notes()
    }

    pub fn cell_count(&self) -> usize {
        self.nodes.coordinator.cell_count()
    }

    /// The values of one field, in its declared type. Cells are numbered x fastest, from 0.
    pub fn read(&mut self, field: FieldId, cells: Range<usize>) -> Result<Vec<u8>> {
        self.nodes.retry(|coordinator| coordinator.read(field, cells.clone()))
    }

    /// As [`Self::read`], for the cells from `first` on that fill `values`.
    pub fn read_into(&mut self, field: FieldId, first: usize, values: &mut [u8]) -> Result<()> {
        self.nodes.retry(|coordinator| coordinator.read_into(field, first, values))
    }

    /// Sets cells from `first` on. Those outside the domain must stay 0.
    pub fn write(&mut self, field: FieldId, first: usize, values: &[u8]) -> Result<()> {
        self.nodes.write(field, first, values)
    }

    /// The cells at these x, y and z, with x fastest, in the field's declared type.
    pub fn view(&mut self, field: FieldId, axes: [Stride; 3]) -> Result<Vec<u8>> {
        self.nodes.retry(|coordinator| coordinator.view(field, axes))
    }

    /// The distribution of the cells at these x, y and z. Without bins it has no counts.
    pub fn distribution(
        &mut self,
        field: FieldId,
        axes: [Stride; 3],
        bins: Option<Bins>,
    ) -> Result<Distribution> {
        self.nodes.retry(|coordinator| coordinator.distribution(field, axes, bins))
    }

    pub fn reduce(&mut self, reductions: &[Reduction]) -> Result<Vec<Bits>> {
        self.nodes.retry(|coordinator| coordinator.reduce(reductions))
    }

    /// Brings the nodes' times in [`Self::timing`] up to date. On many nodes they lag.
    pub fn collect_timing(&mut self) -> Result<()> {
        self.nodes.retry(|coordinator| coordinator.collect_usage())
    }

    /// What the ranks of a job have sent and received since they started.
    pub fn traffic(&mut self) -> Result<Traffic> {
        self.nodes.retry(|coordinator| coordinator.cluster.traffic())
    }

    pub fn statistics(&mut self, fields: Fields) -> Result<Statistics> {
        let mut all = Statistics { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0 };
        let reducers = [Reducer::Min, Reducer::Max, Reducer::Sum];
        for field in fields {
            let results =
                self.nodes.retry(|coordinator| coordinator.reduce_all(field, reducers))?;
            let [min, max, sum] = results.map(|(ty, bits)| ty.to_f64(bits));
            all = Statistics { min: all.min.min(min), max: all.max.max(max), sum: all.sum + sum };
        }
        Ok(all)
    }
}
