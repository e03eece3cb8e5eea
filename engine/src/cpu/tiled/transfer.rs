//! Moves cells between the slab and a tile's rings.

use super::frame::{Block, Frame, span};
use super::sleep::Sleep;
use super::sweep::Sweep;
use super::tile::Tile;
use crate::geometry::{lines, overlap};
use crate::storage::{Plane, copy_cells};

impl Tile<'_> {
    pub(super) fn load(&mut self, block: &Block) {
        let (frame, slab) = (self.frame, self.sweep.slab);
        if block[1].is_empty() {
            return;
        }
        for (index, plane) in self.planes.iter().enumerate() {
            let Some(ring) = self.rings.planes[index] else { continue };
            // What is skipped must be in both rings.
            let copies = if self.sleep.skips { ring.copies() } else { 1 };
            for table in (self.rings.table(0, index)..).step_by(frame.counts[2]).take(copies) {
                for slice in block[1].clone() {
                    for row in block[0].clone() {
                        let source =
                            plane.row(slab.line(frame.origin[1] + row, frame.origin[2] + slice));
                        let (padding, target) =
                            (self.rings.padding, self.rings.row_mut(&ring, table, row, slice));
                        for (start, stored) in &frame.runs {
                            if !self.sleep.skips {
                                copy_cells(
                                    target,
                                    padding + start,
                                    source,
                                    stored.clone(),
                                    ring.cell_bits,
                                );
                                continue;
                            }
                            let run = *start as isize..(start + stored.len()) as isize;
                            let wanted = frame.cells(self.sleep.wanted[frame.line(row, slice)]);
                            for cells in wanted
                                .map(|cells| overlap(&cells, &run))
                                .filter(|cells| !cells.is_empty())
                            {
                                let first = stored.start + cells.start as usize - start;
                                copy_cells(
                                    target,
                                    padding + cells.start as usize,
                                    source,
                                    first..first + cells.len(),
                                    ring.cell_bits,
                                );
                            }
                        }
                    }
                }
                if ring.is_shared && !self.edges.is_empty() {
                    self.rings.close(&self.edges, &ring, table, block);
                }
            }
        }
    }

    pub(super) fn store(&mut self, block: &Block) {
        let (sweep, frame, stages) = (self.sweep, self.frame, self.sweep.stages.len());
        let origin = frame.origin[0] - sweep.slab.held[0].start;
        let stored_vectors =
            frame.vectors(&(origin + frame.own[0].start..origin + frame.own[0].end));
        for (row, slice) in lines(&[0..0, block[0].clone(), block[1].clone()]) {
            let (line, stored) = (
                frame.line(row, slice),
                sweep.slab.line(frame.origin[1] + row, frame.origin[2] + slice),
            );
            let (changed, wanted) = match (self.sleep.skips, sweep.before) {
                (true, Some(before)) => {
                    let changed = self.sleep.changed[line];
                    (changed, (changed | before.stale.get(frame, stored)) & self.sleep.wanted[line])
                }
                _ => (!0, !0),
            };
            if wanted != 0 {
                for (index, plane) in self.planes.iter().enumerate() {
                    if let Some(ring) = self.rings.planes[index].filter(|ring| ring.is_written) {
                        let source =
                            self.rings.row(&ring, self.rings.table(stages, index), row, slice);
                        write(
                            sweep,
                            frame,
                            plane,
                            stored,
                            wanted,
                            source,
                            self.rings.padding as isize,
                        );
                    }
                }
            }
            if let Some(after) = sweep.after {
                let own = span(frame.vectors(&frame.own[0]));
                after.awake.add(
                    frame,
                    stored,
                    origin,
                    &stored_vectors,
                    self.sleep.awake_after(stages, line) & own,
                );
                after.stale.add(frame, stored, origin, &stored_vectors, changed & own);
            }
        }
    }
}

/// Brings the spare planes up to date where the last sweep changed cells and this one does not go.
pub fn catch_up(sweep: &Sweep, frame: &Frame, planes: &[&Plane], sleep: &Sleep) {
    let Some(before) = sweep.before else { return };
    for (row, slice) in lines(&frame.own) {
        let stored = sweep.slab.line(frame.origin[1] + row, frame.origin[2] + slice);
        let behind = before.stale.get(frame, stored) & !sleep.wanted[frame.line(row, slice)];
        if behind == 0 {
            continue;
        }
        for plane in planes {
            write(
                sweep,
                frame,
                plane,
                stored,
                behind,
                plane.row(stored),
                frame.origin[0] - sweep.slab.held[0].start,
            );
        }
    }
}

/// Copies the tile's own cells within some vectors to a stored row of the spare plane. The
/// frame's cell 0 is cell `shift` of `source`.
#[inline]
fn write(
    sweep: &Sweep,
    frame: &Frame,
    plane: &Plane,
    line: usize,
    vectors: u64,
    source: &[u8],
    shift: isize,
) {
    let Some(spare) = &plane.spare else { return };
    let own = &frame.own[0];
    let first = (frame.origin[0] + own.start - sweep.slab.held[0].start) as usize;
    let start = line * plane.row_bytes + first * plane.cell_bits / 8;
    let length = if plane.cell_bits == 1 {
        own.len().div_ceil(64) * 8
    } else {
        own.len() * plane.cell_bits / 8
    };
    // SAFETY: these bytes hold only this tile's own cells, since tiles of bits start at whole
    // words; tiles do not overlap; and nothing reads the spare planes during a sweep.
    let target = unsafe { spare.part_mut(start..start + length) };
    if vectors == !0 {
        let all = (own.start + shift) as usize..(own.end + shift) as usize;
        return copy_cells(target, 0, source, all, plane.cell_bits);
    }
    for cells in
        frame.cells(vectors).map(|cells| overlap(&cells, own)).filter(|cells| !cells.is_empty())
    {
        let from = (cells.start + shift) as usize..(cells.end + shift) as usize;
        copy_cells(target, (cells.start - own.start) as usize, source, from, plane.cell_bits);
    }
}
