//! Brings each node the cells of others that a sweep reaches.
//!
//! Every node works out the same list of pieces from the partition, so messages need not say where
//! they belong. A halo deeper than the next box simply has pieces from several nodes.

use std::time::Duration;

use camelot_engine::geometry::{Area, Grid, intersection, shifted, volume};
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
    pub fn new(grid: &Grid, partition: &Partition, rank: usize, depth: [usize; 3]) -> Exchange {
        let (mut exchange, boxes) = (Exchange::default(), partition.boxes());
        let mine = boxes.iter().find(|it| it.0 == rank).cloned();
        for (reader, own) in &boxes {
            for (piece, shift) in grid.halo(own, depth) {
                for (owner, area) in if rank == *reader { &boxes[..] } else { mine.as_slice() } {
                    let real = intersection(&piece, area);
                    if *reader == rank && volume(&real) > 0 {
                        exchange.senders.push(*owner);
                        exchange.receives.push(shifted(&real, shift));
                    }
                    if *owner == rank && volume(&real) > 0 {
                        exchange.sends.push((*reader, real));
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
        // Reading the clocks costs more than a halo that has come.
        senders.is_empty()
            || self.endpoint.awaits(senders, Duration::ZERO)
            || self.meter.wait(|| self.endpoint.awaits(senders, patience))
    }

    fn receive(&mut self) -> Result<Option<(Area, Vec<u8>)>> {
        let Some(area) = self.exchange.receives.get(self.received) else { return Ok(None) };
        let message = self.endpoint.receive(Some(self.exchange.senders[self.received]), Tag::Cells);
        self.received += 1;
        Ok(Some((area.clone(), message.map_err(|_| Error::MissingHalo)?.bytes)))
    }

    fn poll(&mut self) {
        self.endpoint.poll();
    }
}
