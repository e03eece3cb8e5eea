//! Takes one tile through all the stages of a sweep, as a wave that moves across its slices.

use std::ops::Range;

use carpet_lang::abi::{CONSULT, Call, OVERRUN};
use carpet_lang::library::{column_key, libm};

use super::frame::{Frame, span};
use super::prefetch::{Prefetch, ROWS_AT_ONCE};
use super::ring::{Edges, Rings, Workspace};
use super::sleep::Sleep;
use super::{Sweep, Turn, lock};
use crate::error::Result;
use crate::geometry::{Area, lines, overlap};
use crate::reduce::Row;
use crate::storage::{Plane, copy_cells};

pub fn run(sweep: &Sweep, own: &Area, wave: usize, workspace: &mut Workspace) -> Result<()> {
    let frame = Frame::new(sweep, own, wave);
    let sleep = Sleep::new(sweep, &frame);
    let planes: Vec<_> = sweep.slab.planes().collect();
    if sleep.skips {
        lock(&sweep.outcome).has_slept = true;
        catch_up(sweep, &frame, &planes, &sleep);
        if sleep.slices.is_empty() {
            return Ok(());
        }
    }
    let rings = Rings::new(sweep, &frame, workspace)?;
    let counts =
        [frame.counts[0] * frame.vector_cells / frame.lane_cells, frame.counts[1], frame.counts[2]];
    let coordinates = [0, 1, 2].map(|axis| {
        (0..counts[axis] as isize)
            .map(|at| frame.real(sweep, axis, at) as i32 + 1)
            .collect::<Vec<_>>()
    });
    let first_planes = sweep
        .program
        .storage
        .iter()
        .scan(0, |next, stored| Some(std::mem::replace(next, *next + stored.planes())));
    let first_cell = sweep.slab.grid.index(own.clone().map(|range| range.start));
    let fault = lock(&sweep.outcome).fault.as_ref().map(|fault| fault.0);
    let matters = |stage: &super::Stage| {
        fault.is_none_or(|fault| {
            Turn { step: stage.step, process: stage.process, cell: first_cell } < fault
        })
    };
    Tile {
        sweep,
        frame: &frame,
        planes,
        first_planes: first_planes.collect(),
        edges: Edges::new(sweep, &frame, rings.padding),
        rings,
        sleep,
        column_keys: coordinates[0].iter().map(|&x| column_key(x)).collect(),
        coordinates,
        consult: vec![0; frame.line_count()],
        prefetch: Prefetch::default(),
        stages: sweep.stages.partition_point(matters),
        is_last_broken: false,
    }
    .sweep();
    Ok(())
}

pub struct Tile<'a> {
    pub sweep: &'a Sweep<'a>,
    pub frame: &'a Frame,
    planes: Vec<&'a Plane>,
    /// For each field.
    pub first_planes: Vec<usize>,
    pub rings: Rings<'a>,
    edges: Edges,
    sleep: Sleep,
    coordinates: [Vec<i32>; 3],
    column_keys: Vec<u32>,
    consult: Vec<u64>,
    prefetch: Prefetch<'a>,
    /// How many stages are still worth running: none after a fault is.
    stages: usize,
    /// Whether the last of them cannot be computed, and is only searched for its first fault.
    is_last_broken: bool,
}

