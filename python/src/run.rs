//! A run. It never calls back into Python: the package takes it a stretch at a time, and between
//! those fetches what it has said.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use camelot_rasters::HeldGrid;
use camelot_rasters::table::show_date;
use camelot_run::{Context, Error, Message, Project, Result, Settings};
use camelot_runtime::files::{Clock, Layer};
use camelot_scheduler::Kind;
use carpet_lang::ir::is_internal;
use pyo3::prelude::*;

use crate::buffer::Bytes;
use crate::call::call;
use crate::grid::{Place, dtype, place};

#[pyclass(frozen)]
pub struct Run {
    /// A run needs more alignment than Python gives its objects.
    state: Box<Mutex<State>>,
    said: Said,
}

struct State {
    run: camelot_run::Run,
    ended: Option<End>,
    /// The current folder when it began, from which the names of its files count.
    folder: PathBuf,
}

/// Why a run can take no more steps.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Finished,
    Failed,
}

/// What the model has printed, and the warnings.
#[derive(Clone, Default)]
struct Said(Arc<Mutex<(Vec<u8>, Vec<String>)>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Write for Said {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Said {
    fn hear(&self, message: Message) {
        lock(&self.0).1.push(match message {
            Message::Warning(diagnostic, sources) => diagnostic.render(sources, false),
            Message::Note(note) if note.is_urgent => note.text,
            Message::Event(event) if matches!(event.kind, Kind::Warning | Kind::Failure) => {
                event.reason.clone()
            }
            _ => return,
        })
    }
}

impl Run {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut camelot_run::Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, || work(&mut lock(&self.state).run))
    }

    /// As [`Self::with`], for work that needs the cells to be those of a whole step.
    fn with_cells<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut camelot_run::Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, || match &mut *lock(&self.state) {
            State { run, ended: Some(End::Failed), .. } => Err(Error::Usage(format!(
                "the run has failed, and its cells may be half updated. To see them, take a new run to step {}",
                run.step()
            ))),
            State { run, .. } => work(run),
        })
    }

    /// A fault leaves the cells part of the way through a step, so it ends the run.
    fn stepping<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut camelot_run::Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, || {
            let State { run, ended, .. } = &mut *lock(&self.state);
            if let Some(end) = *ended {
                let why = if end == End::Failed { "failed" } else { "finished" };
                return Err(Error::Usage(format!("the run has {why}, and takes no more steps")));
            }
            work(run).map_err(|error| match error {
                Error::Usage(_) => error,
                _ => {
                    *ended = Some(End::Failed);
                    run.finalise(Err(error)).expect_err("it gives the error back")
                }
            })
        })
    }
}

#[pymethods]
impl Run {
    #[new]
    fn new(
        py: Python,
        file: PathBuf,
        source: Option<&str>,
        flags: Vec<String>,
        program: Option<PathBuf>,
    ) -> PyResult<Run> {
        let (said, folder) = (Said::default(), std::env::current_dir()?);
        let run = call(py, || {
            let (listener, settings) = (said.clone(), Settings::parse(flags)?);
            let context = Context {
                listener: Arc::new(move |message| listener.hear(message)),
                console: Some(Box::new(said.clone())),
                executable: program,
                ..Context::default()
            };
            let mut project = open(&file, source, settings, &context)?;
            // Python programs change their folder.
            let fixed =
                |path: &Path| if HeldGrid::is_one(path) { path.into() } else { folder.join(path) };
            project.settings.map_paths(fixed, fixed);
            if !project.is_checkpoint() {
                project.settings.out.get_or_insert(folder.clone());
            }
            project.launch(context)
        })?;
        Ok(Run { state: Mutex::new(State { run, ended: None, folder }).into(), said })
    }

    fn start(&self, py: Python) -> PyResult<()> {
        self.stepping(py, |run| run.start())
    }

