//! From settings to a loaded simulation. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_runtime::files::{
    Clock, Inputs, Nodata, NodataCounts, Outputs, Preloaded, Series, Table, check_model,
    read_source, real_path,
};
use camelot_runtime::{Checkpoint, Simulation};
use carpet_lang::World;
use carpet_lang::ir::Model;
use serde::Deserialize;

use crate::checkpoints::Checkpoints;
use crate::context::{Context, Crew, Message};
use crate::error::{Error, Result};
use crate::intervention::{Action, Intervention};
use crate::nodes::launch;
use crate::report;
use crate::run::Run;
use crate::settings::{FIXED, Settings};
use crate::world::world;

/// A checked model with its settings, from which runs can be launched.
#[derive(Clone)]
pub struct Project {
    /// The model, as it is at the start.
    pub model: Arc<Model>,
    /// The file of the model, or the checkpoint.
    pub path: PathBuf,
    /// Those of the flags and the run file. Those of a checkpoint come in at the launch.
    pub settings: Settings,
    /// The run file, or else `path`.
    given: PathBuf,
    is_checkpoint: bool,
}

impl Project {
    /// From a model, a run file or a checkpoint, with flags that override the file's settings.
    pub fn open(given: &Path, flags: Settings, context: &Context) -> Result<Project> {
        let (path, settings) = flags.resolve(given)?;
        let project = match Checkpoint::is_one(&path) {
            true => Project::of_checkpoint(&path, settings),
            false => Project::of_source(&path, &read_source(&path)?, settings, context),
        };
        Ok(Project { given: given.into(), ..project? })
    }

    /// From a text that stands for the file at `path`.
    pub fn of_source(
        path: &Path,
        text: &str,
        settings: Settings,
        context: &Context,
    ) -> Result<Project> {
        let (model, warnings) = check_model(path, text).map_err(|it| Error::Model(it.into()))?;
        warnings.iter().for_each(|each| (context.listener)(Message::Warning(each, &model.sources)));
        let (model, path) = (Arc::new(model), PathBuf::from(path));
        Ok(Project { model, given: path.clone(), path, settings, is_checkpoint: false })
    }

    /// To go on from a checkpoint.
    pub fn of_checkpoint(path: &Path, settings: Settings) -> Result<Project> {
        let (given, fixed) = (settings.given()?, FIXED.map(|flag| flag.replace('_', "-")));
        if let Some(flag) = fixed.iter().find(|flag| !given[flag].is_null()) {
            return Err(Error::Usage(format!("`--{flag}` is settled by the checkpoint")));
        }
        let model = Checkpoint::open(path)?.model().clone();
        Ok(Project { model, given: path.into(), path: path.into(), settings, is_checkpoint: true })
    }

    /// Whether it goes on from a checkpoint.
    pub fn is_checkpoint(&self) -> bool {
        self.is_checkpoint
    }

    /// The size, edges and map of its grid, for which only the heads of the inputs are read.
    pub fn world(&self) -> Result<(World, Option<Georef>)> {
        if self.is_checkpoint {
            let checkpoint = Checkpoint::open(&self.path)?;
            return Ok((checkpoint.world().clone(), checkpoint.georef().cloned()));
        }
        let inputs = Inputs::open(&self.model, &self.settings.load)?;
        world(&self.model, &self.path, &self.settings, &inputs)
    }

