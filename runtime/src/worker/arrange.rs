//! Gives a node the cells that it is to have, and an executor for the code that it has loaded.

use camelot_engine::HaloFields;
use camelot_engine::geometry::{Area, batches};
use carpet_lang::Fields;

use super::halo::Exchange;
use super::node::Node;
use crate::error::Result;
use crate::protocol::{Arrangement, Partition};
use crate::transport::{Endpoint, Tag};

/// The most cells of one field in a message.
const MESSAGE_CELLS: usize = 1 << 18;

impl Node {
    pub(super) fn arrange(
        &mut self,
        arrangement: &Arrangement,
        endpoint: &mut Endpoint,
    ) -> Result<()> {
        let Arrangement { world, before, after, .. } = arrangement;
        let (grid, rank, (code, executable)) = (self.grid, endpoint.rank(), &self.loaded);
        let (model, plan) = (&self.environment.model, arrangement.plan(rank));
        let depth = plan.map_or([0; 3], |plan| plan.halo_depth);
        let fields = Fields::up_to(code.storage().len());
        // Each box of each field that a box of this node's shares with another node.
        let shared = |own: Area, others: &Partition| {
            let others = others.split(&own).into_iter().filter(move |(other, _)| *other != rank);
            others.flat_map(move |(other, part)| {
                batches(&part, MESSAGE_CELLS).flat_map(move |area| {
                    fields.iter().map(move |field| (other, field, area.clone()))
                })
            })
        };
        let mut slab = self.executor.take().expect("a failure here ends the run").into_slab()?;
        for (receiver, field, area) in shared(before.area(rank).clone(), after) {
            endpoint.send(receiver, Tag::Cells, slab.read(field, &area, model.field_type(field)));
        }
        self.own = after.area(rank).clone();
        slab.reform(self.own.clone(), code.storage(), depth)?;
        for (sender, field, area) in shared(self.own.clone(), before) {
            let values = endpoint.receive(Some(sender), Tag::Cells)?.bytes;
            slab.write(field, &area, &values, model.field_type(field));
        }
        self.environment.world = world.clone();
        self.executor = Some(executable.start(self.environment.clone(), slab, plan)?);
        self.meter.forget();
        self.exchange = Exchange::new(&grid, after, rank, depth);
        self.ranks = after.boxes().into_iter().map(|(rank, _)| rank).collect();
        (self.fused, self.halo_fields) = (plan.map_or(1, |plan| plan.fused()), HaloFields::All);
        Ok(())
    }
}
