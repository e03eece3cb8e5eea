//! Takes the steps, and runs steering for real after each.

use std::collections::HashMap;
use std::time::Instant;

use camelot_engine::{Advance, CellQuery, CellResults};
use carpet_lang::Bits;
use carpet_lang::action::Reduction;
use carpet_lang::ir::{Model, Stmt};

use super::Simulation;
use super::fusing::{Batch, Fusing};
use crate::coordinator::{Coordinator, Outcome};
use crate::error::{NodeFailure, Result};
use crate::recovery::Recoverable;
use crate::steering::{Pause, Reducing, dropped_updates};

/// A sleeping grid may wake at any step, so its speed alone must not size a batch. With every cell
/// awake, one is thought to take no more than so many moments.
const MOST_MOMENTS: f64 = 4.0;
/// What cells print is held until their batch ends. A batch aims at this many lines.
const USUAL_LINES: usize = 50_000;

/// How many steps the nodes are given at a time.
pub struct Batching {
    /// So many sweeps take a moment.
    sweeps: usize,
    /// If cells can print: the steps to take at once, going by how much they printed last time.
    printable_steps: Option<usize>,
    /// Whether steering must hear of what cells have done to files after each step.
    is_single: bool,
    pub(super) fusing: Fusing,
}

impl Batching {
    pub fn new(model: &Model) -> Batching {
        Batching {
            sweeps: 1,
            printable_steps: model.cells_print().then_some(1),
            is_single: model.steering_sees_cells_files(),
            fusing: Fusing::default(),
        }
    }

    /// Cells have printed so many lines in so many steps.
    fn count_lines(&mut self, steps: usize, lines: usize) {
        if let Some(printable) = &mut self.printable_steps {
            *printable = (steps * USUAL_LINES / lines.max(USUAL_LINES / 2)).max(1);
        }
    }
}

impl Simulation {
    /// Runs `init` and `setup`.
    pub fn start(&mut self) -> Result<()> {
        let (model, world) = (self.model().clone(), self.world().clone());
        for note in dropped_updates(&model, &world) {
            self.nodes.coordinator.note(note, false);
        }
        self.steer(&[], [0, 0], HashMap::new())?;
        let Outcome { effects, fault, .. } = self.nodes.run_init(self.steering.values().clone())?;
        self.steering.carry_out_effects(
            (&model, &world),
            &mut effects.sorted()?,
            0,
            fault.as_ref(),
        )?;
        self.steering.step = Some(0);
        self.steer(&model.setup, [0, 0], HashMap::new())?;
        self.steering.text.flush()
    }

    /// Works out again what cells ask about regions, after they have been edited.
    pub fn refresh_regions(&mut self) -> Result<()> {
        match self.model().preamble.is_empty() {
            true => Ok(()),
            false => self.drive_now(),
        }
    }

    /// Has the series set their parameters at once, and not only after the next step.
    pub fn drive_now(&mut self) -> Result<()> {
        self.steer(&[], [self.step(); 2], HashMap::new())
    }

    /// Makes a run that the model has ended fit to go on, as if `cpt_abort` had not been called.
    pub fn go_on_after_abort(&mut self) -> Result<()> {
        let (model, world) = (self.model().clone(), self.world().clone());
        self.steering.go_on_after_abort((&model, &world), &mut self.nodes)
    }

    /// Steps until `end` steps are done or the model aborts.
    pub fn run_to(&mut self, end: i32) -> Result<()> {
        while self.step() < end && !self.is_aborted() {
            self.advance(end, &Pause::default())?;
        }
        Ok(())
    }

    /// Takes a moment's worth of steps: at least one, and none past `end` steps in all.
    pub fn advance(&mut self, end: i32, pause: &Pause) -> Result<()> {
        if self.nodes.has_long_journal() && !self.is_checkpointing() {
            self.save_scratch()?;
        }
        self.nodes.back_up_if_due()?;
        let plan = self.nodes.retry(|coordinator| coordinator.prepare())?;
        let (start, first, moment) = (Instant::now(), self.step(), self.nodes.coordinator.moment());
        let left = (end - first).max(1) as usize;
        // The last batches are of equal length, so that none is a short sweep.
        let sweep = left.div_ceil(left.div_ceil(plan.fused()));
        let affordable = (MOST_MOMENTS * moment / plan.step_seconds) as usize / sweep;
        self.batching.sweeps = self.batching.sweeps.min(affordable).max(1);
        let mut most = sweep * self.batching.sweeps;
        if let Some(steps) = self.batching.fusing.trial_steps() {
            most = steps.next_multiple_of(sweep);
        }
        if let Some(printable) = self.batching.printable_steps {
            let if_all_print = sweep.max(4 * USUAL_LINES / self.cell_count());
            most = most.min(if_all_print).min(printable);
        }
        if self.batching.is_single {
            most = 1;
        }
        let before = self.steering.values().clone();
        let outcome = match plan.fused() {
            1 if self.steering.is_needed(self.model()) => {
                self.steer_on_nodes(most.min(left), pause)
            }
            fused => self.take_steps(self.speculate(most.min(left), fused, pause), pause),
        };
        let flushed = self.steering.text.flush();
        let (seconds, taken) = (start.elapsed().as_secs_f64(), (self.step() - first) as usize);
        self.nodes.coordinator.timing.count_steps(start, taken);
        let is_trial = self.batching.fusing.trial_steps().is_some();
        if seconds > 2.0 * moment {
            self.batching.sweeps = self.batching.sweeps.div_ceil(2);
        } else if seconds < moment && taken == most && !is_trial {
            self.batching.sweeps *= 2;
        }
        outcome.and(flushed)?;
        let is_calm = self.steering.looks_like(&before);
        self.choose_fusing(Batch { offered: most.min(left), taken, seconds, is_calm })?;
        // The next batch is as long as this one, in sweeps of whatever length they now have.
        let fused = self.fused_steps().unwrap_or(1);
        self.batching.sweeps = (self.batching.sweeps * plan.fused()).div_ceil(fused);
        Ok(())
    }

