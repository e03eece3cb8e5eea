//! Where the slices of each plane lie, and how they move.
//!
//! A process that reads a field only in the cell itself overwrites it. One that reads it in
//! neighbours too must write it elsewhere, so the field *moves* to another position:
//!
//! - Between its home and a *twin* of equal size. Cells that sleep are the same in both.
//! - Or it *slides*: each slice is written over one that was read a moment ago, a few slices back.
//!   That needs half the cache, and nothing is fetched only to be overwritten. The next step goes
//!   through the slices backwards and slides them home, starting with what is still in the cache.
//!
//! Threads have bands of slices. Those at the ends of a band are read by other threads, so they
//! never slide.

use std::ops::Range;

use camelot_codegen::Program;
use carpet_lang::FieldId;
use carpet_lang::ir::Boundary;

use crate::cpu::schedule::{Schedule, padded_pitch};
use crate::error::Result;
use crate::storage::{Memory, Padded, Slab};

const HOME: usize = 0;
const TWIN: usize = 1;
const CACHE_LINE: usize = 64;
/// A thread gets up to so many bands, if each still has so many cells, so that others can help it.
const BANDS_PER_THREAD: usize = 4;
const CELLS_PER_BAND: usize = 1 << 17;

/// Slices count from the first that the slab holds.
pub struct Layout {
    pub boundary: [Boundary; 3],
    /// The cells of a row, the rows of a slice, and the slices.
    pub counts: [usize; 3],
    /// The furthest that any process reads.
    pub reach: [usize; 3],
    /// The cells before a slice's first ghost row, and from one row to the next.
    pub lead: usize,
    pub pitch: usize,
    pub bands: Vec<Range<usize>>,
    /// The slices that a kernel is given at a time.
    pub wave: usize,
    pub can_slide: bool,
    pub fields: Vec<FieldLayout>,
    /// Whether the first and the last slice lie at edges of the grid.
    has_edges: [bool; 2],
}

#[derive(Default)]
pub struct FieldLayout {
    /// Whether it has ghost cells, which stand for those beyond the grid's edges.
    pub has_ghosts: bool,
    /// How often it moves in a step.
    moves: usize,
    /// For each position, the address of each slice, from `reach` slices before the first on.
    tables: Vec<Vec<usize>>,
}

impl Layout {
    /// Moves the planes that kernels touch to their homes.
    pub fn new(program: &Program, schedule: &Schedule, slab: &mut Slab) -> Result<Layout> {
        let reach = program.reach();
        let (counts, span) = (slab.held.each_ref().map(Range::len), program.vector_cells);
        let pitch = padded_pitch(program, counts[0]);
        let fields = FieldId::enumerate(&program.storage).map(|(field, _)| FieldLayout {
            has_ghosts: program.reads_around(field),
            moves: program.moves(field, program.kernels.len()),
            tables: Vec::new(),
        });
        let (held, size) = (&slab.held[2], slab.grid.size[2]);
        let is_round = *held == slab.own[2] && held.len() == size as usize;
        let mut layout = Layout {
            boundary: slab.grid.boundary,
            counts,
            reach,
            lead: reach[0].next_multiple_of(span),
            pitch,
            bands: bands(counts, schedule.threads, program.group()),
            wave: schedule.dense.wave[1],
            can_slide: false,
            fields: fields.collect(),
            has_edges: match slab.grid.wraps(2) {
                true => [is_round; 2],
                false => [held.start == 0, held.end == size],
            },
        };
        let most_moves = layout.fields.iter().map(|field| field.moves).max().unwrap_or(0);
        let room = most_moves * layout.slide() + 2 * reach[2];
        // The search for the first fault must go through the cells in their order.
        layout.can_slide = !program.kernels.iter().any(|kernel| kernel.can_trap)
            && layout.bands.iter().all(|band| band.len() >= room);
        for (field, _) in FieldId::enumerate(&program.storage) {
            if program.touches(field) {
                layout.fields[field].tables = layout.pad(slab, field)?;
            }
        }
        Ok(layout)
    }

    /// Gives the slab's rows back in the form that every executor takes.
    pub fn unpad(&self, slab: &mut Slab) -> Result<()> {
        let lines = self.counts[1] * self.counts[2];
        for (index, plane) in slab.planes_mut().enumerate().filter(|it| it.1.padded.is_some()) {
            plane.move_to(Memory::new(lines * plane.row_bytes, 2 * index)?, None, lines);
        }
        Ok(())
    }

    /// The position of a field after so many moves since the last even step began.
    pub fn position(&self, field: FieldId, moves_done: usize, slides: bool) -> usize {
        let away = moves_done.min(2 * self.fields[field].moves - moves_done);
        match (away, slides) {
            (0, _) => HOME,
            (_, true) => TWIN + away,
            (_, false) => away % 2,
        }
    }

