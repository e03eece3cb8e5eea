//! The model's steering: the code that runs between the steps, and all that it keeps.
//!
//! Nodes take many steps at a time, so steering is first run *speculatively*, on guesses, to see
//! which reductions it will ask for and what cells will read. After the steps it is run for real.
//! If that goes another way before the last step, the nodes go back to the sweep's input, which
//! they have kept, and stop at that step. So steering costs a break only where it really acts.

mod commit;
mod dropped_updates;
mod model_files;
mod printf;
mod record;
mod speculate;
mod stored;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use carpet_lang::action::{Action, Reduction, Stream};
use carpet_lang::interpret::{Context, Fault, Interpreter};
use carpet_lang::ir::{Model, Stmt, Variable};
use carpet_lang::{Bits, World};

pub use self::dropped_updates::dropped_updates;
pub use self::model_files::FileJournal;
pub use self::record::Record;
use self::stored::BeforeAbort;
pub use self::stored::StoredSteering;
use self::text::TextOutput;
pub use self::text::unless_closed;
use crate::error::Result;
use crate::tables::Series;

/// Given the parameters and steering variables after a step, says whether to stop there.
pub type Pause<'a> = &'a dyn Fn(&[Bits]) -> bool;

/// All that a run holds apart from its cells.
pub struct SteeringState {
    /// The steps done, once `init` is.
    pub step: Option<i32>,
    variables: Variables,
    /// The slots that cells read.
    visible: Vec<Range<usize>>,
    pub series: Vec<Series>,
    /// The last result of each reduction.
    guesses: HashMap<Reduction, Bits>,
    /// How many steps to risk on a guess.
    pub patience: usize,
    pub text: TextOutput,
    pub records: Vec<Record>,
    pub colour_ranges: Vec<Option<[f64; 2]>>,
    pub requested_saves: Vec<PathBuf>,
    pub is_aborted: bool,
    before_abort: Option<BeforeAbort>,
    /// Whether steering is being run again, to go on from where it called `cpt_abort`.
    skips_abort: bool,
    pub is_muted: bool,
    /// From a checkpoint: the files with their lengths, and those that were open.
    to_cut_back: model_files::FileProgress,
    to_reopen: Vec<(Stream, PathBuf)>,
}

/// What steering can change for itself.
#[derive(Clone)]
struct Variables {
    /// Parameters and file-level variables, by slot.
    values: Arc<[Bits]>,
    open: BTreeSet<Stream>,
}

/// What one run of steering came to. Nothing of it has been carried out.
struct SteeringResult {
    variables: Variables,
    actions: Vec<(usize, Vec<Bits>)>,
    fault: Option<Fault>,
    /// Whether it stopped at a reduction that it got no answer to.
    is_unanswered: bool,
    /// Whether it asked to abort or to save, which need the grid as it is at that step.
    breaks: bool,
}

type Answers<'a> = &'a mut dyn FnMut(Reduction) -> Option<Bits>;

impl SteeringState {
    pub fn new(model: &Model, out: PathBuf) -> SteeringState {
        let visible = model.read_by_cells().into_iter().map(|variable| &model.variables[variable]);
        SteeringState {
            step: None,
            variables: Variables {
                values: model.initial_values().into(),
                open: [Stream::Stdout, Stream::Stderr].into(),
            },
            visible: visible.map(Variable::slots).collect(),
            series: Vec::new(),
            guesses: HashMap::new(),
            patience: usize::MAX,
            text: TextOutput::new(out),
            records: vec![Record::default(); model.series.len()],
            colour_ranges: vec![None; model.substates.len()],
            requested_saves: Vec::new(),
            is_aborted: false,
            before_abort: None,
            skips_abort: false,
            is_muted: false,
            to_cut_back: Default::default(),
            to_reopen: Vec::new(),
        }
    }

    /// As [`Self::new`], but what is printed goes where it did, and the run's files stay known.
    pub fn renew(&mut self, model: &Model) {
        let old = std::mem::replace(self, SteeringState::new(model, PathBuf::new()));
        (self.text, self.is_muted) = (old.text, old.is_muted);
        self.text.clear();
    }

    /// Another run begins, which writes into this folder.
    pub fn move_to(&mut self, out: PathBuf) {
        self.text.move_to(out);
    }

    pub fn has_started(&self) -> bool {
        self.step.is_some()
    }

    /// The steps done.
    pub fn step(&self) -> i32 {
        self.step.unwrap_or(0)
    }

    /// The parameters and steering variables, by slot.
    pub fn values(&self) -> &Arc<[Bits]> {
        &self.variables.values
    }

