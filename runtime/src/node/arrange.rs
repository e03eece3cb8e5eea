//! Gives a node the cells that it is to have, in the form that its code wants.

use std::ops::Range;

use super::{Engine, Exchange, Node};
use crate::command::Arrangement;
use crate::error::Result;
use crate::geometry::{Partition, overlap};
use crate::schedule::step_reach;
use crate::transport::{Lane, Post};

/// The cells of one field in a letter.
const PARCEL: usize = 1 << 18;

impl Node {
    pub(super) fn arrange(&mut self, arrangement: &Arrangement, post: &mut Post) -> Result<()> {
        let Arrangement { world, before, after, schedules } = arrangement;
        let (grid, rank) = (self.slab.grid, post.rank());
        let code = self.code.clone().expect("code is loaded first");
        let program = &code.program;
        let depth = match schedules[rank] {
            Some(schedule) if after.is_split() => schedule.fused * step_reach(program)[grid.cut],
            _ => 0,
        };
        // The spare planes make room for the letters.
        self.slab.planes_mut().for_each(|plane| plane.spare = None);
        let parcels = |own: Range<isize>, others: &Partition| {
            let others = others.slabs().into_iter().filter(move |(other, _)| *other != rank);
            others.flat_map(move |(other, part)| {
                let cells = grid.cells(&overlap(&own, &part));
                cells.clone().step_by(PARCEL).flat_map(move |first| {
                    let cells = first..cells.end.min(first + PARCEL);
                    (0..program.storage.len()).map(move |field| (other, field, cells.clone()))
                })
            })
        };
        for (heir, field, cells) in parcels(before.part(rank), after) {
            post.send(
                heir,
                Lane::Cells,
                self.slab.read(field, cells, self.model.field_type(field)),
            );
        }
        self.slab.reform(after.part(rank), &program.storage, depth)?;
        for (giver, field, cells) in parcels(after.part(rank), before) {
            let values = post.receive(Some(giver), Lane::Cells)?.bytes;
            self.slab.write(field, cells.start, &values, self.model.field_type(field));
        }
        self.slab.add_spares(|field| program.writes(field))?;
        let exchange = Exchange::new(&grid, after, rank, depth);
        self.engine = schedules[rank]
            .map(|schedule| Engine { code: code.clone(), schedule, exchange }.into());
        (self.world, self.memory) = (world.clone(), Default::default());
        Ok(())
    }
}
