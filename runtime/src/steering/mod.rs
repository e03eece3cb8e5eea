//! The model's steering: the code that runs between the steps, and all that it keeps.
//!
//! Nodes take many steps at a time, in one of two ways.
//!
//! Where they fuse steps, steering is first run *speculatively*, on guesses, to see which
//! reductions it will ask for and what cells will read. After the steps it is run for real. If that
//! goes another way before the last step, the nodes go back to the sweep's input, which they have
//! kept, and stop at that step. So steering costs a break only where it really acts.
//!
//! Where they take one step at a time, every node runs a *replica* of steering, and they combine
//! their reductions among themselves. What steering asks for is carried out here afterwards.

mod commit;
mod context;
mod dropped_updates;
mod model_files;
mod printf;
mod record;
mod replica;
mod speculate;
mod stored;
mod text;
mod timetable;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use camelot_engine::{CellQuery, Readings};
use carpet_lang::action::{Action, Reduction, Stream};
use carpet_lang::interpret::{Fault, Interpreter};
use carpet_lang::ir::{Model, Stmt};
use carpet_lang::{Bits, World};
use serde::{Deserialize, Serialize};

pub use self::commit::Reducing;
use self::context::{Answers, Requested, SteeringContext, follow};
pub use self::dropped_updates::dropped_updates;
pub use self::model_files::FileJournal;
pub use self::record::Record;
pub use self::replica::{Replica, ReplicaPlan, Replicated};
use self::stored::BeforeAbort;
pub use self::stored::StoredSteering;
use self::text::TextOutput;
pub use self::text::unless_closed;
pub use self::timetable::Timetable;
use crate::error::Result;
use crate::tables::{Clock, Series};

/// Ends a batch of steps once a parameter that counts the time has got so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pause(pub Option<(Clock, f64)>);

impl Pause {
    fn is_due(&self, values: &[Bits]) -> bool {
        self.0.as_ref().is_some_and(|(clock, time)| clock.time(0, values) >= *time)
    }
}

/// All that a run holds apart from its cells.
pub struct SteeringState {
    /// The steps done, once `init` is.
    pub step: Option<i32>,
    variables: Variables,
    visible: Visible,
    pub series: Vec<Series>,
    pub timetable: Timetable,
    /// What the gauges have read in the last batch, after its first step.
    pub readings: (i32, Readings),
    /// The last result of each reduction.
    guesses: HashMap<Reduction, Bits>,
    /// The reductions that steering has been asking for at every step.
    expected: Vec<Reduction>,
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

/// The slots that cells read.
pub struct Visible(Vec<Range<usize>>);

impl Visible {
    pub fn of(model: &Model) -> Visible {
        Visible(model.read_by_cells().into_iter().map(|it| model.variables[it].slots()).collect())
    }

    fn are_same(&self, a: &[Bits], b: &[Bits]) -> bool {
        self.0.iter().flat_map(Range::clone).all(|slot| a[slot] == b[slot])
    }
}

/// What steering can change for itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Variables {
    /// Parameters and file-level variables, by slot.
    values: Arc<[Bits]>,
    open: BTreeSet<Stream>,
}

/// What one run of steering came to. Nothing of it has been carried out.
struct SteeringResult {
    variables: Variables,
    actions: Vec<Requested>,
    fault: Option<Fault>,
    /// Whether it stopped at a reduction that it got no answer to.
    is_unanswered: bool,
    /// The cell reduction at which it stopped, if it did.
    cell_query: Option<CellQuery>,
    /// Whether it asked to abort or to save, which need the grid as it is at that step.
    breaks: bool,
}

impl SteeringState {
    pub fn new(model: &Model, out: PathBuf) -> SteeringState {
        SteeringState {
            step: None,
            variables: Variables {
                values: model.initial_values().into(),
                open: [Stream::Stdout, Stream::Stderr].into(),
            },
            visible: Visible::of(model),
            series: Vec::new(),
            timetable: Timetable::default(),
            readings: Default::default(),
            guesses: HashMap::new(),
            expected: Vec::new(),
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
        !(model.steering.is_empty()
            && model.preamble.is_empty()
            && self.series.is_empty()
            && model.extension.gauges.is_empty())
    }

    /// Whether cells would read the same from the present values and from these.
    pub fn looks_like(&self, values: &[Bits]) -> bool {
        self.visible.are_same(self.values(), values)
    }

    /// Runs `body` at `step`, and then makes ready for step `next`.
    fn pass(
        &self,
        (model, world): (&Model, &World),
        from: &Variables,
        body: &[Stmt],
        [step, next]: [i32; 2],
        (answers, cell_results): (Answers, &[Vec<Bits>]),
    ) -> SteeringResult {
        let (mut open, mut actions) = (from.open.clone(), Vec::new());
        let mut context =
            SteeringContext::new((model, &self.timetable), &mut open, &mut actions, answers);
        (context.skips_abort, context.cell_results) = (self.skips_abort, cell_results);
        let mut interpreter = Interpreter::new(model, world, &from.values, step);
        let drive = |values: &mut [Bits]| self.series.iter().for_each(|it| it.drive(next, values));
        let fault = context.run(&mut interpreter, (body, [step, next]), drive);
        let SteeringContext { is_unanswered, cell_query, breaks, .. } = context;
        let values = &interpreter.values_mut()[..from.values.len()];
        let values = if *values == *from.values { from.values.clone() } else { values.into() };
        SteeringResult {
            variables: Variables { values, open },
            actions,
            fault,
            is_unanswered,
            cell_query,
            breaks,
        }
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
            Action::RecordGauges(first_series) => {
                let (first_step, readings) = &self.readings;
                for (gauge, record) in self.records[*first_series..].iter_mut().enumerate() {
                    record.push(step, readings.of(gauge)[(step - first_step) as usize]);
                }
            }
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
        follow(&mut self.variables.open, action);
        Ok(())
    }
}
