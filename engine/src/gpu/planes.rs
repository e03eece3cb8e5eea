//! A slab's planes on a device, where they lie just as they do on the host.
//!
//! A kernel never writes what it reads, so a field that is written has several *copies*: the current
//! one, the one that the sweep began with, and perhaps a third for the stages between.

use std::ops::Range;

use camelot_codegen::gpu::launch::{BLOCK, HEADING};
use carpet_lang::FieldId;

use super::open::Kernels;
use super::pool::{ALIGNMENT, Allocation};
use super::schedule::Schedule;
use crate::error::Result;
use crate::geometry::{Area, PIECE, volume};
use crate::storage::Slab;

/// A batch is run once it has so many words.
pub const BATCH_WORDS: usize = 1 << 14;

pub struct Planes {
    pub allocation: Allocation,
    pub fields: Vec<Copies>,
    /// The tiles of the kernels for single stages, along each axis.
    pub tiles: [usize; 3],
    pub tables: usize,
    pub traps: Range<usize>,
    pub stamps: usize,
    pub list: usize,
}

pub struct Copies {
    /// From one plane to the next.
    pub plane_bytes: usize,
    /// Each one's address, and the stage that last wrote it.
    copies: Vec<(usize, u64)>,
    current: usize,
    origin: usize,
}

impl Planes {
    /// Copies a slab to the device.
    pub fn new(
        kernels: &Kernels,
        schedule: Schedule,
        slab: &Slab,
        tables: usize,
        gauges: usize,
    ) -> Result<Planes> {
        let (gpu, program, mut end) = (&kernels.program, &kernels.program.program, 0);
        let mut take = |bytes: usize| {
            end += bytes.next_multiple_of(ALIGNMENT);
            end - bytes.next_multiple_of(ALIGNMENT)
        };
        let fields = FieldId::enumerate(&slab.fields).map(|(index, field)| {
            let writers =
                program.kernels.iter().filter(|it| it.stencil.writes.contains(&index)).count();
            let plane_bytes = field.planes[0].current.len().next_multiple_of(ALIGNMENT);
            let copies = (0..=(writers * schedule.fused).min(2))
                .map(|_| (take(plane_bytes * field.planes.len()), 0));
            Copies { plane_bytes, copies: copies.collect(), current: 0, origin: 0 }
        });
        let mut fields: Vec<_> = fields.collect();
        let mut extent = slab.held.each_ref().map(Range::len);
        extent[0] = extent[0].div_ceil(program.vector_cells);
        let tiles = [0, 1, 2].map(|axis| extent[axis].div_ceil(gpu.tile[axis]));
        let listed = if gpu.stamps { tiles.iter().product() } else { 0 };
        let trap_bytes = if gpu.can_trap { volume(&slab.held).div_ceil(32) * 4 } else { 0 };
        let [traps, stamps, tables, list] =
            [trap_bytes, 8 * listed, tables, 4 * listed].map(&mut take);

        let allocation = kernels.gpu.allocate(batch_bytes(kernels, schedule, slab, gauges), end)?;
        let start = allocation.addresses.start;
        fields.iter_mut().flat_map(|field| &mut field.copies).for_each(|copy| copy.0 += start);
        if tables > traps {
            allocation.buffer().clear(start + traps..start + tables)?;
        }
        let [traps, stamps, tables, list] = [traps, stamps, tables, list].map(|it| start + it);
        let planes = Planes {
            allocation,
            fields,
            tiles,
            tables,
            traps: traps..traps + trap_bytes,
            stamps,
            list,
        };
        for field in (0..slab.fields.len()).map(FieldId::new) {
            planes.upload(slab, field, &slab.held)?;
        }
        Ok(planes)
    }

    /// Sets the rows of a box in the current copy.
    pub fn upload(&self, from: &Slab, field: FieldId, area: &Area) -> Result<()> {
        let (bytes, mut buffer) = (bytes_of(from, field, area), self.allocation.buffer());
        for (index, plane) in
            from.fields[field].planes.iter().enumerate().filter(|_| !bytes.is_empty())
        {
            buffer.write(
                self.fields[field].input(index) + bytes.start,
                &plane.current[bytes.clone()],
            )?;
        }
        Ok(())
    }

    pub fn download(&self, to: &mut Slab, field: FieldId, area: &Area) -> Result<()> {
        self.download_copy(to, field, self.fields[field].input(0), area)
    }

    /// From the copy at this address.
    pub fn download_copy(
        &self,
        to: &mut Slab,
        field: FieldId,
        address: usize,
        area: &Area,
    ) -> Result<()> {
        let (bytes, mut buffer) = (bytes_of(to, field, area), self.allocation.buffer());
        for (index, plane) in
            to.fields[field].planes.iter_mut().enumerate().filter(|_| !bytes.is_empty())
        {
            let address = address + index * self.fields[field].plane_bytes + bytes.start;
            buffer.read(address, &mut plane.current[bytes.clone()])?;
        }
        Ok(())
    }

    /// The current copies are kept from now on.
    pub fn begin_sweep(&mut self) {
        self.fields.iter_mut().for_each(|field| field.origin = field.current);
    }

    pub fn rewind(&mut self) {
        self.fields.iter_mut().for_each(|field| field.current = field.origin);
    }
}

impl Copies {
    /// The address of a plane of the current copy.
    pub fn input(&self, plane: usize) -> usize {
        self.copies[self.current].0 + plane * self.plane_bytes
    }

    /// Makes a free copy the current one, for this stage to write. Gives the stage whose cells it has.
    pub fn advance(&mut self, stage: u64) -> u64 {
        let free = (0..self.copies.len()).filter(|it| ![self.current, self.origin].contains(it));
        self.current =
            free.max_by_key(|&it| self.copies[it].1).expect("there is a copy for each writer");
        std::mem::replace(&mut self.copies[self.current].1, stage)
    }
}

/// Where the rows from a box's first to its last lie in each plane of a field. Of a 1-D grid, which
/// is never on bit planes, it gives the box's own cells.
fn bytes_of(slab: &Slab, field: FieldId, area: &Area) -> Range<usize> {
    let plane = &slab.fields[field].planes[0];
    if volume(area) == 0 {
        return 0..0;
    }
    let [first, last] = [area.clone().map(|it| it.start), area.clone().map(|it| it.end - 1)].map(
        |[x, row, slice]| match slab.grid.cut {
            0 => slab.position(0, x),
            _ => slab.line(row, slice),
        },
    );
    let unit = if slab.grid.cut == 0 { plane.cell_bits / 8 } else { plane.row_bytes };
    first * unit..(last + 1) * unit
}

/// The words that a reduction in a fixed order leaves, for so many pieces at most.
pub fn ordered_words(pieces: usize) -> usize {
    2 * BLOCK + pieces / BLOCK + 2
}

/// A batch may grow by one more launch of any kind before it is run.
fn batch_bytes(kernels: &Kernels, schedule: Schedule, slab: &Slab, gauges: usize) -> usize {
    let variants =
        kernels.program.program.kernels.iter().flat_map(|it| [&it.single, &it.dense]).flatten();
    let uniforms: usize = variants.map(|variant| variant.uniforms.count()).sum();
    let pieces = (slab.own[0].len().div_ceil(PIECE) + 1) * slab.own[1].len() * slab.own[2].len();
    let process = HEADING + 2 * slab.planes().count() + uniforms * schedule.per_launch;
    let largest = [process, ordered_words(pieces), 8 * gauges, kernels.gpu.info().units * 8];
    let words = BATCH_WORDS + HEADING + largest.into_iter().max().unwrap_or(0);
    8 * (words + words / HEADING + 1)
}
