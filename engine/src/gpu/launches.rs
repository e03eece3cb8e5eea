//! Fills in the words of launches, runs them, and reads their results.

use std::ops::Range;

use camelot_codegen::gpu::launch::*;
use camelot_codegen::gpu::{FETCH_WORDS, LIST_AWAKE, Reduce};
use camelot_codegen::{Stored, Variant};
use carpet_lang::action::Reduction;
use carpet_lang::{Bits, FieldId};

use super::batch::Batch;
use super::open::Kernels;
use super::planes::{BATCH_WORDS, Planes, ordered_words};
use crate::error::Result;
use crate::executor::Environment;
use crate::gauges::{Gauge, Readings};
use crate::geometry::{Area, volume};
use crate::reduce::{Partial, Pieces};
use crate::stages::Stage;
use crate::storage::{Slab, get_cell};

/// The groups for each multiprocessor, if it is not known how many will have work, and at most.
const GROUPS_PER_UNIT: [usize; 2] = [8, 256];

/// Launches on their way to the device. Each is within the planes, since its words follow from the
/// slab that those were made for.
pub struct Queue<'a> {
    pub environment: &'a Environment,
    pub kernels: &'a Kernels,
    pub slab: &'a Slab,
    pub planes: &'a mut Planes,
    batch: Batch,
    /// What to read from the batch, and at which word.
    awaited: Vec<(usize, Awaited)>,
    pub outcome: Outcome,
}

enum Awaited {
    Reduction(Reduce, Pieces),
    /// One that the host has worked out.
    Known(Partial),
    Gauges,
    AwakeTiles,
}

/// What the launches so far have given.
#[derive(Default)]
pub struct Outcome {
    pub reduced: Vec<Partial>,
    pub readings: Readings,
    /// The slices with a cell that the interpreter must take, counted from the first that is held.
    pub trapped: Option<Range<usize>>,
    /// The part of the tiles that was last seen to be awake.
    pub awake: Option<f64>,
}

/// The numbers of stages, which count on through all sweeps.
#[derive(Clone, Copy)]
pub struct Numbers {
    pub stage: u64,
    /// Every tile counts as woken by this one, whatever its stamp.
    pub all_woken: u64,
}

