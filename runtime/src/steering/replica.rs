//! A node's own copy of steering, so that steps follow each other with no word from the coordinator.
//!
//! Steering is deterministic, so all replicas agree. They leave the steering of a batch's last step
//! to the coordinator, and so end the batch at any step at which they cannot steer by themselves.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use carpet_lang::action::{Reduction, Stream};
use carpet_lang::interpret::Interpreter;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};
use serde::{Deserialize, Serialize};

use super::context::{Answers, Requested, SteeringContext};
use super::{Pause, SteeringState, Timetable, Variables, Visible};
use crate::tables::SeriesWindow;

/// A batch ends once steering has asked for so many actions.
const MOST_ACTIONS: usize = 50_000;

/// What replicas start from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicaPlan {
    /// The most steps to take.
    pub steps: Range<i32>,
    variables: Variables,
    series: Vec<SeriesWindow>,
    timetable: Box<Timetable>,
    pause: Pause,
    expected: Vec<Reduction>,
}

/// What a replica has done, up to the steering of its last step.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replicated {
    pub last_step: i32,
    pub(super) values: Arc<[Bits]>,
    /// Each after its step.
    pub(super) actions: Vec<(i32, Requested)>,
    /// The reductions after the last step, as far as they have been made.
    pub known: Vec<(Reduction, Bits)>,
    pub(super) expected: Vec<Reduction>,
}

pub struct Replica<'a> {
    model: &'a Model,
    plan: &'a ReplicaPlan,
    interpreter: Interpreter<'a>,
    open: BTreeSet<Stream>,
    /// The values after the last steering that ran to its end, and the slots that can change.
    values: Vec<Bits>,
    changing: Vec<Range<usize>>,
    visible: &'a Visible,
    /// The values as cells see them. It is another `Arc` only if they would see a difference.
    pub shared: Arc<[Bits]>,
    /// The reductions that are worth making along with the next step.
    pub expected: Vec<Reduction>,
    /// Those that the last steering asked for, and the one before it.
    asked: [Vec<Reduction>; 2],
    requested: Vec<Requested>,
    actions: Vec<(i32, Requested)>,
}

impl SteeringState {
    /// For up to `most` steps.
    pub fn replica_plan(&self, most: usize, pause: &Pause) -> ReplicaPlan {
        let step = self.step();
        ReplicaPlan {
            steps: step..step + most as i32,
            variables: self.variables.clone(),
            series: self.series.iter().map(|it| it.window(step, self.values())).collect(),
            timetable: self.timetable.window(self.timetable.clock.time(step, self.values())).into(),
            pause: pause.clone(),
            expected: self.expected.clone(),
        }
    }
}

impl ReplicaPlan {
    pub fn bytes(&self) -> usize {
        let series: usize = self.series.iter().map(SeriesWindow::bytes).sum();
        8 * self.variables.values.len() + series + self.timetable.bytes()
    }
}

impl<'a> Replica<'a> {
    pub fn new(
        model: &'a Model,
        world: &'a World,
        visible: &'a Visible,
        plan: &'a ReplicaPlan,
    ) -> Replica<'a> {
        let Variables { values, open } = plan.variables.clone();
        let steered = model.variables.iter().filter(|it| it.is_steered).map(|it| it.slots());
        let driven = plan.series.iter().map(|series| series.slot..series.slot + 1);
        Replica {
            model,
            plan,
            interpreter: Interpreter::new(model, world, &values, plan.steps.start),
            open,
            values: values.to_vec(),
            changing: steered.chain(driven).collect(),
            visible,
            shared: values,
            expected: plan.expected.clone(),
            asked: [plan.expected.clone(), Vec::new()],
            requested: Vec::new(),
            actions: Vec::new(),
        }
    }

    /// Steers after a step, and says whether the next can follow. If not, it has done nothing, and
    /// cannot go on.
    pub fn steer(&mut self, step: i32, answers: Answers) -> bool {
        let Replica { model, plan, interpreter, open, asked, requested, .. } = self;
        asked.swap(0, 1);
        let [asked, asked_before] = asked;
        asked.clear();
        let answers = &mut |reduction| {
            if !asked.contains(&reduction) {
                asked.push(reduction);
            }
            answers(reduction)
        };
        let (mut context, mut is_driven) =
            (SteeringContext::new((model, &plan.timetable), open, requested, answers), true);
        let fault = context.run(interpreter, (&model.steering, [step, step + 1]), |values| {
            is_driven = plan.series.iter().all(|series| series.drive(step + 1, values));
        });
        let values = interpreter.values_mut();
        if fault.is_some()
            || context.breaks
            || context.is_unanswered
            || !is_driven
            || plan.pause.is_due(values)
            || self.actions.len() > MOST_ACTIONS
        {
            return false;
        }
        self.expected.clear();
        self.expected.extend(asked.iter().filter(|it| asked_before.contains(it)));
        self.actions.extend(requested.drain(..).map(|action| (step, action)));
        for slot in self.changing.iter().flat_map(Range::clone) {
            self.values[slot] = values[slot];
        }
        if !self.visible.are_same(&self.shared, &self.values) {
            self.shared = self.values.as_slice().into();
        }
        true
    }

    pub fn report(&mut self, last_step: i32, known: Vec<(Reduction, Bits)>) -> Replicated {
        Replicated {
            last_step,
            values: self.values.as_slice().into(),
            actions: std::mem::take(&mut self.actions),
            known,
            expected: self.expected.clone(),
        }
    }
}
