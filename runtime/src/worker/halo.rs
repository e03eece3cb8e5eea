//! Brings each node the cells of others that a sweep reaches.
//!
//! Every node works out the same list of pieces from the partition, so messages need not say where
//! they belong. A halo deeper than the next slab simply has pieces from several nodes.

use std::time::Duration;

use camelot_engine::geometry::{Area, Grid, overlap};
use camelot_engine::{Error, Executor, HaloFields, HaloSource, Result};

use super::usage::Meter;
use crate::protocol::Partition;
use crate::transport::{Endpoint, Tag};

/// This node's part in an exchange.
#[derive(Default)]
pub struct Exchange {
    /// The other node, and a box of this node's own cells.
    sends: Vec<(usize, Area)>,
    /// The node of each box that is to come, and those boxes, which on a torus may lie beyond the
    /// grid's edge.
    senders: Vec<usize>,
    receives: Vec<Area>,
}

/// The halos of one sweep.
pub struct Incoming<'a> {
    exchange: &'a Exchange,
    received: usize,
    endpoint: &'a mut Endpoint,
    meter: &'a mut Meter,
}

impl Exchange {
    pub fn new(grid: &Grid, partition: &Partition, rank: usize, depth: usize) -> Exchange {
        let (mut exchange, slabs) = (Exchange::default(), partition.slabs());
        for (reader, own) in &slabs {
            let held = grid.grow(grid.cut, own, depth);
            let sides = [held.start..own.start, own.end..held.end].into_iter();
            for (piece, shift) in sides.flat_map(|side| grid.unwrap(grid.cut, side)) {
                for (owner, part) in slabs.iter().filter(|slab| rank == *reader || rank == slab.0) {
                    let real = overlap(&(piece.start - shift..piece.end - shift), part);
                    if *reader == rank && !real.is_empty() {
                        exchange.senders.push(*owner);
                        exchange.receives.push(grid.slab(real.start + shift..real.end + shift));
                    }
                    if *owner == rank && !real.is_empty() {
                        exchange.sends.push((*reader, grid.slab(real)));
                    }
                }
            }
        }
        exchange
    }

    pub fn send(&self, executor: &dyn Executor, fields: HaloFields, endpoint: &mut Endpoint) {
        for (reader, area) in &self.sends {
            endpoint.send(*reader, Tag::Cells, executor.pack_halo(area, fields));
        }
    }

    pub fn incoming<'a>(
        &'a self,
        endpoint: &'a mut Endpoint,
        meter: &'a mut Meter,
    ) -> Incoming<'a> {
        Incoming { exchange: self, received: 0, endpoint, meter }
    }
}

impl Incoming<'_> {
    pub fn discard(mut self) -> Result<()> {
        while self.receive()?.is_some() {}
        Ok(())
    }
}

impl HaloSource for Incoming<'_> {
    fn wait(&mut self, patience: Duration) -> bool {
        let senders = &self.exchange.senders[self.received..];
        senders.is_empty() || self.meter.wait(|| self.endpoint.awaits(senders, patience))
    }

    fn receive(&mut self) -> Result<Option<(Area, Vec<u8>)>> {
        let Some(area) = self.exchange.receives.get(self.received) else { return Ok(None) };
        let message = self.endpoint.receive(Some(self.exchange.senders[self.received]), Tag::Cells);
        self.received += 1;
        Ok(Some((area.clone(), message.map_err(|error| Error::Halo(error.to_string()))?.bytes)))
    }

    fn poll(&mut self) {
        self.endpoint.poll();
    }
}
