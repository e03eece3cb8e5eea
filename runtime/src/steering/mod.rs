//! Stepping, with the model's steering between the steps.
//!
//! Nodes take many steps at a time, so steering is first *rehearsed*: run ahead on guesses, to see
//! which reductions it will ask for and what cells will read. After the steps it is run for real.
//! If that goes another way before the last step, the nodes go back to the sweep's input, which
//! they have kept, and stop at that step. So steering costs a break only where it really acts.

mod advance;
mod logbook;
mod model_files;
mod record;
mod rehearse;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carpet_lang::action::{Action, Reduction, Stream};
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::interpret::{Context, Fault, Interpreter};
use carpet_lang::ir::{self, Model, Question, Stmt, Variable};
use carpet_lang::{Bits, World};

pub use self::advance::Pause;
use self::logbook::BeforeAbort;
pub use self::logbook::Logbook;
pub use self::model_files::FileJournal;
pub use self::record::Record;
use self::text::TextOutput;
pub use self::text::unless_closed;
use crate::error::{Result, refuse};
use crate::files::Series;
use crate::simulation::Simulation;

/// All that a run holds apart from its cells.
pub struct Helm {
    /// The steps done, once `init` is.
    step: Option<i32>,
    course: Course,
    /// The slots that cells read.
    visible: Vec<Range<usize>>,
    reduces: bool,
    series: Vec<Series>,
    /// The last result of each reduction.
    guesses: HashMap<Reduction, Bits>,
    /// How many steps to risk on a guess, and how many take a moment.
    patience: usize,
    batch: usize,
    /// If cells can print: the steps to take at once, going by how much they printed last time.
    printable_steps: Option<usize>,
    text: TextOutput,
    records: Vec<Record>,
    colour_ranges: Vec<Option<[f64; 2]>>,
    requested_saves: Vec<PathBuf>,
    is_aborted: bool,
    before_abort: Option<BeforeAbort>,
    /// Whether steering is being run again, to go on from where it called `cpt_abort`.
    skips_abort: bool,
    is_muted: bool,
    /// From a checkpoint: the files with their lengths, and those that were open.
    to_cut_back: model_files::FileProgress,
    to_reopen: Vec<(Stream, PathBuf)>,
}

/// What steering can change for itself.
#[derive(Clone)]
struct Course {
    /// Parameters and file-level variables, by slot.
    values: Arc<[Bits]>,
    open: BTreeSet<Stream>,
}

/// What one run of steering came to. Nothing of it has been carried out.
struct Passage {
    course: Course,
    actions: Vec<(usize, Vec<Bits>)>,
    fault: Option<Fault>,
    /// Whether it stopped at a reduction that it got no answer to.
    is_unanswered: bool,
    /// Whether it asked to abort or to save, which need the grid as it is at that step.
    breaks: bool,
}

type Answers<'a> = &'a mut dyn FnMut(Reduction) -> Option<Bits>;

