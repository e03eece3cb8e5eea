//! Takes the steps, and runs steering for real after each.

use std::collections::HashMap;
use std::time::Instant;

use carpet_lang::Bits;
use carpet_lang::action::{Action, Reduction};
use carpet_lang::interpret::{Fault, Interpreter, Nowhere};
use carpet_lang::ir::{ExprKind, Label, Stmt};

use super::Passage;
use crate::command::Advance;
use crate::effects::SortedEffects;
use crate::error::{Error, Result};
use crate::simulation::Simulation;
use crate::sweep::Turn;

/// Given the parameters and steering variables after a step, says whether to stop there.
pub type Pause<'a> = &'a dyn Fn(&[Bits]) -> bool;

/// A sleeping grid may wake at any step, so its speed alone must not size a batch. With every cell
/// awake, one is thought to take no more than so many moments.
const MOST_MOMENTS: f64 = 4.0;
/// What cells print is held until their batch ends. A batch aims at this many lines.
const USUAL_LINES: usize = 50_000;

impl Simulation {
    /// Runs `init` and `setup`.
    pub fn start(&mut self) -> Result<()> {
        let model = self.model.clone();
        model.init.iter().for_each(|init| _ = self.note_dropped_updates(&init.body));
        self.steer_now(&[], [0, 0], &HashMap::new())?;
        let (reply, effects) = self.run_init(self.helm.course.values.clone())?;
        self.carry_out_effects(&mut effects.sorted()?, 0, reply.fault.as_ref())?;
        self.helm.step = Some(0);
        self.steer_now(&model.setup, [0, 0], &HashMap::new())?;
        self.helm.text.flush()
    }

    /// Works out again what cells ask about regions, after they have been edited.
    pub fn refresh_regions(&mut self) -> Result<()> {
        match self.model.preamble.is_empty() {
            true => Ok(()),
            false => self.steer_now(&[], [self.step(); 2], &HashMap::new()),
        }
    }

    /// Makes a run that the model has ended fit to go on, as if `cpt_abort` had not been called.
    pub fn go_on_after_abort(&mut self) -> Result<()> {
        let (model, step) = (self.model.clone(), self.step());
        // A checkpoint of format 1 does not say where steering had started from.
        let (body, first) = match (self.helm.undo_abort(&model), step) {
            (false, _) => (&[][..], step),
            (true, 0) => (&model.setup[..], 0),
            (true, _) => (&model.steering[..], step - 1),
        };
        self.reopen_streams()?;
        self.helm.skips_abort = true;
        let outcome = self.steer_now(body, [first, step], &HashMap::new());
        self.helm.skips_abort = false;
        outcome
    }

    /// Steps until `end` steps are done or the model aborts.
    pub fn run_to(&mut self, end: i32) -> Result<()> {
        while self.step() < end && !self.is_aborted() {
            self.advance(end, &|_| false)?;
        }
        Ok(())
    }

    /// Takes a moment's worth of steps: at least one, and none past `end` steps in all.
    pub fn advance(&mut self, end: i32, pause: Pause) -> Result<()> {
        self.trim_journal()?;
        let (fused, step_seconds) = self.healing(Simulation::prepare)?;
        let (start, first, moment) = (Instant::now(), self.step(), self.moment());
        let left = (end - first).max(1) as usize;
        // The last batches are of equal length, so that none is a short sweep.
        let sweep = left.div_ceil(left.div_ceil(fused));
        let sweeps =
            self.helm.batch.min((MOST_MOMENTS * moment / step_seconds) as usize / sweep).max(1);
        self.helm.batch = sweeps;
        let mut most = sweep * sweeps;
        if let Some(printable) = self.helm.printable_steps {
            let if_all_print = sweep.max(4 * USUAL_LINES / self.cell_count());
            most = most.min(if_all_print).min(printable);
        }
        let outcome = self.take_steps(self.rehearse(most.min(left), fused, pause), pause);
        let flushed = self.helm.text.flush();
        let seconds = start.elapsed().as_secs_f64();
        self.timing.count_steps(start, (self.step() - first) as usize);
        if seconds > 2.0 * moment {
            self.helm.batch = self.helm.batch.div_ceil(2);
        } else if seconds < moment && (self.step() - first) as usize == most {
            self.helm.batch *= 2;
        }
        outcome.and(flushed)
    }

    /// Whether anything has to run between steps.
    pub(super) fn is_steered(&self) -> bool {
        !(self.model.steering.is_empty()
            && self.model.preamble.is_empty()
            && self.helm.series.is_empty())
    }

    fn take_steps(&mut self, plan: Advance, pause: Pause) -> Result<()> {
        let model = self.model.clone();
        let (reply, effects) = self.run_nodes(&plan)?;
        if let Some(printable) = &mut self.helm.printable_steps {
            *printable =
                (plan.steps.len() * USUAL_LINES / effects.len().max(USUAL_LINES / 2)).max(1);
        }
        let (mut effects, fault) = (effects.sorted()?, reply.fault.as_ref());
        let mut requests = plan.reductions.iter().enumerate().peekable();
        if !self.is_steered() {
            self.helm.step = Some(fault.map_or(plan.steps.end, |fault| fault.0.step));
            return self.carry_out_effects(&mut effects, plan.steps.end, fault);
        }
        for step in plan.steps.clone() {
            self.carry_out_effects(&mut effects, step, fault.filter(|fault| fault.0.step == step))?;
            let mut known = HashMap::new();
            while let Some((index, &(_, reduction))) =
                requests.next_if(|(_, request)| request.0 == step)
            {
                known.insert(reduction, reply.reduced[index].result());
            }
            self.helm.step = Some(step + 1);
            if step + 1 < plan.steps.end {
                let answers = &mut |reduction| known.get(&reduction).copied();
                let passage = self.helm.pass(
                    (&model, &self.world),
                    &self.helm.course,
                    &model.steering,
                    [step, step + 1],
                    answers,
                );
                let planned =
                    &plan.shared[plan.shared.partition_point(|change| change.0 <= step + 1) - 1].1;
                let values = &passage.course.values;
                if !passage.is_unanswered
                    && !passage.breaks
                    && !pause(values)
                    && self.helm.looks_the_same(values, planned)
                {
                    self.commit(passage, step, &known)?;
                    continue;
                }
                self.rewind()?;
                let (steps, shared) = (plan.steps.start..step + 1, plan.shared);
                self.run_nodes(&Advance { steps, shared, ..Advance::default() })?;
                self.helm.patience = (step + 1 - plan.steps.start) as usize;
            } else {
                self.helm.patience = self.helm.patience.saturating_mul(2);
            }
            return self.steer_now(&model.steering, [step, step + 1], &known);
        }
        Ok(())
    }