    /// Takes a stretch of steps, and says whether any are left before `step`.
    fn advance(&self, py: Python, step: i32) -> PyResult<bool> {
        self.stepping(py, |run| {
            let is_due = |run: &camelot_run::Run| run.step() < step && !run.is_aborted();
            if is_due(run) {
                run.advance(step)?;
            }
            Ok(is_due(run))
        })
    }

    /// The same, before a reading of the clock.
    fn advance_until(&self, py: Python, time: f64) -> PyResult<bool> {
        self.stepping(py, |run| run.advance_until(time))
    }

    /// The same, before the end that the settings or the model give.
    fn advance_to_end(&self, py: Python) -> PyResult<bool> {
        self.stepping(py, |run| {
            if run.settings().steps.is_none() && run.until().is_none() && !run.model().calls_abort()
            {
                return Err(Error::Usage(
                    "give `steps` or `until`: the model never calls `cpt_abort`".into(),
                ));
            }
            if !run.is_over() {
                run.advance(run.settings().steps.unwrap_or(i32::MAX))?;
            }
            Ok(!run.is_over())
        })
    }

    fn take_said(&self) -> (String, Vec<String>) {
        let (printed, warnings) = std::mem::take(&mut *lock(&self.said.0));
        (String::from_utf8_lossy(&printed).into(), warnings)
    }

    /// The steps done, the clock's reading, and whether the run is over.
    fn progress(&self, py: Python) -> PyResult<(i32, f64, bool)> {
        self.with(py, |run| Ok((run.step(), run.time(), run.is_over())))
    }

    /// The step and the time at which the settings end it.
    fn end(&self, py: Python) -> PyResult<(Option<i32>, Option<f64>)> {
        self.with(py, |run| Ok((run.settings().steps, run.until())))
    }

    /// The clock's name and unit, and its present date.
    fn clock(&self, py: Python) -> PyResult<(String, Option<&'static str>, Option<String>)> {
        self.with(py, |run| {
            let (calendar, clock) = (run.calendar(), &run.calendar().clock);
            Ok((
                clock.name().into(),
                clock.unit.map(|unit| unit.name()),
                calendar.date_of(run.time()).map(show_date),
            ))
        })
    }

    fn reading(&self, py: Python, time: &str) -> PyResult<f64> {
        self.with(py, |run| run.reading(time))
    }

    /// Slowest axis first.
    fn shape(&self, py: Python) -> PyResult<Vec<usize>> {
        self.with(py, |run| Ok(run.size()[..run.model().dimension].iter().rev().copied().collect()))
    }

    fn place(&self, py: Python) -> PyResult<Option<Place>> {
        self.with(py, |run| {
            let map = run
                .georef()
                .map(|map| camelot_runtime::files::hexagons::map_of_cells(run.world(), map));
            place(map.as_ref())
        })
    }

    fn cell_size(&self, py: Python) -> PyResult<f64> {
        self.with(py, |run| Ok(run.settings().cell_size.unwrap_or(1.0)))
    }

    /// Each with whether a step updates it.
    fn substates(&self, py: Python) -> PyResult<Vec<(String, bool)>> {
        self.with(py, |run| {
            let own =
                run.model().substates.iter().enumerate().filter(|it| !is_internal(&it.1.name));
            Ok(own.map(|(index, it)| (it.name.clone(), run.model().updates(index))).collect())
        })
    }

    /// Its type, and its elements if it is an array.
    fn layer(&self, py: Python, name: &str) -> PyResult<(&'static str, Option<usize>)> {
        self.with(py, |run| {
            let layer =
                Layer::find(run.model(), name).map_err(|error| Error::Usage(error.to_string()))?;
            Ok((dtype(layer.kind()), layer.is_array.then_some(layer.fields.count)))
        })
    }

    fn read(&self, py: Python, name: &str, cells: &Bound<PyAny>) -> PyResult<()> {
        let mut bytes = Bytes::of(cells)?;
        self.with_cells(py, |run| run.copy_bytes(name, bytes.fresh()))
    }

    fn write(&self, py: Python, name: &str, cells: &Bound<PyAny>) -> PyResult<()> {
        let bytes = Bytes::of(cells)?;
        self.with_cells(py, |run| run.write_bytes(name, bytes.as_ref()))
    }