impl Helm {
    pub fn new(model: &Model, out: PathBuf) -> Helm {
        let visible = model.read_by_cells().into_iter().map(|variable| &model.variables[variable]);
        let mut reduces = false;
        for body in [&model.steering, &model.preamble] {
            ir::walk(body, &mut |statement| {
                reduces |= matches!(statement, Stmt::Ask(_, Question::Reduce { .. }))
            });
        }
        Helm {
            step: None,
            course: Course {
                values: model.initial_values().into(),
                open: [Stream::Stdout, Stream::Stderr].into(),
            },
            visible: visible.map(Variable::slots).collect(),
            reduces,
            series: Vec::new(),
            guesses: HashMap::new(),
            patience: usize::MAX,
            batch: 1,
            printable_steps: model.cells_print().then_some(1),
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
        let old = std::mem::replace(self, Helm::new(model, PathBuf::new()));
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

    /// Whether sweeps may be asked for reductions.
    pub fn reduces(&self) -> bool {
        self.reduces
    }

    fn looks_the_same(&self, a: &[Bits], b: &[Bits]) -> bool {
        self.visible.iter().all(|slots| a[slots.clone()] == b[slots.clone()])
    }

    /// Runs `body` at `step`, and then makes ready for step `next`.
    fn pass(
        &self,
        (model, world): (&Model, &World),
        from: &Course,
        body: &[Stmt],
        [step, next]: [i32; 2],
        answers: Answers,
    ) -> Passage {
        let passage = Passage {
            course: from.clone(),
            actions: vec![],
            fault: None,
            is_unanswered: false,
            breaks: false,
        };
        let skips_abort = self.skips_abort;
        let mut pilot =
            Pilot { model, passage, answers, is_over: false, skips_abort, has_skipped: false };
        let mut interpreter = Interpreter::new(model, world, &from.values, step);
        let mut fault = interpreter.steer(body, &mut pilot).err();
        if fault.is_none() && !pilot.is_over {
            self.series.iter().for_each(|series| series.drive(next, interpreter.values_mut()));
            interpreter.step = next;
            fault = interpreter.steer(&model.preamble, &mut pilot).err();
        }
        let values = &interpreter.values_mut()[..from.values.len()];
        if *values != *from.values {
            pilot.passage.course.values = values.into();
        }
        Passage { fault, ..pilot.passage }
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
            crate::Error::Fault(format!("{}: {cause}, at step {step}", model.sources.place(*span)))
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
        self.course.follow(action);
        Ok(())
    }
}

impl Course {
    fn follow(&mut self, action: &Action) {
        match action {
            Action::Open { stream, .. } => drop(self.open.insert(*stream)),
            Action::Close(stream @ Stream::Variable(_)) => drop(self.open.remove(stream)),
            _ => {}
        }
    }
}

struct Pilot<'a> {
    model: &'a Model,
    passage: Passage,
    answers: Answers<'a>,
    is_over: bool,
    skips_abort: bool,
    has_skipped: bool,
}

impl Context for Pilot<'_> {
    fn act(&mut self, index: usize, values: Vec<Bits>) -> Option<()> {
        let action = &self.model.actions[index].1;
        // All before the first `cpt_abort` has been carried out already.
        if self.skips_abort && (!self.has_skipped || matches!(action, Action::Abort)) {
            self.has_skipped |= matches!(action, Action::Abort);
            return Some(());
        }
        self.passage.actions.push((index, values));
        self.passage.course.follow(action);
        self.passage.breaks |= matches!(action, Action::Abort | Action::Save(_));
        self.is_over = matches!(action, Action::Abort);
        (!self.is_over).then_some(())
    }

    fn reduce(&mut self, reduction: Reduction) -> Option<Bits> {
        let answer = (self.answers)(reduction);
        (self.is_over, self.passage.is_unanswered) = (answer.is_none(), answer.is_none());
        answer
    }

    fn is_open(&self, stream: Stream) -> bool {
        self.passage.course.open.contains(&stream)
    }
}

impl Simulation {
    /// The steps done.
    pub fn step(&self) -> i32 {
        self.helm.step.unwrap_or(0)
    }

    /// Whether `init` and `setup` have run.
    pub fn has_started(&self) -> bool {
        self.helm.has_started()
    }

    /// Whether the model has ended the run with `cpt_abort`.
    pub fn is_aborted(&self) -> bool {
        self.helm.is_aborted
    }

    /// The points of each of the model's series.
    pub fn records(&self) -> &[Record] {
        &self.helm.records
    }

    /// What `steer_colrange` last said of a substate.
    pub fn colour_range(&self, substate: usize) -> Option<[f64; 2]> {
        self.helm.colour_ranges[substate]
    }

