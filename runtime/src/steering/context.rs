//! One run of steering, which notes what it is asked to do and does none of it.

use std::collections::BTreeSet;

use carpet_lang::Bits;
use carpet_lang::action::{Action, Reduction, Stream};
use carpet_lang::interpret::{Context, Fault, Interpreter};
use carpet_lang::ir::{Model, Stmt};

/// Gives the result of a reduction, if it can.
pub type Answers<'a> = &'a mut dyn FnMut(Reduction) -> Option<Bits>;

/// A place among the model's actions, with its numbers.
pub type Requested = (usize, Vec<Bits>);

pub struct SteeringContext<'a> {
    model: &'a Model,
    open: &'a mut BTreeSet<Stream>,
    actions: &'a mut Vec<Requested>,
    answers: Answers<'a>,
    /// Whether it stopped at a reduction that it got no answer to.
    pub is_unanswered: bool,
    /// Whether it asked to abort or to save, which need the grid as it is at that step.
    pub breaks: bool,
    pub skips_abort: bool,
    has_skipped: bool,
    is_over: bool,
}

impl<'a> SteeringContext<'a> {
    pub fn new(
        model: &'a Model,
        open: &'a mut BTreeSet<Stream>,
        actions: &'a mut Vec<Requested>,
        answers: Answers<'a>,
    ) -> Self {
        let [is_unanswered, breaks, skips_abort, has_skipped, is_over] = [false; 5];
        SteeringContext {
            model,
            open,
            actions,
            answers,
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
        interpreter.step = step;
        let fault = interpreter.steer(body, self).err();
        if fault.is_some() || self.is_over {
            return fault;
        }
        drive(interpreter.values_mut());
        interpreter.step = next;
        interpreter.steer(&self.model.preamble, self).err()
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

    fn is_open(&self, stream: Stream) -> bool {
        self.open.contains(&stream)
    }
}