    /// Every file that it reads, apart from the model's own.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = Vec::from_iter(self.is_checkpoint.then(|| self.path.clone()));
        let note =
            |file: &Path| inputs.push_mut(file_and_column(&file.to_string_lossy()).0).clone();
        Settings { grid: None, ..self.settings.clone() }.map_paths(note, Path::to_owned);
        inputs
    }

    /// That of the model and of the settings that decide each step's result. Inputs count by name.
    pub fn digest(&self) -> Result<String> {
        let (steps, out, colours, range, shade, slice, backend, digest) = Default::default();
        let rest = self.settings.clone().without_outputs().on_this_machine();
        let mut settings = Settings {
            steps,
            out,
            colours,
            range,
            shade,
            slice,
            backend,
            digest,
            quiet: false,
            ..rest
        };
        settings.at.iter_mut().try_for_each(|each| each.action.read_files())?;
        let texts: Vec<_> = self.model.sources.files.iter().map(|file| &file.text).collect();
        Ok(blake3::hash(&serde_json::to_vec(&(texts, settings.given()?, &settings.at))?)
            .to_string())
    }

    /// Refuses what can be refused without nodes.
    pub fn check(&self, context: &Context) -> Result {
        let (mut project, (world, georef)) = (self.clone(), self.world()?);
        if !self.is_checkpoint {
            let last = project.rehearse(0, context)?;
            outputs(&last, &world, &self.settings, georef.as_ref())?;
            let sets = self.settings.set.iter().filter(|(_, value)| !value.starts_with('@'));
            for (name, value) in sets.cloned() {
                Action::Set { name, value }.check(&self.model)?;
            }
        }
        Ok(())
    }

    /// Starts the nodes and loads the grid. Whatever can be refused is refused here.
    pub fn launch(mut self, mut context: Context) -> Result<Run> {
        let began = Instant::now();
        self.settings.digest =
            self.settings.restart_file.as_ref().map(|_| self.digest()).transpose()?;
        match self.settings.restart_file.clone().filter(|file| file.exists()) {
            Some(file) => {
                if Checkpoint::open(&file)?.settings()["digest"].as_str()
                    != self.settings.digest.as_deref()
                {
                    return Err(Error::at(&file)(
                        "it is of a run with another model or other settings, so remove it or name another",
                    ));
                }
                let settings = self.settings.clone().without_inputs();
                Project { path: file, settings, ..self }.restore(&mut context, began)
            }
            None if self.is_checkpoint => self.restore(&mut context, began),
            None => self.load(&mut context, began),
        }
    }

    fn load(mut self, context: &mut Context, began: Instant) -> Result<Run> {
        let inputs = Inputs::open(&self.model, &self.settings.load)?;
        let (world, georef) = world(&self.model, &self.path, &self.settings, &inputs)?;
        let (is_reused, last) = (context.crew.is_some(), self.rehearse(0, context)?);
        let crew = launch(&self.settings, context, (self.model.clone(), world), 0)?;
        let mut run = self.equip(crew, &last, georef.as_ref(), (context, began))?;
        let Settings { load, domain, nodata, .. } = &run.settings;
        let key = format!("{:?}", (load, domain, nodata));
        match run.preloaded.as_ref().filter(|kept| kept.0 == key) {
            Some((_, cells)) => run.nodata = cells.load(&mut run.simulation)?,
            None => {
                let nodata = Nodata { domain: domain.clone(), values: nodata.clone() };
                run.nodata = inputs.load(&mut run.simulation, &nodata)?;
                if is_reused {
                    run.preloaded =
                        Preloaded::of(&mut run.simulation, &run.nodata)?.map(|it| (key, it));
                }
            }
        }
        Ok(run)
    }

    fn restore(mut self, context: &mut Context, began: Instant) -> Result<Run> {
        let checkpoint = Checkpoint::open(&self.path)?;
        let (step, mut kept) = (checkpoint.step(), Settings::deserialize(checkpoint.settings())?);
        let given = Intervention::texts(&self.settings.at);
        kept.at.retain(|each| each.step > step && !given.contains(&each.to_string()));
        if context.is_watched {
            kept = Settings { steps: None, at: Vec::new(), ..kept.without_outputs() };
        }
        (self.settings, self.model) = (self.settings.over(kept), checkpoint.model().clone());
        let mut steps = self.settings.at.iter().map(|each| each.step).chain(self.settings.steps);
        if let Some(earlier) = steps.find(|&each| each < step) {
            let message =
                format!("{} is at step {step}, which is past {earlier}", self.path.display());
            return Err(Error::Fault(message));
        }
        let (last, georef) = (self.rehearse(step, context)?, checkpoint.georef().cloned());
        let world = checkpoint.world().clone();
        let mut crew = launch(&self.settings, context, (self.model.clone(), world), step)?;
        checkpoint.restore(&mut crew.simulation)?;
        self.is_checkpoint = true;
        let mut run = self.equip(crew, &last, georef.as_ref(), (context, began))?;
        run.simulation.reopen_files()?;
        Ok(run)
    }

    /// Puts the interventions in order and checks them. Gives the model with which the run ends.
    fn rehearse(&mut self, first_step: i32, context: &Context) -> Result<Arc<Model>> {
        let (mut model, mut last) = (self.model.clone(), self.model.clone());
        self.settings.at.sort_by_key(|each| each.step);
        for each in &mut self.settings.at {
            let next = each.action.read_files().and_then(|()| each.action.check(&model));
            let failed = |error| Error::Fault(format!("`--at {:.60}`: {error}", each.to_string()));
            model = next.map_err(failed)?.unwrap_or(model);
            if self.settings.steps.is_none_or(|end| each.step <= end.max(first_step)) {
                last = model.clone();
            }
        }
        if context.needs_end && self.settings.steps.is_none() && !last.calls_abort() {
            return Err(Error::Usage("give `--steps`: the model never calls `cpt_abort`".into()));
        }
        Ok(last)
    }

    /// Sets the parameters and makes the outputs ready.
    fn equip(
        self,
        Crew { scheduler, mut simulation, inputs: preloaded }: Crew,
        last: &Model,
        georef: Option<&Georef>,
        (context, began): (&Context, Instant),
    ) -> Result<Run> {
        let (settings, clock) =
            (&self.settings, Clock::new(&self.model, self.settings.clock.as_deref())?);
        set_parameters(&mut simulation, settings, &clock)?;
        if let Some(folder) = &settings.out {
            std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        }
        let outputs = outputs(last, simulation.world(), settings, georef)?;
        let checkpoints = Checkpoints::new(settings, &scheduler, &mut simulation, georef.cloned())?;
        let grids: Vec<_> = settings.load.iter().map(|(_, file)| file.clone()).collect();
        let inputs: Vec<_> = self.inputs().into_iter().filter(|it| *it != self.path).collect();
        let mut texts: Vec<_> = inputs.iter().filter(|it| !grids.contains(it)).cloned().collect();
        texts.extend(
            settings
                .grid
                .clone()
                .into_iter()
                .chain((self.given != self.path).then(|| self.given.clone())),
        );
        let is_renewed =
            |file: &PathBuf| settings.checkpoint.iter().any(|it| real_path(it) == real_path(file));
        let checkpoints_read = self
            .is_checkpoint
            .then(|| self.path.clone())
            .into_iter()
            .chain(settings.restart_file.clone());
        texts.extend(checkpoints_read.filter(|file| !is_renewed(file)));
        if !self.is_checkpoint {
            let included = self.model.sources.files.iter().skip(1);
            texts.extend(included.map(|file| self.path.with_file_name(&file.name)));
            texts.extend([self.path.clone(), self.path.with_extension("cnf")]);
        }
        check_clashes(settings, &texts, &grids)?;
        simulation.protect(texts.into_iter().chain(grids).chain(settings.written().cloned()));
        Ok(Run {
            digests: settings.report.as_ref().map(|_| report::digests(&self.model, &inputs)),
            simulation,
            scheduler,
            settings: self.settings,
            outputs,
            checkpoints,
            georef: georef.cloned(),
            nodata: NodataCounts::default(),
            preloaded,
            listener: context.listener.clone(),
            made: 0,
            is_settled: false,
            began,
        })
    }
}