    fn steer_on_nodes(&mut self, most: usize, pause: &Pause) -> Result<()> {
        let first = self.step();
        let Outcome { replicated, readings, fault, effects, .. } =
            self.nodes.run_replicas(self.steering.replica_plan(most, pause))?;
        self.steering.readings = (first, readings);
        let mut replicated = replicated.ok_or(NodeFailure::WrongReply)?;
        let (last, known) = (replicated.last_step, std::mem::take(&mut replicated.known));
        self.batching.count_lines((last + 1 - first) as usize, effects.len());
        let model = self.model().clone();
        let setting = (&*model, &self.nodes.coordinator.world);
        self.steering.adopt(setting, replicated, &mut effects.sorted()?, fault.as_ref())?;
        self.steer(&model.steering, [last, last + 1], known.into_iter().collect())
    }

    pub(super) fn speculate(&self, most: usize, fused: usize, pause: &Pause) -> Advance {
        self.steering.speculate((self.model(), self.world()), most, fused, pause)
    }

    fn take_steps(&mut self, plan: Advance, pause: &Pause) -> Result<()> {
        let Outcome { reduced, readings, fault, effects, .. } = self.nodes.run_steps(&plan)?;
        self.steering.readings = (plan.steps.start, readings);
        self.batching.count_lines(plan.steps.len(), effects.len());
        let (model, steering) = (self.nodes.coordinator.model.clone(), &mut self.steering);
        let setting = (&*model, &self.nodes.coordinator.world);
        let (mut effects, fault) = (effects.sorted()?, fault.as_ref());
        if !steering.is_needed(&model) {
            steering.step = Some(fault.map_or(plan.steps.end, |fault| fault.turn.step));
            return steering.carry_out_effects(setting, &mut effects, plan.steps.end, fault);
        }
        let mut requests = plan.reductions.iter().zip(&reduced).peekable();
        for step in plan.steps.clone() {
            let fault = fault.filter(|fault| fault.turn.step == step);
            steering.carry_out_effects(setting, &mut effects, step, fault)?;
            let mut known = HashMap::new();
            while let Some((request, partial)) = requests.next_if(|(request, _)| request.0 == step)
            {
                known.insert(request.1, partial.result());
            }
            steering.step = Some(step + 1);
            if step + 1 == plan.steps.end {
                steering.patience = steering.patience.saturating_mul(2);
            } else if steering.steer_as_planned(
                setting,
                step,
                &known,
                plan.shared_at(step + 1),
                pause,
            )? {
                continue;
            } else {
                steering.patience = (step + 1 - plan.steps.start) as usize;
                self.nodes.rewind()?;
                let (steps, shared) = (plan.steps.start..step + 1, plan.shared);
                self.nodes.run_steps(&Advance { steps, shared, reductions: Vec::new() })?;
            }
            return self.steer(&model.steering, [step, step + 1], known);
        }
        Ok(())
    }

    /// Steers on the grid as it stands, which can answer whatever is not `known`.
    fn steer(
        &mut self,
        body: &[Stmt],
        steps: [i32; 2],
        known: HashMap<Reduction, Bits>,
    ) -> Result<()> {
        let (model, world) = (self.model().clone(), self.world().clone());
        self.steering.steer((&model, &world), (body, steps), known, &mut self.nodes)
    }
}

impl Reducing for Coordinator {
    fn one(&mut self, reduction: Reduction) -> Result<Bits> {
        Ok(self.reduce(&[reduction])?[0])
    }

    fn cells(&mut self, query: &CellQuery) -> Result<CellResults> {
        self.reduce_cells(query)
    }
}

impl Reducing for Recoverable {
    fn one(&mut self, reduction: Reduction) -> Result<Bits> {
        self.retry(|coordinator| coordinator.one(reduction))
    }

    fn cells(&mut self, query: &CellQuery) -> Result<CellResults> {
        self.retry(|coordinator| coordinator.cells(query))
    }
}