    /// Steers on the grid as it stands, which can answer whatever is not `known`.
    fn steer_now(
        &mut self,
        body: &[Stmt],
        steps: [i32; 2],
        known: &HashMap<Reduction, Bits>,
    ) -> Result<()> {
        let mut known = known.clone();
        loop {
            let mut wanted = None;
            let passage = self.helm.pass(
                (&self.model, &self.world),
                &self.helm.course,
                body,
                steps,
                &mut |reduction| {
                    wanted = Some(reduction);
                    known.get(&reduction).copied()
                },
            );
            match wanted.filter(|_| passage.is_unanswered) {
                Some(reduction) => known.insert(reduction, self.reduce(&[reduction])?[0]),
                None => return self.commit(passage, steps[0], &known),
            };
        }
    }

    fn commit(
        &mut self,
        passage: Passage,
        step: i32,
        known: &HashMap<Reduction, Bits>,
    ) -> Result<()> {
        self.helm.guesses.extend(known);
        let is_abort =
            |(action, _): &(usize, _)| matches!(self.model.actions[*action].1, Action::Abort);
        if passage.actions.last().is_some_and(is_abort) {
            self.helm.note_abort(&self.model);
        }
        self.helm.course.values = passage.course.values;
        passage.actions.iter().try_for_each(|(action, values)| {
            self.helm.carry_out(&self.model, step, *action, values)
        })?;
        passage.fault.map_or(Ok(()), |fault| {
            Err(self.describe(&fault, format!("in steering at step {step}")))
        })
    }

    /// Carries out what cells asked for up to step `last`, or up to their first fault.
    fn carry_out_effects(
        &mut self,
        effects: &mut SortedEffects,
        last: i32,
        fault: Option<&(Turn, Fault)>,
    ) -> Result<()> {
        let is_due = |turn: Turn| turn.step <= last && fault.is_none_or(|fault| turn <= fault.0);
        while let Some(each) = effects.next_if(is_due)? {
            self.helm.carry_out(&self.model, each.turn.step, each.action, &each.values)?;
        }
        let Some((turn, fault)) = fault else { return Ok(()) };
        let [width, height, _] = self.world.size;
        let place = [turn.cell % width, turn.cell / width % height, turn.cell / width / height]
            .map(|at| (at + 1).to_string());
        let when = match &self.model.processes[..] {
            _ if !self.helm.has_started() => "in `init`, before step 0".into(),
            [_] => format!("at step {}", turn.step),
            all => format!("at step {} in `{}`", turn.step, all[turn.process].name),
        };
        Err(self.describe(
            fault,
            format!("{when}, cell ({})", place[..self.model.dimension].join(", ")),
        ))
    }

    fn describe(&self, fault: &Fault, when: String) -> Error {
        Error::Fault(format!("{}: {} {when}", self.model.sources.place(fault.span), fault.cause))
    }

    /// Passes over the branches that `Loaded` rules out. Gives the block that it surely leaves.
    fn note_dropped_updates(&mut self, body: &[Stmt]) -> Option<Label> {
        for statement in body {
            match statement {
                Stmt::Update(update)
                    if update.yields_to_file && self.world.loaded[update.substate] =>
                {
                    let (place, name) = (
                        self.model.sources.place(update.span),
                        &self.model.substates[update.substate].name,
                    );
                    self.note(format!(
                        "{place}: `{name}` comes from its file, so this update in `init` is dropped"
                    ), false);
                }
                Stmt::If(condition, then, otherwise) => {
                    let mut is_known = true;
                    condition.walk(&mut |part| {
                        is_known &= matches!(
                            part.kind,
                            ExprKind::Constant(_) | ExprKind::Loaded(_) | ExprKind::Apply(..)
                        )
                    });
                    let taken = is_known.then(|| {
                        Interpreter::new(&self.model, &self.world, &[], 0)
                            .value(condition, &Nowhere)
                    });
                    let sides = [(then, 0), (otherwise, 1)]
                        .into_iter()
                        .filter(|side| taken != Some(side.1));
                    let left = sides.filter_map(|(side, _)| self.note_dropped_updates(side)).last();
                    if is_known && left.is_some() {
                        return left;
                    }
                }
                Stmt::Leave(label) => return Some(*label),
                Stmt::Block { label, body, .. } => {
                    if let Some(left) = self.note_dropped_updates(body).filter(|it| it != label) {
                        return Some(left);
                    }
                }
                Stmt::Loop(_, body) => _ = self.note_dropped_updates(body),
                _ => {}
            }
        }
        None
    }
}