fn set_parameters(simulation: &mut Simulation, settings: &Settings, clock: &Clock) -> Result {
    for (name, value) in &settings.set {
        let numbers = match value.strip_prefix('@').map(file_and_column) {
            Some((file, column)) => {
                let table = Table::read(&file)?;
                table.column(table.choose(column, name, None)?, |cell| {
                    carpet_lang::Ty::F64.parse(cell).map(|_| cell.to_owned())
                })?
            }
            None => value.split(',').map(String::from).collect(),
        };
        simulation.set(name, &numbers)?;
    }
    for (name, source) in &settings.series {
        let (file, column) = file_and_column(source);
        let series = Series::new(
            simulation.model(),
            name,
            &Table::read(&file)?,
            column,
            clock,
            settings.series_every,
        )?;
        simulation.drive(series)?;
    }
    Ok(())
}

/// A grid may be saved over the one that it was loaded from, but nothing else may be lost.
fn check_clashes(settings: &Settings, texts: &[PathBuf], grids: &[PathBuf]) -> Result {
    let written: Vec<_> = settings.written().collect();
    for (index, &file) in written.iter().enumerate() {
        let is_it = |other: &PathBuf| real_path(other) == real_path(file);
        let problem =
            if texts.iter().any(is_it) || index >= settings.save.len() && grids.iter().any(is_it) {
                "is an input of this run, and would be lost"
            } else if written[..index].iter().copied().any(is_it) {
                "would be saved twice"
            } else {
                continue;
            };
        return Err(Error::Fault(format!("{} {problem}", file.display())));
    }
    Ok(())
}

fn outputs(
    model: &Model,
    world: &World,
    settings: &Settings,
    georef: Option<&Georef>,
) -> Result<Outputs> {
    if let Some(every) = settings.every {
        if !settings.save.iter().any(|(_, file)| Outputs::takes_frames(file)) {
            return Err(Error::Usage(
                "`--every` needs a `--save` to a .gif, or to a name with {step} in it".into(),
            ));
        }
        if settings.clock.is_none() && every.fract() != 0.0 {
            return Err(Error::Usage(
                "without `--clock`, `--every` is a whole number of steps".into(),
            ));
        }
    }
    settings
        .records
        .iter()
        .chain(&settings.report)
        .try_for_each(|file| camelot_rasters::check_file(file))?;
    Ok(Outputs::new(model, world, georef, &settings.save, &settings.appearance())?)
}

/// Splits `FILE[:COLUMN]`, unless the whole is the name of a file.
fn file_and_column(text: &str) -> (PathBuf, Option<&str>) {
    let mut splits =
        text.rmatch_indices(':').map(|(at, _)| (PathBuf::from(&text[..at]), Some(&text[at + 1..])));
    match splits.clone().find(|(file, _)| file.exists()).or(splits.next()) {
        Some(split) if !Path::new(text).exists() => split,
        _ => (text.into(), None),
    }
}
