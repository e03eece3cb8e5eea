//! One sweep on a device.
//!
//! It is first taken *at once*: all its launches go out before any result is back. If a cell turns out
//! to need the interpreter, it is taken again *by stages*, with the host's turn after each.

use std::ops::Range;
use std::sync::Arc;

use carpet_lang::action::Reduction;

use super::launches::{Numbers, Outcome, Queue};
use super::schedule::Schedule;
use super::traps::Interpretation;
use crate::effects::Report;
use crate::error::Result;
use crate::executor::{Advance, Results};
use crate::geometry::{Area, intersection, overlap};
use crate::stages::{Stage, Stager};
use crate::storage::Slab;

/// Single stages skip the tiles that sleep. They beat fused steps if fewer than this part are awake.
const MOSTLY_ASLEEP: f64 = 0.25;
/// So many single steps show what is awake. They are taken again after so many others.
const STEPS_TO_LOOK: i32 = 4;
const BETWEEN_LOOKS: i32 = 500;

/// What is known from earlier sweeps.
#[derive(Default)]
pub struct History {
    stager: Stager,
    /// The stages so far, and the last of them that counts as waking every tile.
    stages: u64,
    all_woken: u64,
    is_mostly_asleep: bool,
    next_look: i32,
    has_trapped: bool,
    /// Those on the device.
    tables: Arc<[u8]>,
}

impl History {
    pub fn wake_all(&mut self) {
        self.all_woken = self.stages;
    }

    /// No copy of a field is then known to have the cells of the stage that wrote it.
    fn distrust_copies(&mut self) {
        self.stages += 1;
        self.wake_all();
    }

    /// For a sweep that does not follow from the last.
    pub fn start_afresh(&mut self) {
        self.stager = Stager::default();
        self.distrust_copies();
    }

    /// The first stage of the last step, if the stamps say what that has woken.
    pub fn awake_since(&self, processes: usize) -> Option<u64> {
        let since = (self.stages + 1).saturating_sub(processes as u64);
        (self.is_mostly_asleep && since > self.all_woken).then_some(since)
    }
}

pub struct Sweep<'a> {
    queue: Queue<'a>,
    schedule: Schedule,
    history: &'a mut History,
    advance: &'a Advance,
    steps: Range<i32>,
    stages: Arc<[Stage]>,
    /// For each step.
    wakes_all: Vec<bool>,
    processes: usize,
    /// For cells that the host needs in the middle of the sweep.
    scratch: Option<Slab>,
}

