//! The rings of slices in which a tile works, and the edges that the boundary puts round them.
//!
//! A plane that stages write and neighbours read has two rings, used in turn. Kernels find a
//! slice through a table, so a slice beyond the edge is just an entry that points elsewhere.

use std::ops::Range;

use carpet_lang::FieldId;
use carpet_lang::ir::Boundary;

use super::frame::{Block, Frame};
use super::sweep::Sweep;
use crate::error::Result;
use crate::storage::Memory;

/// A thread's memory for rings, kept from tile to tile.
#[derive(Default)]
pub struct Workspace(Option<Memory>);

pub struct Rings<'a> {
    memory: &'a mut Memory,
    /// For each of the slab's planes, if the sweep touches it.
    pub planes: Vec<Option<Ring>>,
    /// The cells before a row's 0, and from one row to the next.
    pub padding: usize,
    pub pitch: usize,
    /// For each slice, where its row 0 starts in `memory`: a table for each ring, end to end.
    offsets: Vec<usize>,
    /// The same as addresses of cell 0, for kernels.
    _addresses: Vec<*mut u8>,
    /// For each stage and plane, and once more for the result: which table holds the plane then.
    tables: Vec<usize>,
    /// The same as addresses.
    pub table_addresses: Vec<*const *mut u8>,
}

#[derive(Clone, Copy)]
pub struct Ring {
    pub field: FieldId,
    pub cell_bits: usize,
    pub row_bytes: usize,
    pub is_written: bool,
    /// Whether neighbours read it. If so and it is written, it has two rings.
    pub is_shared: bool,
}

impl Ring {
    pub fn copies(&self) -> usize {
        1 + usize::from(self.is_written && self.is_shared)
    }
}

