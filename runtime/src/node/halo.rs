//! Brings each node the cells of others that a sweep reaches.
//!
//! Every node works out the same list of pieces from the partition, so letters need not say where
//! they belong. A halo deeper than the next slab simply has pieces from several nodes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::geometry::{Grid, Partition, lines, overlap};
use crate::storage::{Plane, Slab, copy_cells};
use crate::sweep::Activity;
use crate::transport::{Lane, Post};

/// This node's part in an exchange.
#[derive(Default)]
pub struct Exchange {
    pub depth: usize,
    /// The other node, and the piece of the cut axis, as this node stores it.
    sends: Vec<(usize, Range<isize>)>,
    receives: Vec<(usize, Range<isize>)>,
}

/// It comes before the cells of a piece.
#[derive(Serialize, Deserialize)]
struct Heading {
    /// For each row, the runs of cells that are awake. Without it all are.
    awake: Option<Vec<Vec<Range<usize>>>>,
    /// If not, no cells follow.
    has_changed: bool,
}

impl Exchange {
    pub fn new(grid: &Grid, partition: &Partition, rank: usize, depth: usize) -> Exchange {
        let (mut exchange, slabs) = (Exchange { depth, ..Exchange::default() }, partition.slabs());
        for (reader, own) in &slabs {
            let held = grid.grow(grid.cut, own, depth);
            let sides = [held.start..own.start, own.end..held.end].into_iter();
            for (piece, shift) in sides.flat_map(|side| grid.unwrap(grid.cut, side)) {
                for (owner, part) in slabs.iter().filter(|slab| rank == *reader || rank == slab.0) {
                    let real = overlap(&(piece.start - shift..piece.end - shift), part);
                    if !real.is_empty() {
                        exchange.receives.extend(
                            (*reader == rank)
                                .then(|| (*owner, real.start + shift..real.end + shift)),
                        );
                        exchange.sends.extend((*owner == rank).then_some((*reader, real)));
                    }
                }
            }
        }
        exchange
    }

    /// The node of each piece that is to come.
    pub fn senders(&self) -> Vec<usize> {
        self.receives.iter().map(|(owner, _)| *owner).collect()
    }

    /// Planes that sweeps do not write travel only if `everything` is asked for.
    pub fn send(
        &self,
        slab: &Slab,
        activity: Option<&Activity>,
        post: &mut Post,
        everything: bool,
    ) {
        for (reader, piece) in &self.sends {
            let (rows, cells) = stored(slab, piece);
            let within = |run: Range<usize>| run.start - cells.start..run.end - cells.start;
            let awake = activity.map(|activity| {
                let runs =
                    |&line| activity.awake_runs(line, &cells).into_iter().map(within).collect();
                rows.iter().map(runs).collect()
            });
            let has_changed = everything
                || activity.is_none_or(|it| rows.iter().any(|&line| it.has_changed(line, &cells)));
            let mut letter =
                postcard::to_stdvec(&Heading { awake, has_changed }).unwrap_or_default();
            for plane in
                slab.planes().filter(|plane| everything || has_changed && plane.spare.is_some())
            {
                let (start, length) = (letter.len(), packed(plane, &cells));
                letter.resize(start + length * rows.len(), 0);
                for (target, &line) in letter[start..].chunks_mut(length).zip(&rows) {
                    copy_cells(target, 0, plane.row(line), cells.clone(), plane.cell_bits);
                }
            }
            post.send(*reader, Lane::Cells, letter);
        }
    }

    pub fn receive(
        &self,
        slab: &mut Slab,
        activity: Option<&Activity>,
        post: &mut Post,
        everything: bool,
    ) -> Result<()> {
        for (owner, piece) in &self.receives {
            let (rows, cells) = stored(slab, piece);
            let letter = post.receive(Some(*owner), Lane::Cells)?.bytes;
            let (Heading { awake, has_changed }, mut rest) = postcard::take_from_bytes(&letter)
                .map_err(|error| Error::Refused(format!("a halo is damaged: {error}")))?;
            for plane in slab.planes_mut().filter(|plane| everything || plane.spare.is_some()) {
                let (length, cell_bits) = (packed(plane, &cells), plane.cell_bits);
                for &line in &rows {
                    if has_changed {
                        let source = rest.split_off(..length).unwrap_or_default();
                        copy_cells(
                            plane.row_mut(line),
                            cells.start,
                            source,
                            0..cells.len(),
                            cell_bits,
                        );
                    } else {
                        plane.take_back(line, cells.clone());
                    }
                }
            }
            let Some(activity) = activity else { continue };
            for (index, &line) in rows.iter().enumerate() {
                let all = 0..cells.len();
                for run in awake.as_ref().map_or(std::slice::from_ref(&all), |runs| &runs[index]) {
                    activity.wake(line, &(cells.start + run.start..cells.start + run.end));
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