impl<'a> Queue<'a> {
    pub fn new(
        environment: &'a Environment,
        kernels: &'a Kernels,
        slab: &'a Slab,
        planes: &'a mut Planes,
    ) -> Queue<'a> {
        let (batch, awaited, outcome) = Default::default();
        Queue { environment, kernels, slab, planes, batch, awaited, outcome }
    }

    /// Runs what has been added.
    pub fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let words = match batch.launches.is_empty() {
            true => batch.words,
            // SAFETY: as the comment on this type says.
            false => unsafe { self.planes.allocation.run(batch) }?,
        };
        if words[END_OF_TRAPS] != 0 {
            self.outcome.trapped =
                Some(!(words[FIRST_TRAP] as u32) as usize..words[END_OF_TRAPS] as usize);
        }
        for (place, awaited) in std::mem::take(&mut self.awaited) {
            match awaited {
                Awaited::Reduction(reduce, pieces) => {
                    self.outcome.reduced.push(partial(reduce, &pieces, &words[place..]))
                }
                Awaited::Known(partial) => self.outcome.reduced.push(partial),
                Awaited::Gauges => self.take_readings(&words[place + HEADING..]),
                Awaited::AwakeTiles => {
                    let tiles = self.planes.tiles.iter().product::<usize>();
                    self.outcome.awake = Some(words[place + COUNT] as f64 / tiles as f64);
                }
            }
        }
        Ok(())
    }

    fn make_room(&mut self) -> Result<()> {
        if self.batch.words.len() > BATCH_WORDS { self.flush() } else { Ok(()) }
    }

    fn groups(&self, wanted: usize, is_known: bool) -> usize {
        wanted.min(self.kernels.gpu.info().units * GROUPS_PER_UNIT[usize::from(is_known)])
    }

    /// One stage on a box, by its process's own kernel.
    pub fn single(&mut self, stage: &Stage, area: &Area, numbers: Numbers) -> Result<()> {
        self.make_room()?;
        let (gpu, tiles) = (&self.kernels.program, self.planes.tiles);
        let (program, count) = (&gpu.program, tiles.iter().product::<usize>());
        let kernel = &program.kernels[stage.process];
        let (addresses, oldest) =
            self.advance(|field| kernel.stencil.writes.contains(&field), numbers.stage);
        let tracks = gpu.stamps;
        if tracks {
            // A tile that sleeps must have its present cells in the copies that are written.
            let since = numbers.stage.saturating_sub(program.kernels.len() as u64).min(oldest + 1);
            let since = if since > numbers.all_woken && program.tracks { since } else { 0 };
            self.list_awake(kernel.stencil.reach, since);
        }
        let variant = kernel.single.as_ref().expect("every process has one");
        let words = self.process(
            variant,
            self.groups(count, !tracks),
            area,
            &addresses,
            &stage.uniforms[0],
        );
        set(words, TILES, tiles);
        words[STAGE] = numbers.stage;
        Ok(())
    }

    /// Whole steps in one launch. The box is that of the last stage.
    pub fn fused(&mut self, stages: &[Stage], area: &Area, last_stage: u64) -> Result<()> {
        self.make_room()?;
        let (gpu, program) = (&self.kernels.program, &self.kernels.program.program);
        let steps = stages.len() / program.kernels.len();
        let (middle, [first, end]) = (
            gpu.fused_middle(steps).expect("the schedule fits"),
            self.ends(area, program.vector_cells),
        );
        let tiles = [0, 1, 2].map(|axis| (end[axis] - first[axis]).div_ceil(middle[axis]));
        let (addresses, _) = self.advance(|field| program.writes(field), last_stage);
        let uniforms: Vec<_> =
            stages.iter().flat_map(|stage| &stage.uniforms[1]).copied().collect();
        let variant = program.kernels[0].dense.as_ref().expect("it has a fused kernel");
        let words = self.process(
            variant,
            self.groups(tiles.iter().product(), true),
            area,
            &addresses,
            &uniforms,
        );
        set(words, TILES, tiles);
        words[COUNT] = steps as u64;
        Ok(())
    }

    /// Gives the fields that are written their next copies. Gives the address of each plane's input
    /// and then of each one's output, and the earliest stage whose cells an output has.
    fn advance(&mut self, is_written: impl Fn(FieldId) -> bool, stage: u64) -> (Vec<u64>, u64) {
        let (mut inputs, mut outputs, mut oldest) = (Vec::new(), Vec::new(), stage);
        for (field, copies) in FieldId::enumerate(&mut self.planes.fields) {
            let planes = 0..self.slab.fields[field].planes.len();
            inputs.extend(planes.clone().map(|plane| copies.input(plane) as u64));
            if is_written(field) {
                oldest = oldest.min(copies.advance(stage));
            }
            outputs.extend(planes.map(|plane| copies.input(plane) as u64));
        }
        ([inputs, outputs].concat(), oldest)
    }

    fn process(
        &mut self,
        variant: &Variant,
        groups: usize,
        area: &Area,
        addresses: &[u64],
        uniforms: &[Bits],
    ) -> &mut [u64] {
        let Planes { tables, ref traps, stamps, list, .. } = *self.planes;
        let (traps, unit) = (traps.start, self.kernels.program.program.vector_cells);
        let words =
            self.on_box(&variant.symbol, groups, addresses.len() + uniforms.len(), area, unit);
        for (word, address) in [(TABLES, tables), (TRAPS, traps), (STAMPS, stamps), (LIST, list)] {
            words[word] = address as u64;
        }
        words[HEADING..][..addresses.len()].copy_from_slice(addresses);
        words[HEADING + addresses.len()..].copy_from_slice(uniforms);
        words
    }

    /// A launch that knows the slab and a box of it, whose x counts `unit` cells.
    fn on_box(
        &mut self,
        symbol: &str,
        groups: usize,
        own: usize,
        area: &Area,
        unit: usize,
    ) -> &mut [u64] {
        let (Slab { grid, held, .. }, [first, end]) = (self.slab, self.ends(area, unit));
        let words = self.batch.add(self.kernels.named(symbol), groups, own);
        set(words, HELD, held.each_ref().map(Range::len));
        set(words, ORIGIN, held.each_ref().map(|range| range.start as usize));
        set(words, SIZE, grid.size.map(|size| size as usize));
        set(words, FIRST, first);
        set(words, END, end);
        words
    }

    fn ends(&self, area: &Area, unit: usize) -> [[usize; 3]; 2] {
        let from = |axis: usize, at: isize| (at - self.slab.held[axis].start) as usize;
        let (first, end) = (
            [0, 1, 2].map(|axis| from(axis, area[axis].start)),
            [0, 1, 2].map(|axis| from(axis, area[axis].end)),
        );
        [[first[0] / unit, first[1], first[2]], [end[0].div_ceil(unit), end[1], end[2]]]
    }

    fn list_awake(&mut self, reach: [usize; 3], since: u64) {
        let (Slab { grid, own, held, .. }, gpu, tiles) =
            (self.slab, &self.kernels.program, self.planes.tiles);
        let mut cells = gpu.tile;
        cells[0] *= gpu.program.vector_cells;
        // Round a torus, the reach may cross a last tile that is only partly filled.
        let is_ragged = |axis: usize| {
            grid.wraps(axis) && reach[axis] > 0 && held[axis].len() % cells[axis] != 0
        };
        let near = [0, 1, 2].map(|axis| {
            (reach[axis].div_ceil(cells[axis]) + usize::from(is_ragged(axis))).min(tiles[axis] / 2)
        });
        let (cut, step_reach) = (grid.cut, gpu.program.step_reach()[grid.cut]);
        let [below, above] =
            [own[cut].start - held[cut].start, held[cut].end - own[cut].end].map(|it| it as usize);
        let first = if below > 0 { (below + step_reach).div_ceil(cells[cut]) } else { 0 };
        let end = if above > 0 {
            (held[cut].len() - above).saturating_sub(step_reach) / cells[cut]
        } else {
            tiles[cut]
        };
        if since > 0 {
            self.awaited.push((self.batch.words.len(), Awaited::AwakeTiles));
        }
        let groups = self.groups(tiles.iter().product::<usize>().div_ceil(THREADS), true);
        let words = self.batch.add(self.kernels.named(LIST_AWAKE), groups, 0);
        set(words, TILES, tiles);
        set(words, NEAR, near);
        set(words, INNER, [first, end]);
        (words[STAMPS], words[LIST], words[SINCE]) =
            (self.planes.stamps as u64, self.planes.list as u64, since);
    }

    /// Says whether the device has a kernel for it. If not, nothing is added.
    pub fn reduce(&mut self, reduction: Reduction) -> Result<bool> {
        let (Environment { model, world, regions, .. }, gpu) =
            (self.environment, &self.kernels.program);
        let reduce = Reduce::new(model, &gpu.program.storage, reduction.reducer, reduction.field);
        let Some((_, symbol)) = gpu.reductions.iter().find(|each| each.0 == reduce) else {
            return Ok(false);
        };
        let pieces = Pieces::new(&regions[reduction.region], (&self.slab.grid, &self.slab.own));
        if pieces.numbers.is_empty() {
            self.add_known(Partial::empty(reduce.reducer, reduce.ty));
            return Ok(true);
        }
        self.make_room()?;
        let runs = volume(&pieces.area).div_ceil(8 * THREADS * gpu.program.vector_cells);
        let (groups, own) = match reduce.is_ordered() {
            true => (
                pieces.numbers.end.div_ceil(BLOCK) - pieces.numbers.start / BLOCK,
                ordered_words(pieces.numbers.len()),
            ),
            false => (self.groups(runs, false), self.groups(runs, false)),
        };
        let values = &self.planes.fields[reduction.field];
        let mask = if world.masked { self.planes.fields[model.mask_field()].input(0) } else { 0 };
        let (addresses, place) =
            ([values.input(0), mask, values.plane_bytes], self.batch.words.len());
        let words = self.on_box(symbol, groups, own, &pieces.area, 1);
        words[NOTHING] = Partial::identity(reduce.reducer, reduce.ty);
        words[PIECES] = pieces.numbers.start as u64;
        set(words, VALUES, addresses);
        self.awaited.push((place, Awaited::Reduction(reduce, pieces)));
        Ok(true)
    }

    /// A reduction that takes its place among those of the device.
    pub fn add_known(&mut self, partial: Partial) {
        self.awaited.push((0, Awaited::Known(partial)));
    }

    pub fn gauges(&self) -> impl Iterator<Item = &'a Gauge> + use<'a> {
        let own = &self.slab.own;
        self.environment.gauges.iter().filter(|gauge| gauge.is_in(own))
    }

    pub fn read_gauges(&mut self) -> Result<()> {
        let addresses = self.gauges().flat_map(|gauge| {
            let (copies, word) = (&self.planes.fields[gauge.field], self.place_of(gauge).0);
            (0..self.slab.fields[gauge.field].planes.len())
                .map(move |plane| (copies.input(plane) + 8 * word) as u64)
        });
        let addresses: Vec<_> = addresses.collect();
        if !addresses.is_empty() {
            self.make_room()?;
            self.awaited.push((self.batch.words.len(), Awaited::Gauges));
            let words = self.batch.add(self.kernels.named(FETCH_WORDS), 1, addresses.len());
            words[COUNT] = addresses.len() as u64;
            words[HEADING..].copy_from_slice(&addresses);
        }
        Ok(())
    }

    /// The word of a plane that has the gauge's cell, and the cell's place among that word's.
    fn place_of(&self, &Gauge { field, at: [x, row, slice], .. }: &Gauge) -> (usize, usize) {
        let plane = &self.slab.fields[field].planes[0];
        let bit = 8 * self.slab.line(row, slice) * plane.row_bytes
            + self.slab.position(0, x) * plane.cell_bits;
        (bit / 64, bit % 64 / plane.cell_bits)
    }

    fn take_readings(&mut self, mut words: &[u64]) {
        for gauge in self.gauges() {
            let stored: Stored = self.slab.fields[gauge.field].stored;
            let own = words.split_off(..stored.planes()).expect("each plane has been asked for");
            let bits = get_cell(
                stored,
                |plane| bytemuck::bytes_of(&own[plane]),
                self.place_of(gauge).1,
                gauge.ty,
            );
            self.outcome.readings.list(gauge.index).push(gauge.ty.to_f64(bits));
        }
    }
}

fn set<const N: usize>(words: &mut [u64], first: usize, values: [usize; N]) {
    words[first..first + N].copy_from_slice(&values.map(|value| value as u64));
}

/// From the words that [`Reduce::is_ordered`] describes.
fn partial(reduce: Reduce, Pieces { numbers, .. }: &Pieces, words: &[u64]) -> Partial {
    let (mut partial, results) = (Partial::empty(reduce.reducer, reduce.ty), &words[HEADING..]);
    if !reduce.is_ordered() {
        partial.add_in_any_order(numbers.start, &results[..words[GROUPS] as usize]);
        return partial;
    }
    let [first, last] = [numbers.start, numbers.end - 1].map(|piece| piece / BLOCK);
    for block in first..=last {
        let within = numbers.start.max(block * BLOCK)..numbers.end.min((block + 1) * BLOCK);
        if within.len() == BLOCK {
            partial.add_subtree(within.start, BLOCK.ilog2(), results[2 * BLOCK + block - first]);
        } else {
            let leaves = &results[if block == first { 0 } else { BLOCK }..];
            within.for_each(|piece| partial.add_subtree(piece, 0, leaves[piece % BLOCK]));
        }
    }
    partial
}
