//! Brings each node the cells of others that a sweep reaches.
//!
//! Every node works out the same list of pieces from the partition, so messages need no headers.
//! A halo deeper than the next slab simply has pieces from several nodes.

use std::ops::Range;

use crate::error::Result;
use crate::geometry::{Grid, Partition, lines, overlap};
use crate::storage::{Plane, Slab, copy_cells};
use crate::transport::Transport;

/// This node's part in an exchange.
#[derive(Default)]
pub struct Exchange {
    /// The other node, and the piece of the cut axis, as this node stores it.
    sends: Vec<(usize, Range<isize>)>,
    receives: Vec<(usize, Range<isize>)>,
}

impl Exchange {
    pub fn new(grid: &Grid, partition: &Partition, rank: usize, depth: usize) -> Exchange {
        let mut exchange = Exchange::default();
        for (reader, own) in partition.parts().enumerate().filter(|(_, part)| !part.is_empty()) {
            let held = grid.grow(grid.cut, &own, depth);
            let sides = [held.start..own.start, own.end..held.end].into_iter();
            for (piece, shift) in sides.flat_map(|side| grid.unwrap(grid.cut, side)) {
                for (owner, part) in partition.parts().enumerate() {
                    let real = overlap(&(piece.start - shift..piece.end - shift), &part);
                    if !real.is_empty() {
                        exchange.receives.extend(
                            (reader == rank).then(|| (owner, real.start + shift..real.end + shift)),
                        );
                        exchange.sends.extend((owner == rank).then_some((reader, real)));
                    }
                }
            }
        }
        exchange
    }

    /// Planes that sweeps do not write travel only if `everything` is asked for.
    pub fn send(&self, slab: &Slab, transport: &mut dyn Transport, everything: bool) -> Result<()> {
        for (reader, piece) in &self.sends {
            let (rows, cells) = stored(slab, piece);
            let mut message = Vec::new();
            for plane in slab.planes().filter(|plane| everything || plane.spare.is_some()) {
                for &line in &rows {
                    let start = message.len();
                    message.resize(start + packed(plane, &cells), 0);
                    copy_cells(
                        &mut message[start..],
                        0,
                        plane.row(line),
                        cells.clone(),
                        plane.cell_bits,
                    );
                }
            }
            transport.send(*reader, message)?;
        }
        Ok(())
    }

    pub fn receive(
        &self,
        slab: &mut Slab,
        transport: &mut dyn Transport,
        everything: bool,
    ) -> Result<()> {
        for (owner, piece) in &self.receives {
            let (rows, cells) = stored(slab, piece);
            let message = transport.receive(*owner)?;
            let mut rest = &message[..];
            for plane in slab.planes_mut().filter(|plane| everything || plane.spare.is_some()) {
                let (length, cell_bits) = (packed(plane, &cells), plane.cell_bits);
                for &line in &rows {
                    copy_cells(
                        plane.row_mut(line),
                        cells.start,
                        &rest[..length],
                        0..cells.len(),
                        cell_bits,
                    );
                    rest = &rest[length..];
                }
            }
        }
        Ok(())
    }
}

/// The stored rows of a piece, and its cells within each.
fn stored(slab: &Slab, piece: &Range<isize>) -> (Vec<usize>, Range<usize>) {
    let area = slab.grid.slab(piece.clone());
    let first = slab.position(0, area[0].start);
    (lines(&area).map(|(row, slice)| slab.line(row, slice)).collect(), first..first + area[0].len())
}

fn packed(plane: &Plane, cells: &Range<usize>) -> usize {
    if plane.cell_bits == 1 {
        cells.len().div_ceil(64) * 8
    } else {
        cells.len() * plane.cell_bits / 8
    }
}