impl<'a> Sweep<'a> {
    pub fn new(
        queue: Queue<'a>,
        schedule: Schedule,
        history: &'a mut History,
        advance: &'a Advance,
        steps: Range<i32>,
    ) -> Sweep<'a> {
        let (program, mut stages) = (&queue.kernels.program.program, Vec::new());
        let wakes_all = steps.clone().map(|step| {
            history.stager.stage(
                (queue.environment, program),
                step,
                advance.shared_at(step),
                0..0,
                &mut stages,
            )
        });
        let (wakes_all, processes) = (wakes_all.collect(), program.kernels.len());
        Sweep {
            queue,
            schedule,
            history,
            advance,
            steps,
            stages: stages.into(),
            wakes_all,
            processes,
            scratch: None,
        }
    }

    pub fn take(mut self, results: &mut Results) -> Result<()> {
        self.queue.planes.begin_sweep();
        if !self.history.has_trapped {
            self.at_once()?;
            if self.queue.outcome.trapped.is_some() {
                self.queue.planes.rewind();
                self.queue.planes.allocation.buffer().clear(self.queue.planes.traps.clone())?;
                (self.queue.outcome, self.history.has_trapped) = (Outcome::default(), true);
                self.history.distrust_copies();
            }
        }
        if self.history.has_trapped {
            self.by_stages(&mut results.report)?;
        }
        let Outcome { reduced, readings, awake, .. } = self.queue.outcome;
        if let Some(part) =
            awake.or((self.wakes_all.len() > 1 && !self.wakes_all.contains(&false)).then_some(1.0))
        {
            self.history.is_mostly_asleep = part < MOSTLY_ASLEEP;
            self.history.next_look = self.steps.end.saturating_add(BETWEEN_LOOKS);
        }
        results.reduced.extend(reduced);
        results.readings.join(readings);
        Ok(())
    }

    fn at_once(&mut self) -> Result<()> {
        let mut step = self.steps.start;
        while step < self.steps.end {
            let (count, stages) = (self.steps_in_launch(step), self.stages.clone());
            let first = self.first_stage(step);
            let end = first + count as usize * self.processes;
            if count == 1 {
                (first..end).try_for_each(|index| self.single(index))?;
            } else {
                self.send_tables(first)?;
                self.history.stages += (end - first) as u64;
                self.history.wake_all();
                self.queue.fused(
                    &stages[first..end],
                    &self.area_of(end - 1),
                    self.history.stages,
                )?;
            }
            step += count;
            self.measure(step - 1)?;
        }
        self.queue.flush()
    }

    fn by_stages(&mut self, report: &mut Report) -> Result<()> {
        let mut has_faulted = false;
        self.history.has_trapped = false;
        for step in self.steps.clone() {
            for index in self.first_stage(step)..self.first_stage(step + 1) {
                if has_faulted {
                    break;
                }
                let inputs: Vec<_> =
                    self.queue.planes.fields.iter().map(|field| field.input(0)).collect();
                self.single(index)?;
                self.queue.flush()?;
                let Some(slices) = self.queue.outcome.trapped.take() else { continue };
                let scratch = scratch(&mut self.scratch, self.queue.slab)?;
                let interpretation = Interpretation {
                    queue: &self.queue,
                    stage: &self.stages[index],
                    inputs: &inputs,
                };
                has_faulted = interpretation.run(slices, scratch, report)?;
                self.history.has_trapped = true;
            }
            self.measure(step)?;
        }
        self.queue.flush()
    }

    fn first_stage(&self, step: i32) -> usize {
        (step - self.steps.start) as usize * self.processes
    }

    /// A launch ends where anything is measured, and where the tables change.
    fn steps_in_launch(&self, first: i32) -> i32 {
        let History { is_mostly_asleep, next_look, .. } = *self.history;
        let looks = self.queue.kernels.program.program.tracks && self.steps.end > next_look;
        let end = self.steps.end - if looks { STEPS_TO_LOOK } else { 0 };
        if is_mostly_asleep
            || self.processes == 0
            || first >= end
            || self.queue.gauges().next().is_some()
        {
            return 1;
        }
        let tables = |step: i32| &self.stages[self.first_stage(step)].tables;
        let is_last = |&step: &i32| {
            self.advance.reductions_after(step).next().is_some()
                || !Arc::ptr_eq(tables(step), tables(step + 1)) && tables(step) != tables(step + 1)
        };
        let steps = ((first..end - 1).find(is_last).unwrap_or(end - 1) + 1 - first) as usize;
        steps.div_ceil(steps.div_ceil(self.schedule.per_launch)) as i32
    }

    fn single(&mut self, index: usize) -> Result<()> {
        self.send_tables(index)?;
        if index.is_multiple_of(self.processes) && self.wakes_all[index / self.processes] {
            self.history.wake_all();
        }
        self.history.stages += 1;
        let numbers = Numbers { stage: self.history.stages, all_woken: self.history.all_woken };
        self.queue.single(&self.stages[index], &self.area_of(index), numbers)
    }

    /// The own cells, with the part of the halo that the stages after this one read.
    fn area_of(&self, index: usize) -> Area {
        let (Slab { grid, own, held, .. }, kernels) =
            (self.queue.slab, &self.queue.kernels.program.program.kernels);
        let reach = |process: usize| kernels[process].stencil.reach[grid.cut];
        let (later_steps, later) = (
            (self.stages.len() - 1 - index) / self.processes,
            index % self.processes + 1..self.processes,
        );
        let margin = later_steps * (0..self.processes).map(reach).sum::<usize>()
            + later.map(reach).sum::<usize>();
        grid.slab(overlap(&grid.grow(grid.cut, &own[grid.cut], margin), &held[grid.cut]))
    }

    fn send_tables(&mut self, index: usize) -> Result<()> {
        let tables = &self.stages[index].tables;
        if !Arc::ptr_eq(tables, &self.history.tables) && *tables != self.history.tables {
            self.queue.flush()?;
            self.queue.planes.allocation.buffer().write(self.queue.planes.tables, tables)?;
        }
        self.history.tables.clone_from(tables);
        Ok(())
    }

    /// Adds the gauges and the reductions that are due after a step.
    fn measure(&mut self, step: i32) -> Result<()> {
        self.queue.read_gauges()?;
        for reduction in self.advance.reductions_after(step) {
            if !self.queue.reduce(reduction)? {
                self.reduce_on_host(reduction)?;
            }
        }
        Ok(())
    }

    fn reduce_on_host(&mut self, reduction: Reduction) -> Result<()> {
        self.queue.flush()?;
        let (environment, slab) =
            (self.queue.environment, scratch(&mut self.scratch, self.queue.slab)?);
        let (is_masked, part) = (
            environment.world.masked,
            intersection(&environment.regions[reduction.region], &slab.own),
        );
        for field in
            [reduction.field].into_iter().chain(is_masked.then(|| environment.model.mask_field()))
        {
            self.queue.planes.download(slab, field, &part)?;
        }
        self.queue.add_known(environment.reduce(slab, reduction, is_masked).partial());
        Ok(())
    }
}

fn scratch<'a>(scratch: &'a mut Option<Slab>, like: &Slab) -> Result<&'a mut Slab> {
    Ok(match scratch {
        Some(slab) => slab,
        None => scratch.insert(like.zeros_like()?),
    })
}