    pub fn set_values(&mut self, values: Arc<[Bits]>) {
        self.variables.values = values;
    }

    /// Whether anything has to run between steps.
    pub fn is_needed(&self, model: &Model) -> bool {
        !(model.steering.is_empty() && model.preamble.is_empty() && self.series.is_empty())
    }

    /// Whether cells would read the same from both sets of values.
    fn looks_the_same(&self, a: &[Bits], b: &[Bits]) -> bool {
        self.visible.iter().all(|slots| a[slots.clone()] == b[slots.clone()])
    }

    /// Runs `body` at `step`, and then makes ready for step `next`.
    fn pass(
        &self,
        (model, world): (&Model, &World),
        from: &Variables,
        body: &[Stmt],
        [step, next]: [i32; 2],
        answers: Answers,
    ) -> SteeringResult {
        let result = SteeringResult {
            variables: from.clone(),
            actions: vec![],
            fault: None,
            is_unanswered: false,
            breaks: false,
        };
        let skips_abort = self.skips_abort;
        let mut context = SteeringContext {
            model,
            result,
            answers,
            is_over: false,
            skips_abort,
            has_skipped: false,
        };
        let mut interpreter = Interpreter::new(model, world, &from.values, step);
        let mut fault = interpreter.steer(body, &mut context).err();
        if fault.is_none() && !context.is_over {
            self.series.iter().for_each(|series| series.drive(next, interpreter.values_mut()));
            interpreter.step = next;
            fault = interpreter.steer(&model.preamble, &mut context).err();
        }
        let values = &interpreter.values_mut()[..from.values.len()];
        if *values != *from.values {
            context.result.variables.values = values.into();
        }
        SteeringResult { fault, ..context.result }
    }

    fn carry_out(
        &mut self,
        model: &Model,
        step: i32,
        action: usize,
        values: &[Bits],
    ) -> Result<()> {
        let number = |index: usize| f64::from_bits(values[index]);
        let (span, action) = &model.actions[action];
        let failed = |cause| {
            crate::error::Error::Fault(format!(
                "{}: {cause}, at step {step}",
                model.sources.place(*span)
            ))
        };
        match action {
            Action::Record(series) => self.records[*series].push(step, number(0)),
            Action::ColourRange(substate) => {
                self.colour_ranges[*substate] = Some([number(0), number(1)])
            }
            Action::Abort => self.is_aborted = true,
            _ if self.is_muted => {}
            Action::Save(name) => {
                let path = self.text.files.path(&self.text.name(name)).map_err(failed)?;
                self.requested_saves.push(path)
            }
            Action::Print(sink, pieces) => {
                self.text.print(*sink, pieces, values).map_err(failed)?
            }
            Action::Open { stream, name, append } => {
                self.text.open(*stream, &self.text.name(name), *append).map_err(failed)?
            }
            Action::Close(stream) => self.text.close(*stream).map_err(failed)?,
        }
        self.variables.follow(action);
        Ok(())
    }
}

impl Variables {
    fn follow(&mut self, action: &Action) {
        match action {
            Action::Open { stream, .. } => drop(self.open.insert(*stream)),
            Action::Close(stream @ Stream::Variable(_)) => drop(self.open.remove(stream)),
            _ => {}
        }
    }
}

struct SteeringContext<'a> {
    model: &'a Model,
    result: SteeringResult,
    answers: Answers<'a>,
    is_over: bool,
    skips_abort: bool,
    has_skipped: bool,
}

impl Context for SteeringContext<'_> {
    fn act(&mut self, index: usize, values: Vec<Bits>) -> Option<()> {
        let action = &self.model.actions[index].1;
        // All before the first `cpt_abort` has been carried out already.
        if self.skips_abort && (!self.has_skipped || matches!(action, Action::Abort)) {
            self.has_skipped |= matches!(action, Action::Abort);
            return Some(());
        }
        self.result.actions.push((index, values));
        self.result.variables.follow(action);
        self.result.breaks |= matches!(action, Action::Abort | Action::Save(_));
        self.is_over = matches!(action, Action::Abort);
        (!self.is_over).then_some(())
    }

    fn reduce(&mut self, reduction: Reduction) -> Option<Bits> {
        let answer = (self.answers)(reduction);
        (self.is_over, self.result.is_unanswered) = (answer.is_none(), answer.is_none());
        answer
    }

    fn is_open(&self, stream: Stream) -> bool {
        self.result.variables.open.contains(&stream)
    }
}