impl Tile<'_> {
    fn sweep(&mut self) {
        let (frame, wave) = (self.frame, self.frame.wave as isize);
        let (reach, last_lag) = (frame.reach[2] as isize, frame.lags[frame.lags.len() - 1]);
        let busy = self.sleep.slices.clone();
        let loaded = overlap(&frame.loaded[2], &(busy.start - reach..busy.end + reach));
        for front in (loaded.start..loaded.end + last_lag).step_by(wave as usize) {
            let behind = |lag: isize, slices: &Range<isize>| {
                overlap(&(front - lag..front + wave - lag), slices)
            };
            self.load(behind(0, &loaded));
            if self.sweep.schedule.prefetches && !self.sleep.skips {
                let (next, done) = (behind(-wave, &loaded), behind(last_lag, &frame.own[2]));
                self.prefetch.aim(self.sweep, frame, &self.rings.planes, next, done);
            }
            let mut stage = 0;
            while stage < self.stages {
                let slices = overlap(&behind(frame.lags[stage], &frame.areas[stage][2]), &busy);
                if !slices.is_empty() {
                    self.compute(stage, slices.clone());
                    self.reduce(stage, slices);
                }
                stage += 1;
            }
            self.store(overlap(&behind(last_lag, &frame.own[2]), &loaded));
        }
    }

    fn load(&mut self, slices: Range<isize>) {
        let (frame, slab) = (self.frame, self.sweep.slab);
        let area = [0..0, frame.loaded[1].clone(), slices.clone()];
        for (index, plane) in self.planes.iter().enumerate() {
            let Some(ring) = self.rings.planes[index] else { continue };
            // What is skipped must be in both rings.
            let copies = if self.sleep.skips && ring.is_written { 2 } else { 1 };
            for table in (self.rings.table(0, index)..).step_by(frame.counts[2]).take(copies) {
                for (row, slice) in lines(&area) {
                    let source =
                        plane.row(slab.line(frame.origin[1] + row, frame.origin[2] + slice));
                    let wanted = if self.sleep.skips {
                        self.sleep.wanted[frame.line(row, slice)]
                    } else {
                        !0
                    };
                    for cells in frame.cells(wanted) {
                        self.rings.load(frame, &ring, table, [row, slice], &cells, source);
                    }
                }
                if !self.edges.is_empty() {
                    self.rings.close(&self.edges, &ring, table, &area[1], slices.clone());
                }
            }
        }
    }

    fn compute(&mut self, stage: usize, slices: Range<isize>) {
        let frame = self.frame;
        let area = [frame.areas[stage][0].clone(), frame.areas[stage][1].clone(), slices];
        if self.is_last_broken && stage + 1 == self.stages {
            return self.search(stage, &area);
        }
        let is_broken = match self.sweep.native {
            Some(_) => self.run_kernel(stage, &area),
            None => self.run_interpreter(stage, &area),
        };
        if is_broken && stage < self.stages {
            (self.stages, self.is_last_broken) = (stage + 1, true);
            self.search(stage, &area);
        }
        if !self.edges.is_empty() {
            for index in 0..self.planes.len() {
                let table = self.rings.table(stage + 1, index);
                if let Some(ring) =
                    self.rings.planes[index].filter(|_| table != self.rings.table(stage, index))
                {
                    self.rings.close(&self.edges, &ring, table, &area[1], area[2].clone());
                }
            }
        }
    }

    /// Interprets the tile's own cells within the area, for their faults and what they print.
    fn search(&mut self, stage: usize, area: &Area) {
        let own = [0, 1, 2].map(|axis| overlap(&area[axis], &self.frame.own[axis]));
        if stage < self.stages && self.interpret(stage, &own, false).is_some() {
            (self.stages, self.is_last_broken) = (stage, false);
        }
    }

    /// Says whether a fault in the margin kept it from finishing.
    fn run_interpreter(&mut self, stage: usize, area: &Area) -> bool {
        for (index, ring) in self.rings.planes.clone().iter().enumerate() {
            let (before, after) =
                (self.rings.table(stage, index), self.rings.table(stage + 1, index));
            for (row, slice) in lines(area) {
                if let Some(ring) = ring.filter(|_| before != after) {
                    let values = self.rings.row(&ring, before, row, slice).to_vec();
                    let cells = self.rings.padding + area[0].start as usize
                        ..self.rings.padding + area[0].end as usize;
                    copy_cells(
                        self.rings.row_mut(&ring, after, row, slice),
                        cells.start,
                        &values,
                        cells,
                        ring.cell_bits,
                    );
                }
            }
        }
        let fault = self.interpret(stage, area, true);
        if fault == Some(true) {
            (self.stages, self.is_last_broken) = (stage, false);
        }
        fault == Some(false)
    }

    /// Says whether a loop kept it from finishing.
    fn run_kernel(&mut self, stage: usize, area: &Area) -> bool {
        let (sweep, frame) = (self.sweep, self.frame);
        let now = &sweep.stages[stage];
        let kernel = &sweep.program.kernels[now.process];
        if self.sleep.skips {
            self.sleep.plan(frame, stage, kernel.footprint.reach, &area[1], &area[2]);
        }
        let is_followed = self.sleep.skips
            || sweep.after.is_some() && stage + sweep.program.kernels.len() >= sweep.stages.len();
        let is_dense = !is_followed
            && kernel.dense.as_ref().is_some_and(|dense| area[2].len() >= dense.slices);
        let entries = sweep.native.map(|native| native.entries[now.process]).unwrap_or_default();
        let entry = entries[usize::from(is_dense)].expect("a native program has its kernels");
        let tables =
            &self.rings.table_addresses[stage * self.planes.len()..][..2 * self.planes.len()];
        let (vectors, lane) = (frame.vectors(&area[0]), frame.lane_cells as isize - 1);
        let mut call = Call {
            inputs: tables.as_ptr(),
            outputs: tables[self.planes.len()..].as_ptr(),
            pitch: (self.rings.pitch >> lane.count_ones()) as isize,
            rows_per_slice: frame.counts[1] as isize,
            slices: [area[2].start, area[2].end],
            rows: [area[1].start, area[1].end],
            vectors: [vectors.start as isize, vectors.end as isize],
            valid: [area[0].start, area[0].end + lane]
                .map(|cell| (cell >> lane.count_ones()) as i32),
            uniforms: now.uniforms[usize::from(is_dense)].as_ptr(),
            tables: now.tables.as_ptr(),
            coordinates: [0, 1, 2].map(|axis| self.coordinates[axis].as_ptr()),
            column_keys: self.column_keys.as_ptr(),
            todo: self.sleep.todo.as_ptr(),
            woken: self.sleep.woken_by(stage).as_mut_ptr(),
            consult: self.consult.as_mut_ptr(),
            libm: libm::call,
        };
        let (mut result, rows) = (0, if self.prefetch.is_idle() { area[1].len() } else { ROWS_AT_ONCE });
        while result & OVERRUN == 0 && call.rows[0] < area[1].end {
            self.prefetch.issue();
            call.rows[1] = area[1].end.min(call.rows[0] + rows as isize);
            // SAFETY: the box is not empty and lies within the frame. The rings hold every plane
            // of the kernel's footprint, for the frame and the footprint's reach round it; the
            // masks and coordinates cover the frame; the uniforms and tables are this kernel's.
            result |= unsafe { entry(&call) };
            call.rows[0] = call.rows[1];
        }
        if self.sleep.skips {
            self.sleep.record(frame, stage, &area[1], &area[2]);
        }
        if result == CONSULT {
            for (row, slice) in lines(area) {
                for cells in frame.cells(std::mem::take(&mut self.consult[frame.line(row, slice)]))
                {
                    self.search(stage, &[cells, row..row + 1, slice..slice + 1]);
                }
            }
        }
        result & OVERRUN != 0
    }

    fn reduce(&self, stage: usize, slices: Range<isize>) {
        let (sweep, frame) = (self.sweep, self.frame);
        for tally in &sweep.tallies[sweep.stages[stage].tallies.clone()] {
            let xs = frame.origin[0] + frame.own[0].start..frame.origin[0] + frame.own[0].end;
            for (row, slice) in
                lines(&[0..0, frame.own[1].clone(), overlap(&slices, &frame.own[2])])
            {
                if self.sleep.skips && self.sleep.changed[frame.line(row, slice)] == 0 {
                    continue;
                }
                let rows = |field: usize| {
                    let mut rows: [&[u8]; 8] = Default::default();
                    for (slot, plane) in rows
                        .iter_mut()
                        .zip(self.first_planes[field]..)
                        .take(sweep.program.storage[field].planes())
                    {
                        let ring =
                            self.rings.planes[plane].as_ref().expect("reduced planes are loaded");
                        *slot =
                            self.rings.row(ring, self.rings.table(stage + 1, plane), row, slice);
                    }
                    (sweep.program.storage[field], rows)
                };
                let (values, outside) = (
                    rows(tally.reduction.field),
                    sweep.world.masked.then(|| rows(sweep.model.field_count())),
                );
                let [values, outside] = [Some(&values), outside.as_ref()].map(|each| {
                    each.map(|(stored, rows)| Row {
                        stored: *stored,
                        planes: &rows[..stored.planes()],
                    })
                });
                let (line, origin) = (
                    [frame.origin[1] + row, frame.origin[2] + slice],
                    frame.origin[0] - self.rings.padding as isize,
                );
                values.into_iter().for_each(|values| tally.add(&xs, line, origin, values, outside));
            }
        }
    }

    fn store(&mut self, slices: Range<isize>) {
        let (sweep, frame, stages) = (self.sweep, self.frame, self.sweep.stages.len());
        let origin = frame.origin[0] - sweep.slab.held[0].start;
        let stored_vectors =
            frame.vectors(&(origin + frame.own[0].start..origin + frame.own[0].end));
        for (row, slice) in lines(&[0..0, frame.own[1].clone(), slices]) {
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
            for (index, plane) in self.planes.iter().enumerate() {
                if let Some(ring) = self.rings.planes[index].filter(|ring| ring.is_written) {
                    let source = self.rings.row(&ring, self.rings.table(stages, index), row, slice);
                    write(sweep, frame, plane, stored, wanted, source, self.rings.padding as isize);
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
fn catch_up(sweep: &Sweep, frame: &Frame, planes: &[&Plane], sleep: &Sleep) {
    let Some(before) = sweep.before else { return };
    for (row, slice) in lines(&frame.own) {
        let stored = sweep.slab.line(frame.origin[1] + row, frame.origin[2] + slice);
        let behind = before.stale.get(frame, stored) & !sleep.wanted[frame.line(row, slice)];
        for plane in planes.iter().filter(|_| behind != 0) {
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
    let length = own.len().next_multiple_of(frame.lane_cells) * plane.cell_bits / 8;
    // SAFETY: these bytes hold only this tile's own cells, since tiles of bits start at whole
    // words; tiles do not overlap; and nothing reads the spare planes during a sweep.
    let target = unsafe { spare.part_mut(start..start + length) };
    for cells in
        frame.cells(vectors).map(|cells| overlap(&cells, own)).filter(|cells| !cells.is_empty())
    {
        let from = (cells.start + shift) as usize..(cells.end + shift) as usize;
        copy_cells(target, (cells.start - own.start) as usize, source, from, plane.cell_bits);
    }
}