    /// The files that `cpt_save` has asked for since this was last called.
    pub fn take_requested_saves(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.helm.requested_saves)
    }

    /// From now on the model prints nothing and touches no file.
    pub fn mute(&mut self) {
        self.helm.is_muted = true;
    }

    /// Takes the place of standard output.
    pub fn print_to(&mut self, sink: Box<dyn std::io::Write + Send>) {
        self.helm.text.print_to(sink);
    }

    /// Appends what the model prints to this file in the output folder, which is then cut back
    /// like the model's own.
    pub fn print_to_file(&mut self, name: &Path) -> Result<()> {
        self.helm.text.print_to_file(name).map_err(crate::Error::Refused)
    }

    /// From now on, notes there each file that the model is about to append to for the first time.
    /// Those that the same run has noted before are cut back when the model opens them again.
    pub fn keep_file_journal(&mut self, journal: FileJournal) {
        self.helm.text.files.keep_journal(journal);
    }

    /// Puts what the model has written on the disk.
    pub fn sync_files(&mut self) -> Result<()> {
        self.helm.text.sync()
    }

    /// Files of the run's own, which the model's `fopen` must leave alone.
    pub fn protect(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.helm.text.files.protect(files);
    }

    /// The parameters and steering variables, by slot.
    pub fn values(&self) -> &[Bits] {
        &self.helm.course.values
    }

    /// Sets `p`, all of the array `rate`, or `rate[2]`, from numbers as the user wrote them.
    pub fn set(&mut self, name: &str, numbers: &[impl AsRef<str>]) -> Result<()> {
        let (ty, slots) = parameter(&self.model, name)?;
        if numbers.len() != slots.len() {
            return refuse(format!(
                "`{name}` takes {} value(s), not {}",
                slots.len(),
                numbers.len()
            ));
        }
        let mut values = self.helm.course.values.to_vec();
        for (slot, number) in slots.zip(numbers) {
            values[slot] =
                ty.parse(number.as_ref()).or_else(|cause| refuse(format!("`{name}`: {cause}")))?;
        }
        self.helm.course.values = values.into();
        Ok(())
    }

    /// The parameters whose tables could not go on driving them under another model.
    pub fn series_unfit_for(&self, model: &Model) -> Vec<String> {
        let unfit = self.helm.series.iter().filter(|series| !series.fits(&self.model, model));
        unfit.map(|series| series.parameter().into()).collect()
    }

    /// Whether a table sets any of `p`, `rate` or `rate[2]`.
    pub fn is_driven(&self, name: &str) -> bool {
        let slots = parameter(&self.model, name).map_or(0..0, |found| found.1);
        self.helm.series.iter().any(|series| slots.contains(&series.slot))
    }

    /// No table sets it any longer.
    pub fn stop_driving(&mut self, name: &str) -> Result<()> {
        let slots = parameter(&self.model, name)?.1;
        self.helm.series.retain(|series| !slots.contains(&series.slot));
        Ok(())
    }

    /// Has a table set a parameter before each step.
    pub fn drive(&mut self, series: Series) -> Result<()> {
        if self.helm.series.iter().any(|other| other.slot == series.slot) {
            return refuse("two series would drive one parameter");
        }
        self.helm.series.push(series);
        Ok(())
    }
}

/// The type and the slots of `p`, `rate` or `rate[2]`.
pub fn parameter(model: &Model, written: &str) -> Result<(carpet_lang::Ty, Range<usize>)> {
    let name = written.split('[').next().unwrap_or_default().trim();
    let Some(found) = model.parameters().find(|parameter| parameter.name == name) else {
        let names: Vec<_> = model.parameters().map(|parameter| &*parameter.name).collect();
        let listed = if names.is_empty() {
            "it has none".into()
        } else {
            format!("it has {}", names.join(", "))
        };
        return refuse(format!(
            "the model has no parameter `{name}`; {}",
            did_you_mean(name, names).unwrap_or(listed)
        ));
    };
    Ok((found.ty, crate::files::elements(written, found.slots())?))
}
