//! Follows what steering changes from step to step, and sees when sleeping cells must all wake.

use std::sync::Arc;

use camelot_codegen::{Evaluated, Program, StepInputs};
use carpet_lang::Bits;
use carpet_lang::ir::VariableId;

use crate::executor::Environment;

/// A variable counts as moving for this many steps after steering has changed it.
const STEPS_MOVING: i32 = 8;

#[derive(Default)]
pub struct Changes {
    step: i32,
    shared: Option<Arc<[Bits]>>,
    /// The steered variables that kernels ask about, each with the step of its last change.
    steered: Vec<(VariableId, Option<i32>)>,
    moving: Vec<VariableId>,
    was_moving: Vec<VariableId>,
    /// Whether uniform values that do not read the step may differ from those of the last one.
    pub is_fresh: bool,
    /// What [`camelot_codegen::abi::Call::tables`] points to.
    pub tables: Arc<[u8]>,
    /// For each process, the values that sleeping cells rely on. Empty if they are not known.
    watched: Vec<(Evaluated, Vec<Bits>)>,
    scratch: Vec<Bits>,
}

impl Changes {
    /// Moves on to a step in which cells read these parameters and steering variables.
    pub fn begin_step(
        &mut self,
        Environment { model, .. }: &Environment,
        program: &Program,
        step: i32,
        shared: &Arc<[Bits]>,
    ) {
        let has_changed = match &self.shared {
            Some(last) if Arc::ptr_eq(last, shared) => false,
            Some(last) => {
                for (variable, last_change) in &mut self.steered {
                    let slots = model.variables[*variable].slots();
                    if last[slots.clone()] != shared[slots] {
                        *last_change = Some(step);
                    }
                }
                true
            }
            None => {
                let steered = program.kernels.iter().flat_map(|kernel| kernel.watch.steered());
                self.steered = steered.map(|variable| (variable, None)).collect();
                self.steered.sort_unstable();
                self.steered.dedup();
                true
            }
        };
        if self.shared.is_none() || has_changed && program.has_variable_tables(model) {
            self.tables = program.tables(model, shared).into();
        }
        if has_changed {
            self.shared = Some(shared.clone());
        }
        std::mem::swap(&mut self.moving, &mut self.was_moving);
        self.moving.clear();
        // Nothing moves between the repetitions of a process.
        let is_recent = |change: i32| step != self.step && step - change < STEPS_MOVING;
        let moving = self.steered.iter().filter(|(_, change)| change.is_some_and(is_recent));
        self.moving.extend(moving.map(|(variable, _)| variable));
        (self.step, self.is_fresh) = (step, has_changed || self.moving != self.was_moving);
    }

    pub fn inputs<'a>(
        &'a self,
        Environment { model, world, .. }: &'a Environment,
    ) -> StepInputs<'a> {
        let shared = self.shared.as_deref().unwrap_or_default();
        StepInputs { model, world, shared, step: self.step, moving: &self.moving }
    }

    /// Whether this step must wake every cell. It is asked at every step while cells sleep.
    pub fn wakes_all(&mut self, environment: &Environment, program: &Program) -> bool {
        let (mut watched, mut now) =
            (std::mem::take(&mut self.watched), std::mem::take(&mut self.scratch));
        let is_first = watched.is_empty();
        let mut wakes_all = is_first;
        watched.resize(program.kernels.len(), Default::default());
        for (kernel, (known, before)) in program.kernels.iter().zip(&mut watched) {
            if is_first || self.is_fresh || kernel.watch.reads_step() {
                kernel.watch.evaluate(&self.inputs(environment), known, &mut now);
                wakes_all |= kernel.watch.wakes_all(before, &now, &self.was_moving);
                std::mem::swap(before, &mut now);
            }
        }
        (self.watched, self.scratch) = (watched, now);
        wakes_all
    }

    /// [`Self::wakes_all`] has not been asked for some steps.
    pub fn forget_watched(&mut self) {
        self.watched.clear();
    }
}