    /// The address of the entry for slice 0 in the table that kernels get; 0 if they need none.
    pub fn table(&self, field: FieldId, position: usize) -> usize {
        let table = self.fields[field].tables.get(position);
        table.map_or(0, |table| table[self.reach[2]..].as_ptr() as usize)
    }

    /// The slice that a read of this one gets. Beyond a fixed edge there is none.
    pub fn source(&self, slice: isize) -> Option<usize> {
        let count = self.counts[2] as isize;
        match self.boundary[2] {
            _ if (0..count).contains(&slice) => Some(slice as usize),
            _ if !self.has_edges[usize::from(slice > 0)] => None,
            Boundary::Torus => Some(slice.rem_euclid(count) as usize),
            Boundary::Clamp => Some(slice.clamp(0, count - 1) as usize),
            Boundary::Fixed => None,
        }
    }

    /// The cells of a slice, with all its padding.
    pub fn slice_cells(&self) -> usize {
        self.lead + (self.counts[1] + 2 * self.reach[1]) * self.pitch
    }

    /// Where among those its first real cell lies.
    pub fn first_cell(&self) -> usize {
        self.lead + self.reach[1] * self.pitch
    }

    /// A block's output must not reach the input that the block itself reads.
    fn slide(&self) -> usize {
        self.wave + self.reach[2]
    }

    /// Pads a field's plane, and gives its tables.
    fn pad(&self, slab: &mut Slab, field: FieldId) -> Result<Vec<Vec<usize>>> {
        let (plane, moves) = (&mut slab.fields[field].planes[0], self.fields[field].moves);
        let (bytes, [_, rows, slices]) = (plane.cell_bits / 8, self.counts);
        // An odd number of cache lines, so that slices start in different cache sets.
        let slot_bytes = ((self.slice_cells() * bytes).div_ceil(CACHE_LINE) | 1) * CACHE_LINE;
        let count = match moves {
            0 => 1,
            _ if self.can_slide => 2 + moves,
            _ => 2,
        };
        // Slot 0 stays zero, and a last one takes what is read beyond the last row.
        let place = |slot: usize| slot * slot_bytes + self.first_cell() * bytes;
        let memory = Memory::new((count.min(2) * slices + 2) * slot_bytes, 2 * field.index())?;
        let places = |position: usize| match moves {
            0 => (1..=slices).map(place).collect(),
            _ => self.slots(position).map(|slot| place(1 + slot)).collect(),
        };
        let positions: Vec<Vec<_>> = (0..count).map(places).collect();
        let reach = self.reach[2] as isize;
        let tables = positions.iter().map(|places| {
            let sources = (-reach..slices as isize + reach).map(|slice| self.source(slice));
            let places = sources.map(|source| source.map_or(place(0), |slice| places[slice]));
            places.map(|place| memory.address(place) as usize).collect()
        });
        let tables = tables.collect();
        let pitch = self.pitch * bytes;
        let padded = Padded { rows_per_slice: rows, pitch, positions, position: HOME };
        plane.move_to(memory, Some(padded), rows * slices);
        Ok(tables)
    }

    /// The slot of each slice in a position. A band has twice as many slots as slices. They hold the
    /// twins of its ends, the twins of its interior, the interior's home, and the homes of its ends.
    fn slots(&self, position: usize) -> impl Iterator<Item = usize> {
        self.bands.iter().flat_map(move |band| {
            let (count, reach) = (band.len(), self.reach[2].min(band.len() / 2));
            let interior = count - 2 * reach;
            (0..count).map(move |slice| {
                let rank = (slice + count - reach) % count;
                let (home, twin) = (count + rank, (rank + 2 * reach) % count);
                let moves = position.saturating_sub(TWIN);
                2 * band.start
                    + match position {
                        HOME => home,
                        TWIN => twin,
                        _ if rank < interior => home - moves * self.slide(),
                        _ => [home, twin][moves % 2],
                    }
            })
        })
    }
}

/// Bands of about equal size, which start at multiples of `group`.
fn bands(counts: [usize; 3], threads: usize, group: usize) -> Vec<Range<usize>> {
    let per_thread = counts.iter().product::<usize>() / threads / CELLS_PER_BAND;
    let groups = counts[2].div_ceil(group);
    let count = match threads {
        1 => 1,
        _ => groups.min(threads * per_thread.min(groups / threads / 32).clamp(1, BANDS_PER_THREAD)),
    };
    let end = |band: usize| counts[2].min((groups * band).div_ceil(count) * group);
    (0..count).map(|band| end(band)..end(band + 1)).collect()
}
