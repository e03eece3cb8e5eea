//! Takes one tile through all the stages of a sweep, as a wave that moves across it.
//!
//! The wave loads a block of rows and slices, has each stage compute a block that trails the one
//! before, and stores the last. So a stage finds its input still in the nearest cache.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use carpet_lang::FieldId;

use super::calls::Caller;
use super::frame::{Block, Frame};
use super::prefetch::Prefetch;
use super::ring::{Edges, Rings, Workspace};
use super::sleep::Sleep;
use super::sweep::Sweep;
use super::transfer::catch_up;
use crate::effects::Turn;
use crate::error::Result;
use crate::geometry::{Area, lines, overlap};
use crate::reduce::Row;
use crate::stages::Stage;
use crate::storage::{Plane, get_cell};
use crate::system::lock;

pub fn run(sweep: &Sweep, own: &Area, wave: [usize; 2], workspace: &mut Workspace) -> Result<()> {
    let frame = Frame::new(sweep, own, wave);
    let sleep = Sleep::new(sweep, &frame);
    let planes: Vec<_> = sweep.slab.planes().collect();
    if sleep.skips {
        sweep.has_slept.store(true, Relaxed);
        catch_up(sweep, &frame, &planes, &sleep);
        if sleep.slices.is_empty() {
            return Ok(());
        }
    }
    let rings = Rings::new(sweep, &frame, workspace)?;
    let first_planes = sweep
        .program
        .storage
        .iter()
        .scan(0, |next, stored| Some(std::mem::replace(next, *next + stored.planes())));
    let cell = sweep.slab.grid.index(own.clone().map(|range| range.start));
    let fault = lock(sweep.report).fault.as_ref().map(|fault| fault.turn);
    let matters = |&Stage { step, process, .. }: &Stage| {
        fault.is_none_or(|fault| Turn::new(step, process, cell) < fault)
    };
    Tile {
        sweep,
        frame: &frame,
        planes,
        first_planes: first_planes.collect(),
        edges: Edges::new(sweep, &frame, rings.padding),
        caller: Caller::new(sweep, &frame, &rings, &sleep),
        rings,
        sleep,
        prefetch: Prefetch::default(),
        next_gauges: vec![0; if sweep.readings.gauges.is_empty() { 0 } else { sweep.stages.len() }],
        stages: sweep.stages.partition_point(matters),
        has_failed: false,
    }
    .sweep();
    Ok(())
}

pub struct Tile<'a> {
    pub sweep: &'a Sweep<'a>,
    pub frame: &'a Frame,
    pub planes: Vec<&'a Plane>,
    /// For each field.
    pub first_planes: Vec<usize>,
    pub rings: Rings<'a>,
    pub edges: Edges,
    pub sleep: Sleep,
    pub caller: Caller,
    pub prefetch: Prefetch<'a>,
    /// For each stage, the first gauge that its wave has not passed.
    pub next_gauges: Vec<usize>,
    /// How many stages are still worth running: none after a fault is.
    pub stages: usize,
    /// Whether the last of them has faulted, so that it is only searched for an earlier cell.
    pub has_failed: bool,
}