impl<'a> Rings<'a> {
    pub fn new(sweep: &Sweep, frame: &Frame, workspace: &'a mut Workspace) -> Result<Rings<'a>> {
        // Room for the reach and for a word of zeros beyond it.
        let padding = (frame.reach[0] + 8).next_multiple_of(frame.vector_cells);
        let pitch = frame.counts[0] * frame.vector_cells + 2 * padding;
        let planes = FieldId::enumerate(&sweep.slab.fields).flat_map(|(field, stored)| {
            let is_written = sweep.program.writes(field);
            let is_mask = field == sweep.model.mask_field();
            let is_reduced = sweep
                .accumulators
                .iter()
                .any(|accumulator| is_mask || accumulator.reduction.field == field);
            let is_used = is_reduced || sweep.program.touches(field);
            let cell_bits = stored.stored.cell_bits();
            let ring = Ring {
                field,
                cell_bits,
                row_bytes: pitch * cell_bits / 8,
                is_written,
                is_shared: sweep.program.reads_around(field),
            };
            std::iter::repeat_n(is_used.then_some(ring), stored.planes.len())
        });
        let planes: Vec<_> = planes.collect();

        let loaded = &frame.loaded[2];
        let trailing = frame.lags.last().map_or(0, |lag| lag[1] as usize) + frame.reach[2];
        let depth = frame.period.unwrap_or((frame.wave[1] + trailing).min(loaded.len()));
        // An odd number of cache lines, so that slices start in different cache sets.
        let slice_bytes = |ring: &Ring| ((ring.row_bytes * frame.counts[1]).div_ceil(64) | 1) * 64;
        let is_clamped = sweep.slab.grid.boundary[2] == Boundary::Clamp;
        // The first slice of memory stays zero.
        let mut end = planes.iter().flatten().map(slice_bytes).max().unwrap_or(0);
        let (mut offsets, mut paddings, mut first_tables) = (Vec::new(), Vec::new(), Vec::new());
        for ring in &planes {
            first_tables.push(offsets.len());
            for ring in ring.iter().flat_map(|ring| std::iter::repeat_n(ring, ring.copies())) {
                let (bytes, first) = (slice_bytes(ring), offsets.len() + frame.reach[2]);
                let beyond = |slot: usize| if is_clamped { end + slot * bytes } else { 0 };
                offsets.resize(first, beyond(0));
                offsets.extend((0..depth).map(|slot| end + slot * bytes));
                while offsets.len() < first + loaded.len() {
                    let done = offsets.len() - first;
                    offsets.extend_from_within(first..first + done.min(loaded.len() - done));
                }
                offsets.resize(offsets.len() + frame.reach[2], beyond((loaded.len() - 1) % depth));
                paddings.push(padding * ring.cell_bits / 8);
                end += depth * slice_bytes(ring);
            }
        }
        // Kernels read up to two vectors beyond a row.
        end += 2 * 64 * 8;
        let memory = match workspace.0.take() {
            Some(memory) if memory.len() >= end => workspace.0.insert(memory),
            _ => workspace.0.insert(Memory::new(end.next_multiple_of(1 << 16), 0)?),
        };
        memory[..end].fill(0);
        let by_ring = offsets.chunks(frame.counts[2]).zip(paddings);
        let mut addresses = Vec::with_capacity(offsets.len());
        by_ring.for_each(|(table, padding)| {
            addresses.extend(table.iter().map(|offset| memory.address(offset + padding)))
        });

        let mut tables = first_tables.clone();
        for (stage, index) in sweep.stages.iter().zip(0..) {
            let writes = &sweep.program.kernels[stage.process].stencil.writes;
            for (plane, (ring, first)) in planes.iter().zip(&first_tables).enumerate() {
                let now = tables[index * planes.len() + plane];
                let flips =
                    ring.is_some_and(|ring| ring.copies() == 2 && writes.contains(&ring.field));
                tables.push(if flips { 2 * first + frame.counts[2] - now } else { now });
            }
        }
        let table_addresses =
            tables.iter().map(|&table| addresses.as_ptr().wrapping_add(table)).collect();
        Ok(Rings {
            memory,
            planes,
            padding,
            pitch,
            offsets,
            _addresses: addresses,
            tables,
            table_addresses,
        })
    }

    /// The table of a plane as it is before `stage`.
    #[inline]
    pub fn table(&self, stage: usize, plane: usize) -> usize {
        self.tables[stage * self.planes.len() + plane]
    }

    #[inline]
    fn bytes(&self, ring: &Ring, table: usize, row: isize, slice: isize) -> Range<usize> {
        let start = self.offsets[table + slice as usize] + row as usize * ring.row_bytes;
        start..start + ring.row_bytes
    }

    /// A row with its padding.
    #[inline]
    pub fn row(&self, ring: &Ring, table: usize, row: isize, slice: isize) -> &[u8] {
        &self.memory[self.bytes(ring, table, row, slice)]
    }

    #[inline]
    pub fn row_mut(&mut self, ring: &Ring, table: usize, row: isize, slice: isize) -> &mut [u8] {
        let bytes = self.bytes(ring, table, row, slice);
        &mut self.memory[bytes]
    }

    /// Gives rows that were just written the cells beyond the grid's edges.
    #[inline]
    pub fn close(&mut self, edges: &Edges, ring: &Ring, table: usize, [rows, slices]: &Block) {
        let starts = &self.offsets[table + slices.start as usize..table + slices.end as usize];
        let memory: &mut [u8] = self.memory;
        if let Some(ghosts) = &edges.zeros {
            // Whole words, since what lies further out does not matter.
            let (first, end) = (ghosts.start * ring.cell_bits, ghosts.end * ring.cell_bits);
            for (at, kept) in (first / 8..end.div_ceil(8))
                .step_by(8)
                .zip([(1 << (first % 8)) - 1].into_iter().chain(std::iter::repeat(0)))
            {
                for at in rows.clone().map(|row| at + row as usize * ring.row_bytes) {
                    for start in starts {
                        let word = memory[start + at..].first_chunk_mut().expect("rows are padded");
                        *word = (u64::from_le_bytes(*word) & kept).to_le_bytes();
                    }
                }
            }
        }
        if let Some((cells, reach)) = &edges.round {
            let (first, end) = (cells.start * ring.cell_bits / 8, cells.end * ring.cell_bits / 8);
            for word in (0..(reach * ring.cell_bits).div_ceil(8)).step_by(8) {
                for at in rows.clone().map(|row| row as usize * ring.row_bytes) {
                    for row in starts.iter().map(|start| start + at) {
                        memory.copy_within(
                            row + first + word..row + first + word + 8,
                            row + end + word,
                        );
                        memory.copy_within(
                            row + end - word - 8..row + end - word,
                            row + first - word - 8,
                        );
                    }
                }
            }
        }
        if !edges.has_clamp() {
            return;
        }
        for start in starts {
            let row = |row: isize| {
                start + row as usize * ring.row_bytes..start + (row as usize + 1) * ring.row_bytes
            };
            for (ghosts, source) in &edges.cells {
                rows.clone().for_each(|each| {
                    repeat(&mut memory[row(each)], ghosts.clone(), *source, ring.cell_bits)
                });
            }
            for (ghosts, source) in edges.rows.iter().filter(|(_, source)| rows.contains(source)) {
                ghosts.clone().for_each(|ghost| memory.copy_within(row(*source), row(ghost).start));
            }
        }
    }
}

/// What must be set beyond the edges after rows are written. Zeros that nothing overwrites are not.
#[derive(Default)]
pub struct Edges {
    /// Cells of a padded row: the end of the last vector.
    zeros: Option<Range<usize>>,
    /// The cells of a padded row that goes round a torus, and how many to copy at either end.
    round: Option<(Range<usize>, usize)>,
    /// Cells of a padded row, and the cell that they repeat.
    cells: Vec<(Range<usize>, usize)>,
    /// Rows of a slice, and the row that they repeat.
    rows: Vec<(Range<isize>, isize)>,
}

impl Edges {
    pub fn new(sweep: &Sweep, frame: &Frame, padding: usize) -> Edges {
        let round =
            frame.is_round.then(|| (padding..padding + frame.loaded[0].len(), frame.reach[0]));
        let mut edges = Edges { round, ..Edges::default() };
        for axis in 0..2 {
            let (Range { start, end }, reach) =
                (frame.loaded[axis].clone(), frame.reach[axis] as isize);
            let sides = [(start - reach..start, start), (end..end + reach, end - 1)];
            let is_clamped = sweep.slab.grid.boundary[axis] == Boundary::Clamp;
            for ((ghosts, source), _) in
                sides.into_iter().zip(frame.edges(sweep, axis)).filter(|side| side.1)
            {
                let padded = |x: isize| (x + padding as isize) as usize;
                let computed = 0..(frame.counts[0] * frame.vector_cells) as isize;
                match (axis, is_clamped) {
                    (0, true) => {
                        edges.cells.push((padded(ghosts.start)..padded(ghosts.end), padded(source)))
                    }
                    (0, false) if computed.contains(&ghosts.start) => {
                        edges.zeros = Some(padded(ghosts.start)..padded(ghosts.end))
                    }
                    (_, true) => edges.rows.push((ghosts, source)),
                    _ => {}
                }
            }
        }
        edges
    }

    fn has_clamp(&self) -> bool {
        !(self.cells.is_empty() && self.rows.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.zeros.is_none() && self.round.is_none() && !self.has_clamp()
    }
}

/// Sets a few cells to the cell `source`.
#[inline]
fn repeat(row: &mut [u8], cells: Range<usize>, source: usize, cell_bits: usize) {
    fn whole<const N: usize>(row: &mut [u8], cells: Range<usize>, source: usize) {
        let row = row.as_chunks_mut::<N>().0;
        let value = row[source];
        row[cells].fill(value);
    }
    match cell_bits {
        1 => {
            let value = row[source / 8] >> (source % 8) & 1;
            cells.for_each(|x| row[x / 8] = row[x / 8] & !(1 << (x % 8)) | value << (x % 8));
        }
        8 => whole::<1>(row, cells, source),
        16 => whole::<2>(row, cells, source),
        32 => whole::<4>(row, cells, source),
        _ => whole::<8>(row, cells, source),
    }
}
