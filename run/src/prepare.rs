//! From settings to a loaded simulation. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::{Georef, file_and_part};
use camelot_runtime::files::{
    Clock, Inputs, LoadReport, Nodata, Outputs, Preloaded, check_model, read_source, real_path,
};
use camelot_runtime::{Checkpoint, FileJournal};
use carpet_lang::World;
use carpet_lang::ir::Model;

use crate::checkpoints::Checkpoints;
use crate::clashes::{RunFiles, with_sidecars};
use crate::context::{Context, Message, WarmCluster};
use crate::error::{Error, Result};
use crate::intervention::Intervention;
use crate::label::settings_of;
use crate::nodes::launch;
use crate::parameters::Parameters;
use crate::report;
use crate::run::Run;
use crate::settings::{FIXED, Settings};
use crate::world::{needs_metres, unit_refusal, world};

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
        Ok(Project::of_model(path, model.into(), settings))
    }

    /// From a checked model that stands for the file at `path`.
    pub fn of_model(path: &Path, model: Arc<Model>, settings: Settings) -> Project {
        Project { model, given: path.into(), path: path.into(), settings, is_checkpoint: false }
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
        let note = |file: &Path| inputs.push_mut(file_and_part(file).0).clone();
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
        let mut hasher = std::io::BufWriter::new(blake3::Hasher::new());
        serde_json::to_writer(&mut hasher, &(texts, settings.given()?, &settings.at))?;
        Ok(hasher.into_inner().map_err(|it| it.into_error())?.finalize().to_string())
    }

    /// Refuses what can be refused without nodes.
    pub fn check(&self, context: &Context) -> Result {
        if self.is_checkpoint {
            return self.world().map(drop);
        }
        let (mut project, inputs) = (self.clone(), Inputs::open(&self.model, &self.settings.load)?);
        let (world, georef) = world(&self.model, &self.path, &self.settings, &inputs)?;
        let plan = project.plan(0, Some(&inputs), context)?;
        outputs(&plan.models, &world, &self.settings, georef.as_ref()).map(drop)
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
        let (is_reused, plan) =
            (context.warm_cluster.is_some(), self.plan(0, Some(&inputs), context)?);
        let warm_cluster = launch(&self.settings, context, (self.model.clone(), world), 0)?;
        let mut run = self.equip(warm_cluster, &plan, georef, (context, began))?;
        plan.parameters.apply(&mut run.simulation)?;
        run.unit_refusal = plan.unit_refusal;
        let Settings { load, domain, nodata, .. } = &run.settings;
        let key = format!("{:?}", (load, domain, nodata));
        let LoadReport { notes, warnings } = match run.preloaded.as_ref().filter(|it| it.0 == key) {
            Some((_, cells)) => cells.load(&mut run.simulation)?,
            None => {
                let nodata = Nodata { domain: domain.clone(), values: nodata.clone() };
                let report = inputs.load(&mut run.simulation, &nodata)?;
                if is_reused {
                    run.preloaded =
                        Preloaded::of(&mut run.simulation, &report)?.map(|it| (key, it));
                }
                report
            }
        };
        run.input_notes = notes;
        if run.georef.is_none()
            && !run.settings.load.is_empty()
            && run.simulation.model().uses_cell_size
        {
            run.input_notes
                .push("cell size: 1, since no file and no `--cell-size` gives one".into());
        }
        warnings.into_iter().for_each(|warning| run.warn(warning));
        // An earlier try may have been killed before its first checkpoint.
        run.simulation.reopen_files()?;
        Ok(run)
    }

    fn restore(mut self, context: &mut Context, began: Instant) -> Result<Run> {
        let checkpoint = Checkpoint::open(&self.path)?;
        let (step, mut kept) = (checkpoint.step(), settings_of(&checkpoint)?);
        let given = Intervention::texts(&self.settings.at);
        kept.at.retain(|each| !given.contains(&each.to_string()));
        if context.is_watched {
            kept = Settings { steps: None, at: Vec::new(), ..kept.without_outputs() };
        }
        let is_changed =
            !self.settings.set.is_empty() || self.settings.at.iter().any(|each| each.step == step);
        let wants_steps = self.settings.steps.is_some_and(|steps| steps > step);
        (self.settings, self.model) = (self.settings.over(kept), checkpoint.model().clone());
        let mut steps = self.settings.at.iter().map(|each| each.step).chain(self.settings.steps);
        if let Some(earlier) = steps.find(|&each| each < step) {
            let message =
                format!("{} is at step {step}, which is past {earlier}", self.path.display());
            return Err(Error::Fault(message));
        }
        self.is_checkpoint = true;
        let plan = self.plan(step, None, context)?;
        let (world, georef) = (checkpoint.world().clone(), checkpoint.georef().cloned());
        let animations = checkpoint.animations().to_vec();
        let journal = checkpoint.file_journal().cloned();
        let mut warm_cluster = launch(&self.settings, context, (self.model.clone(), world), step)?;
        checkpoint.restore(&mut warm_cluster.simulation)?;
        let is_restart = self.settings.restart_file.as_ref() == Some(&self.path);
        let mut run = self.equip(warm_cluster, &plan, georef, (context, began))?;
        if let Some(journal) = journal {
            run.checkpoints.keep_journal(journal, &mut run.simulation);
        }
        run.simulation.reopen_files()?;
        for path in run.outputs.resume(&animations)? {
            let lack =
                "no longer has the frames from before the checkpoint, so it gets only later ones";
            run.warn(format!("{} {lack}", path.display()));
        }
        if run.simulation.is_aborted() && is_changed {
            run.simulation.go_on_after_abort()?;
        } else if run.simulation.is_aborted() && wants_steps && !is_restart {
            run.warn(format!(
                "the model has ended the run at step {step} with `cpt_abort`, so no step is taken. \
                 It goes on if `--set` changes a parameter"
            ));
        }
        plan.parameters.apply(&mut run.simulation)?;
        Ok(run)
    }

    /// Puts the interventions in order, and checks them, the parameters and the files.
    fn plan(&mut self, first_step: i32, grids: Option<&Inputs>, context: &Context) -> Result<Plan> {
        let (mut model, mut models) = (self.model.clone(), vec![self.model.clone()]);
        self.settings.at.sort_by_key(|each| each.step);
        for each in &mut self.settings.at {
            let next = each.action.read_files().and_then(|()| each.action.check(&model));
            let failed = |error| Error::Fault(format!("`--at {:.60}`: {error}", each.to_string()));
            let Some(next) = next.map_err(failed)? else { continue };
            model = next;
            if self.settings.steps.is_none_or(|end| each.step <= end.max(first_step)) {
                Clock::new(&model, self.settings.clock.as_deref())
                    .map_err(|it| failed(it.into()))?;
                models.push(model.clone());
            }
        }
        let (settings, last) = (&self.settings, &models[models.len() - 1]);
        if context.needs_end && settings.steps.is_none() && !last.calls_abort() {
            return Err(Error::Usage("give `--steps`: the model never calls `cpt_abort`".into()));
        }
        // Only a watched run can get a rule that is not known yet.
        let is_needed = models.iter().any(|model| needs_metres(model, settings));
        let unit_refusal =
            if is_needed || context.is_watched { grids.and_then(unit_refusal) } else { None };
        if let (Some(refusal), true) = (&unit_refusal, is_needed) {
            return Err(Error::Fault(refusal.clone()));
        }
        let (parameters, inputs) = (Parameters::read(&self.model, settings)?, self.files_read());
        RunFiles { settings, models: &models, first_step, inputs: &inputs, grids }.check()?;
        Ok(Plan { models, parameters, unit_refusal })
    }

    /// Every file that must outlast the run. A checkpoint that the run renews is not among them.
    fn files_read(&self) -> Vec<PathBuf> {
        let Settings { grid, checkpoint, restart_file, .. } = &self.settings;
        let mut files = self.inputs();
        files.extend(grid.iter().chain(restart_file).cloned());
        if self.given != self.path {
            files.push(self.given.clone());
        }
        if !self.is_checkpoint {
            let included = self.model.sources.files.iter().skip(1);
            files.extend(included.map(|file| self.path.with_file_name(&file.name)));
            files.extend([self.path.clone(), self.path.with_extension("cnf")]);
        }
        let renewed = checkpoint.as_deref().map(real_path);
        files.retain(|file| {
            Some(real_path(file)) != renewed || file.exists() && !Checkpoint::is_one(file)
        });
        files
    }

    /// Makes the outputs and the checkpoints ready.
    fn equip(
        self,
        WarmCluster { scheduler, mut simulation, inputs: preloaded }: WarmCluster,
        plan: &Plan,
        georef: Option<Georef>,
        (context, began): (&Context, Instant),
    ) -> Result<Run> {
        let settings = &self.settings;
        if let Some(folder) = &settings.out {
            std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        }
        let outputs = outputs(&plan.models, simulation.world(), settings, georef.as_ref())?;
        let mut checkpoints = Checkpoints::new(settings, &scheduler, &mut simulation)?;
        let files = self.files_read().into_iter().chain(settings.written().cloned());
        simulation.protect(files.flat_map(with_sidecars));
        if let Some((file, digest)) = settings.restart_file.as_ref().zip(settings.digest.clone()) {
            let journal = FileJournal { path: FileJournal::beside(file), run: digest };
            checkpoints.keep_journal(journal, &mut simulation);
        }
        let inputs: Vec<_> = self.inputs().into_iter().filter(|it| *it != self.path).collect();
        Ok(Run {
            digests: settings.report.as_ref().map(|_| report::digests(&self.model, &inputs)),
            simulation,
            scheduler,
            settings: self.settings,
            outputs,
            checkpoints,
            georef,
            input_notes: Vec::new(),
            unit_refusal: None,
            preloaded,
            listener: context.listener.clone(),
            made: 0,
            is_settled: false,
            began,
        })
    }
}

/// What has been read and checked before any node starts.
struct Plan {
    /// Those that the run goes through, in order.
    models: Vec<Arc<Model>>,
    parameters: Parameters,
    unit_refusal: Option<String>,
}

fn outputs(
    models: &[Arc<Model>],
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
    let (last, earlier) = models.split_last().expect("a run has a model");
    let outputs = Outputs::new(last, world, georef, &settings.save, &settings.appearance())?;
    if settings.every.is_some() {
        earlier.iter().try_for_each(|model| outputs.check_frames(model))?;
    }
    Ok(outputs)
}
