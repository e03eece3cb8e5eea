//! Runs steering for real, and carries out what it and the cells ask for.

use std::collections::HashMap;

use camelot_engine::effects::{CellFault, SortedEffects, Turn};
use camelot_engine::{CellQuery, CellResults};
use carpet_lang::action::{Action, Reduction};
use carpet_lang::interpret::Fault;
use carpet_lang::ir::{Model, Stmt, is_internal};
use carpet_lang::{Bits, World};

use super::{Pause, Replicated, SteeringResult, SteeringState};
use crate::error::{Error, Result};

/// Reduces the grid as it stands.
pub trait Reducing {
    fn one(&mut self, reduction: Reduction) -> Result<Bits>;
    fn cells(&mut self, query: &CellQuery) -> Result<CellResults>;
}

impl SteeringState {
    /// Runs `body` at the first of `steps`, and makes ready for the second. The grid answers
    /// whatever is not `known`.
    pub fn steer(
        &mut self,
        setting: (&Model, &World),
        (body, steps): (&[Stmt], [i32; 2]),
        mut known: HashMap<Reduction, Bits>,
        grid: &mut dyn Reducing,
    ) -> Result<()> {
        let mut cell_results = Vec::new();
        loop {
            let mut wanted = None;
            let answers = &mut |reduction| {
                wanted = Some(reduction);
                known.get(&reduction).copied()
            };
            let result = self.pass(setting, &self.variables, body, steps, (answers, &cell_results));
            match (wanted, &result.cell_query) {
                (_, Some(query)) => match grid.cells(query)?.results() {
                    Ok(results) => cell_results.push(results),
                    Err(CellFault { turn, fault }) => {
                        self.commit(setting.0, result, steps[0], &known)?;
                        let when = format!(
                            "in steering at step {}, {}",
                            steps[0],
                            cell_named(setting, turn)
                        );
                        return Err(describe(setting.0, &fault, when));
                    }
                },
                (Some(reduction), _) if result.is_unanswered => {
                    _ = known.insert(reduction, grid.one(reduction)?)
                }
                _ => return self.commit(setting.0, result, steps[0], &known),
            }
        }
    }

    /// Steers after a step that the nodes have already gone beyond, with the values in `planned`.
    /// If steering would go another way, it does nothing and says so.
    pub fn steer_as_planned(
        &mut self,
        setting @ (model, _): (&Model, &World),
        step: i32,
        known: &HashMap<Reduction, Bits>,
        planned: &[Bits],
        pause: &Pause,
    ) -> Result<bool> {
        let answers = &mut |reduction| known.get(&reduction).copied();
        let result =
            self.pass(setting, &self.variables, &model.steering, [step, step + 1], (answers, &[]));
        let values = &result.variables.values;
        let agrees = !result.is_unanswered
            && !result.breaks
            && !pause.is_due(values)
            && self.visible.are_same(values, planned);
        if agrees {
            self.commit(model, result, step, known)?;
        }
        Ok(agrees)
    }

    /// Carries out what replicas and cells have asked for, up to the steering of the last step.
    pub fn adopt(
        &mut self,
        setting @ (model, _): (&Model, &World),
        Replicated { last_step, values, actions, expected, .. }: Replicated,
        effects: &mut SortedEffects,
        fault: Option<&CellFault>,
    ) -> Result<()> {
        (self.variables.values, self.expected) = (values, expected);
        for (step, (action, values)) in actions {
            self.carry_out_effects(setting, effects, step, None)?;
            self.step = Some(step + 1);
            self.carry_out(model, step, action, &values)?;
        }
        self.step = Some(last_step);
        self.carry_out_effects(setting, effects, last_step, fault)?;
        self.step = Some(last_step + 1);
        Ok(())
    }

    /// Runs the steering that called `cpt_abort` on from there, as if that had not been called.
    pub fn go_on_after_abort(
        &mut self,
        setting @ (model, _): (&Model, &World),
        grid: &mut dyn Reducing,
    ) -> Result<()> {
        let step = self.step();
        // A checkpoint of format 1 does not say where steering had started from.
        let (body, first) = match (self.undo_abort(model), step) {
            (false, _) => (&[][..], step),
            (true, 0) => (&model.setup[..], 0),
            (true, _) => (&model.steering[..], step - 1),
        };
        self.reopen_streams()?;
        self.skips_abort = true;
        let outcome = self.steer(setting, (body, [first, step]), HashMap::new(), grid);
        self.skips_abort = false;
        outcome
    }

    fn commit(
        &mut self,
        model: &Model,
        result: SteeringResult,
        step: i32,
        known: &HashMap<Reduction, Bits>,
    ) -> Result<()> {
        self.guesses.extend(known);
        let is_abort = |(action, _): &(usize, _)| matches!(model.actions[*action].1, Action::Abort);
        if result.actions.last().is_some_and(is_abort) {
            self.note_abort(model);
        }
        self.variables.values = result.variables.values;
        for (action, values) in &result.actions {
            self.carry_out(model, step, *action, values)?;
        }
        match result.fault {
            Some(fault) => Err(describe(model, &fault, format!("in steering at step {step}"))),
            None => Ok(()),
        }
    }

    /// Carries out what cells asked for up to step `last`, or up to their first fault.
    pub fn carry_out_effects(
        &mut self,
        (model, world): (&Model, &World),
        effects: &mut SortedEffects,
        last: i32,
        fault: Option<&CellFault>,
    ) -> Result<()> {
        let is_due = |turn: Turn| turn.step <= last && fault.is_none_or(|fault| turn <= fault.turn);
        while let Some(each) = effects.next_if(is_due)? {
            self.carry_out(model, each.turn.step, each.action, &each.values)?;
        }
        let Some(CellFault { turn, fault }) = fault else { return Ok(()) };
        let name = &model.processes[turn.process].name;
        let own = model.processes.iter().filter(|process| !is_internal(&process.name));
        let when = match own.count() {
            _ if !self.has_started() => "in `init`, before step 0".into(),
            1 => format!("at step {}", turn.step),
            _ => format!("at step {} in `{name}`", turn.step),
        };
        Err(describe(model, fault, format!("{when}, {}", cell_named((model, world), *turn))))
    }
}

fn cell_named((model, world): (&Model, &World), Turn { cell, .. }: Turn) -> String {
    let [width, height, _] = world.size;
    let place = [cell % width, cell / width % height, cell / width / height];
    format!("cell ({})", place.map(|at| (at + 1).to_string())[..model.dimension].join(", "))
}

fn describe(model: &Model, fault: &Fault, when: String) -> Error {
    Error::Fault(format!("{}: {} {when}", model.sources.place(fault.span), fault.cause))
}
