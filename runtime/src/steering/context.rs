//! One run of steering, which notes what it is asked to do and does none of it.

use std::collections::BTreeSet;

use camelot_engine::CellQuery;
use carpet_lang::Bits;
use carpet_lang::action::{Action, Reduction, Stream};
use carpet_lang::interpret::{Context, Fault, Interpreter};
use carpet_lang::ir::{Model, Stmt};

use super::Timetable;

/// Gives the result of a reduction, if it can.
pub type Answers<'a> = &'a mut dyn FnMut(Reduction) -> Option<Bits>;

/// A place among the model's actions, with its numbers.
pub type Requested = (usize, Vec<Bits>);

pub struct SteeringContext<'a> {
    model: &'a Model,
    timetable: &'a Timetable,
    /// The steps that have been taken.
    steps: i32,
    open: &'a mut BTreeSet<Stream>,
    actions: &'a mut Vec<Requested>,
    answers: Answers<'a>,
    /// The results of the cell reductions that it asks for, in their order, as far as they are known.
    pub cell_results: &'a [Vec<Bits>],
    /// The first that it has asked for beyond those.
    pub cell_query: Option<CellQuery>,
    /// Whether it stopped at a question that it got no answer to.
    pub is_unanswered: bool,
    /// Whether it asked to abort or to save, which need the grid as it is at that step.
    pub breaks: bool,
    pub skips_abort: bool,
    has_skipped: bool,
    is_over: bool,
}

impl<'a> SteeringContext<'a> {
    pub fn new(
        (model, timetable): (&'a Model, &'a Timetable),
        open: &'a mut BTreeSet<Stream>,
        actions: &'a mut Vec<Requested>,
        answers: Answers<'a>,
    ) -> Self {
        let [is_unanswered, breaks, skips_abort, has_skipped, is_over] = [false; 5];
        SteeringContext {
            model,
            timetable,
            steps: 0,
            open,
            actions,
            answers,
            cell_results: &[],
            cell_query: None,
            is_unanswered,
            breaks,
            skips_abort,
            has_skipped,
            is_over,
        }
    }

    /// Runs `body` at `step`, and then makes ready for step `next`: `drive` sets the parameters
    /// that follow tables, and the model's preamble runs.
    pub fn run(
        &mut self,
        interpreter: &mut Interpreter,
        (body, [step, next]): (&[Stmt], [i32; 2]),
        drive: impl FnOnce(&mut [Bits]),
    ) -> Option<Fault> {
        (interpreter.step, self.steps) = (step, next);
        let before = self.timetable.clock.time(step, interpreter.values_mut());
        let fault = interpreter.steer(body, self).err();
        if !self.skips_abort {
            let now = self.timetable.clock.time(next, interpreter.values_mut());
            self.record_time_and_gauges(
                next > step && self.timetable.are_gauges_due(before, now),
                now,
            );
        }
        if fault.is_some() || self.is_over {
            return fault;
        }
        drive(interpreter.values_mut());
        interpreter.step = next;
        interpreter.steer(&self.model.preamble, self).err()
    }

    /// These go before all other actions, since a `cpt_abort` must stay the last.
    fn record_time_and_gauges(&mut self, are_gauges_due: bool, now: f64) {
        let [time, gauges] = self.model.extension_actions();
        if let Some(action) = gauges
            && are_gauges_due
        {
            self.actions.insert(0, (action, Vec::new()));
        }
        let records = |(action, _): &Requested| {
            matches!(self.model.actions[*action].1, Action::Record(_) | Action::RecordGauges(_))
        };
        if let Some(action) = time
            && self.actions.iter().any(records)
        {
            self.actions.insert(0, (action, vec![now.to_bits()]));
        }
    }
}

/// Keeps the set of open streams true.
pub fn follow(open: &mut BTreeSet<Stream>, action: &Action) {
    match action {
        Action::Open { stream, .. } => drop(open.insert(*stream)),
        Action::Close(stream @ Stream::Variable(_)) => drop(open.remove(stream)),
        _ => {}
    }
}

impl Context for SteeringContext<'_> {
    fn act(&mut self, index: usize, values: Vec<Bits>) -> Option<()> {
        let action = &self.model.actions[index].1;
        // All before the first `cpt_abort` has been carried out already.
        if self.skips_abort && (!self.has_skipped || matches!(action, Action::Abort)) {
            self.has_skipped |= matches!(action, Action::Abort);
            return Some(());
        }
        self.actions.push((index, values));
        follow(self.open, action);
        self.breaks |= matches!(action, Action::Abort | Action::Save(_));
        self.is_over = matches!(action, Action::Abort);
        (!self.is_over).then_some(())
    }

    fn reduce(&mut self, reduction: Reduction) -> Option<Bits> {
        let answer = (self.answers)(reduction);
        (self.is_over, self.is_unanswered) = (answer.is_none(), answer.is_none());
        answer
    }

    fn reduce_cells(&mut self, reduction: usize, step: i32, values: &[Bits]) -> Option<Vec<Bits>> {
        let known = self.cell_results.split_off_first();
        if known.is_none() {
            self.cell_query = Some(CellQuery::new(self.model, reduction, step, values));
            (self.is_over, self.is_unanswered) = (true, true);
        }
        known.cloned()
    }

    fn next_time(&mut self, values: &[Bits]) -> Option<f64> {
        let answer = self.timetable.next(self.timetable.clock.time(self.steps, values));
        (self.is_over, self.is_unanswered) = (answer.is_none(), answer.is_none());
        answer
    }

    fn is_open(&self, stream: Stream) -> bool {
        self.open.contains(&stream)
    }
}