impl Tile<'_> {
    fn sweep(&mut self) {
        let frame = self.frame;
        let (last_lag, busy, reach) =
            (frame.lags[frame.lags.len() - 1], self.sleep.slices.clone(), frame.reach[2] as isize);
        let loaded = [
            frame.loaded[1].clone(),
            overlap(&frame.loaded[2], &(busy.start - reach..busy.end + reach)),
        ];
        let own = [frame.own[1].clone(), overlap(&frame.own[2], &loaded[1])];
        let first_lap = frame
            .period
            .map_or(loaded[1].clone(), |period| loaded[1].start..loaded[1].start + period as isize);
        // Few vectors are awake, and following them works best on whole slices.
        let wave = [if self.sleep.skips { 1 << 30 } else { frame.wave[0] }, frame.wave[1]]
            .map(|size| size as isize);
        let starts = |axis: usize| {
            (loaded[axis].start..loaded[axis].end + last_lag[axis]).step_by(wave[axis] as usize)
        };
        let block =
            |front: [isize; 2], lag: [isize; 2], [rows, slices]: [&Range<isize>; 2]| -> Block {
                let behind =
                    |axis: usize| front[axis] - lag[axis]..front[axis] - lag[axis] + wave[axis];
                [overlap(&behind(0), rows), overlap(&behind(1), slices)]
            };
        let mut fronts =
            starts(1).flat_map(|slice| starts(0).map(move |row| [row, slice])).peekable();
        while let Some(front) = fronts.next() {
            self.load(&block(front, [0; 2], [&loaded[0], &first_lap]));
            let done = block(front, last_lag, own.each_ref());
            if self.sweep.schedule.prefetches && !self.sleep.skips {
                let next = fronts
                    .peek()
                    .map(|&next| block(next, [0; 2], loaded.each_ref()))
                    .unwrap_or_default();
                self.prefetch.aim(self.sweep, frame, &self.rings.planes, &next, &done);
            }
            for (stage, (area, &lag)) in frame.areas.iter().zip(&frame.lags).enumerate() {
                let now = block(front, lag, [&area[1], &overlap(&area[2], &busy)]);
                if stage < self.stages && !now[0].is_empty() && !now[1].is_empty() {
                    self.compute(stage, &now);
                }
            }
            self.store(&done);
        }
    }

    #[inline]
    fn compute(&mut self, stage: usize, block: &Block) {
        if self.has_failed && stage + 1 == self.stages {
            return self.search(stage, &self.frame.areas[stage][0], block);
        }
        self.run_kernel(stage, block);
        if !self.edges.is_empty() {
            for index in 0..self.planes.len() {
                let table = self.rings.table(stage + 1, index);
                if let Some(ring) = self.rings.planes[index]
                    && table != self.rings.table(stage, index)
                {
                    self.rings.close(&self.edges, &ring, table, block);
                }
            }
        }
        if !self.sweep.accumulators.is_empty() {
            self.reduce(stage, block);
        }
        if !self.next_gauges.is_empty() {
            while let Some((gauge, slice)) =
                self.gauge_ahead(stage).filter(|it| it.1 < block[1].end)
            {
                self.next_gauges[stage] += 1;
                if slice >= block[1].start {
                    self.read_gauge(stage, gauge, slice);
                }
            }
        }
    }

    /// The next gauge that a stage's wave meets, and its slice. A wave may go on round a torus.
    #[inline]
    fn gauge_ahead(&self, stage: usize) -> Option<(usize, isize)> {
        let (gauges, next) = (&self.sweep.readings.gauges, self.next_gauges[stage]);
        let (gauge, shift) = match self.frame.period {
            Some(period) if next >= gauges.len() => {
                (next % gauges.len(), next / gauges.len() * period)
            }
            _ => (next, 0),
        };
        Some((gauge, gauges.get(gauge)?.at[2] - self.frame.origin[2] + shift as isize))
    }

    /// Gauges lie on maps, whose slices have one row.
    fn read_gauge(&self, stage: usize, index: usize, slice: isize) {
        let Tile { sweep: Sweep { program, readings, stages, .. }, frame, rings, .. } = self;
        let gauge = &readings.gauges[index];
        let [x, row] = [0, 1].map(|axis| gauge.at[axis] - frame.origin[axis]);
        let owns_slice = frame.period.is_some() || frame.own[2].contains(&slice);
        if stages[stage].process + 1 < program.kernels.len()
            || !(frame.own[0].contains(&x) && owns_slice)
            || !program.writes(gauge.field)
            || self.sleep.skips && self.sleep.changed[frame.line(row, slice)] == 0
        {
            return;
        }
        let plane = |position: usize| {
            let plane = self.first_planes[gauge.field] + position;
            let ring = rings.planes[plane].as_ref().expect("written planes have rings");
            rings.row(ring, rings.table(stage + 1, plane), row, slice)
        };
        let position = (x + rings.padding as isize) as usize;
        let value = get_cell(program.storage[gauge.field], plane, position, gauge.ty);
        readings.set(index, stage / program.kernels.len(), gauge.ty.to_f64(value));
    }

    fn reduce(&self, stage: usize, block: &Block) {
        let (sweep, frame) = (self.sweep, self.frame);
        let xs = frame.origin[0] + frame.own[0].start..frame.origin[0] + frame.own[0].end;
        let own = [0..0, overlap(&block[0], &frame.own[1]), overlap(&block[1], &frame.own[2])];
        for accumulator in &sweep.accumulators[sweep.stages[stage].accumulators.clone()] {
            for (row, slice) in lines(&own).filter(|&(row, slice)| {
                !self.sleep.skips || self.sleep.changed[frame.line(row, slice)] != 0
            }) {
                let row_of = |field: FieldId| {
                    let (rings, first) = (&self.rings, self.first_planes[field]);
                    move |position: usize| {
                        let ring = rings.planes[first + position]
                            .as_ref()
                            .expect("reduced planes are loaded");
                        rings.row(ring, rings.table(stage + 1, first + position), row, slice)
                    }
                };
                let (field, mask) = (accumulator.reduction.field, sweep.model.mask_field());
                let (values, outside) = (row_of(field), sweep.world.masked.then(|| row_of(mask)));
                let values = Row { stored: sweep.program.storage[field], plane: &values };
                let outside = outside
                    .as_ref()
                    .map(|plane| Row { stored: sweep.program.storage[mask], plane });
                let (line, origin) = (
                    [frame.origin[1] + row, frame.origin[2] + slice],
                    frame.origin[0] - self.rings.padding as isize,
                );
                accumulator.add(&xs, line, origin, &values, outside.as_ref());
            }
        }
    }
}