    fn outside_domain(&self, py: Python) -> PyResult<Vec<u8>> {
        self.with(py, |run| run.outside_domain())
    }

    /// Each with whether it holds floats, and the text of its values.
    fn parameters(&self, py: Python) -> PyResult<Vec<(String, bool, Vec<String>)>> {
        self.with(py, |run| {
            let own = run.model().parameters().filter(|it| !is_internal(&it.name));
            let each = own.map(|it| {
                (
                    it.name.clone(),
                    it.ty.is_float(),
                    run.values()[it.slots()].iter().map(|&bits| it.ty.show(bits)).collect(),
                )
            });
            Ok(each.collect())
        })
    }

    fn intervene(&self, py: Python, action: &str) -> PyResult<()> {
        self.with(py, |run| run.intervene(action.parse()?))
    }

    /// As CSV.
    fn records(&self, py: Python) -> PyResult<Vec<u8>> {
        self.with(py, |run| run.records_as_csv())
    }

    fn save(&self, py: Python, name: &str, path: PathBuf) -> PyResult<()> {
        self.with_cells(py, |run| run.save(name, &path))
    }

    fn checkpoint(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let folder = call(py, || Ok(lock(&self.state).folder.clone()))?;
        self.with_cells(py, |run| {
            // As on the command line, it resumes in whatever folder is then the current one.
            let mut settings = run.settings().clone();
            settings.out.take_if(|out| *out == folder);
            settings.map_paths(Path::to_owned, |file| {
                file.strip_prefix(&folder).unwrap_or(file).into()
            });
            run.checkpoint_to(&path, &settings)
        })
    }

    fn name_copy(&self, py: Python, input: PathBuf, copy: PathBuf) -> PyResult<()> {
        self.with(py, |run| run.name_copy(&input, &copy))
    }

    /// The file of the checkpoints that the settings ask for.
    fn own_checkpoint(&self, py: Python) -> PyResult<Option<PathBuf>> {
        self.with(py, |run| {
            let Settings { checkpoint, restart_file, checkpoint_every, out, .. } =
                run.settings().clone();
            Ok(checkpoint
                .or(restart_file)
                .or(checkpoint_every.map(|_| out.unwrap_or_default().join("checkpoints"))))
        })
    }

    /// Writes the outputs, unless that is done, and gives the summary. One that `is_cut_short`
    /// keeps its records, frames and checkpoint, and saves no last state.
    fn finish(&self, py: Python, is_cut_short: bool) -> PyResult<String> {
        call(py, || {
            let State { run, ended, .. } = &mut *lock(&self.state);
            if ended.is_none() {
                *ended = Some(End::Finished);
                if is_cut_short && run.settings().checkpoint.is_some() {
                    run.checkpoint("the run was interrupted")?;
                }
                match run.finalise(if is_cut_short {
                    Err(Error::Interrupted(String::new()))
                } else {
                    Ok(())
                }) {
                    Ok(()) | Err(Error::Interrupted(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            if is_cut_short { Ok(String::new()) } else { run.summary() }
        })
    }
}

fn open(
    file: &Path,
    source: Option<&str>,
    settings: Settings,
    context: &Context,
) -> Result<Project> {
    match source {
        Some(text) => Project::of_source(file, text, settings, context),
        None => Project::open(file, settings, context),
    }
}

/// The dimension of a model, and the name and the unit of its clock, under these flags.
#[pyfunction]
pub fn outline(
    py: Python,
    file: PathBuf,
    source: Option<&str>,
    flags: Vec<String>,
) -> PyResult<(usize, String, Option<&'static str>)> {
    call(py, || {
        let Project { model, settings, .. } =
            open(&file, source, Settings::parse(flags)?, &Context::default())?;
        let clock = Clock::new(&model, settings.clock.as_deref())?;
        Ok((model.dimension, clock.name().into(), clock.unit.map(|unit| unit.name())))
    })
}
