//! From a project to a loaded run. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_runtime::Checkpoint;
use camelot_runtime::files::{Clock, Inputs, LoadReport, Nodata, Outputs, Preloaded, real_path};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::nodes::launch;
use super::{OpenCheckpoint, Project};
use crate::config::parameters::Parameters;
use crate::config::world::{Geometry, geometry, needs_metres, unit_refusal};
use crate::config::{Config, InputConfig, Settings};
use crate::context::{CachedInputs, Context, WarmCluster};
use crate::error::{Error, Result};
use crate::interventions::Intervention;
use crate::io::clashes::{RunFiles, with_sidecars};
use crate::io::label::settings_of;
use crate::run::checkpoints::Checkpoints;
use crate::run::{Run, report};

impl Project {
    /// Refuses what can be refused without nodes.
    pub fn check(&self, context: &Context) -> Result {
        if self.is_checkpoint() {
            return Ok(());
        }
        let (mut project, config) = (self.clone(), Config::new(&self.settings));
        let inputs = Inputs::open(&self.model, &config.inputs.load)?;
        let Geometry { world, georef } = geometry(&self.model, &self.path, &config.world, &inputs)?;
        let plan = project.plan(&config, 0, Some(&inputs), context)?;
        outputs(&plan.models, &world, &config, georef.as_ref()).map(drop)
    }

    /// Starts the nodes and loads the grid. Whatever can be refused is refused here.
    pub fn launch(mut self, mut context: Context) -> Result<Run> {
        let began = Instant::now();
        self.settings.digest = None;
        if let Some(file) = self.settings.restart_file.clone() {
            if file.exists() {
                return self.restart(file, &mut context, began);
            }
            if context.is_folder_fresh && !self.is_checkpoint() {
                let project = self.clone();
                let mut run = self.load(&mut context, began)?;
                run.checkpoints.deferred_digest = Some(Box::new(move || project.digest()));
                return Ok(run);
            }
            self.settings.digest = Some(self.digest()?);
        }
        match &self.checkpoint {
            Some(open) => {
                let checkpoint = open.take(&self.path)?;
                self.restore(checkpoint, &mut context, began)
            }
            None => self.load(&mut context, began),
        }
    }

    /// Goes on from the restart file, if it belongs to this run.
    fn restart(self, file: PathBuf, context: &mut Context, began: Instant) -> Result<Run> {
        let (digest, checkpoint) = (self.digest()?, Checkpoint::open(&file)?);
        if checkpoint.settings()["digest"].as_str() != Some(&digest) {
            return Err(Error::at(&file)(
                "it is of a run with another model or other settings, so remove it or name another",
            ));
        }
        let settings = Settings { digest: Some(digest), ..self.settings.without_inputs() };
        let open = OpenCheckpoint::new(checkpoint);
        let checkpoint = open.take(&file)?;
        Project { path: file, settings, checkpoint: Some(open), ..self }
            .restore(checkpoint, context, began)
    }

    fn load(mut self, context: &mut Context, began: Instant) -> Result<Run> {
        let config = Config::new(&self.settings);
        let inputs = Inputs::open(&self.model, &config.inputs.load)?;
        let Geometry { world, georef } = geometry(&self.model, &self.path, &config.world, &inputs)?;
        let (is_reused, plan) =
            (context.warm_cluster.is_some(), self.plan(&config, 0, Some(&inputs), context)?);
        let warm_cluster = launch(&config, context, self.model.clone(), world, 0)?;
        let mut run = self.into_run(config, warm_cluster, &plan, georef, context, began)?;
        plan.parameters.apply(&mut run.simulation)?;
        run.unit_refusal = plan.unit_refusal;
        let config @ InputConfig { domain, nodata, .. } = &run.config.inputs;
        let LoadReport { notes, warnings } =
            match run.preloaded.as_ref().filter(|it| it.config == *config) {
                Some(cached) => cached.cells.load(&mut run.simulation)?,
                None => {
                    let nodata = Nodata { domain: domain.clone(), values: nodata.clone() };
                    let report = inputs.load(&mut run.simulation, &nodata)?;
                    if is_reused {
                        run.preloaded = Preloaded::of(&mut run.simulation, &report)?
                            .map(|cells| CachedInputs { config: config.clone(), cells });
                    }
                    report
                }
            };
        run.input_notes = notes;
        if run.georef.is_none()
            && !run.config.inputs.load.is_empty()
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

    fn restore(
        mut self,
        checkpoint: Checkpoint,
        context: &mut Context,
        began: Instant,
    ) -> Result<Run> {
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
        let config = Config::new(&self.settings);
        let plan = self.plan(&config, step, None, context)?;
        let (world, georef) = (checkpoint.world().clone(), checkpoint.georef().cloned());
        let animations = checkpoint.animations().to_vec();
        let journal = checkpoint.file_journal().map(|it| it.clone().for_checkpoint(&self.path));
        let mut warm_cluster = launch(&config, context, self.model.clone(), world, step)?;
        checkpoint.restore(&mut warm_cluster.simulation)?;
        let is_restart = self.settings.restart_file.as_ref() == Some(&self.path);
        let mut run = self.into_run(config, warm_cluster, &plan, georef, context, began)?;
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
    fn plan(
        &mut self,
        config: &Config,
        first_step: i32,
        grids: Option<&Inputs>,
        context: &Context,
    ) -> Result<Plan> {
        let (mut model, mut models) = (self.model.clone(), vec![self.model.clone()]);
        self.settings.at.sort_by_key(|each| each.step);
        for each in &mut self.settings.at {
            let next = each.action.read_files().and_then(|()| each.action.check(&model));
            let failed = |error| Error::Fault(format!("`--at {:.60}`: {error}", each.to_string()));
            let Some(next) = next.map_err(failed)? else { continue };
            model = next;
            if config.steps.is_none_or(|end| each.step <= end.max(first_step)) {
                Clock::new(&model, config.parameters.clock.as_deref())
                    .map_err(|it| failed(it.into()))?;
                models.push(model.clone());
            }
        }
        let last = &models[models.len() - 1];
        if context.needs_end && config.steps.is_none() && !last.calls_abort() {
            return Err(Error::Usage("give `--steps`: the model never calls `cpt_abort`".into()));
        }
        // Only a watched run can get a rule that is not known yet.
        let is_needed = models.iter().any(|model| needs_metres(model, &config.world));
        let unit_refusal =
            if is_needed || context.is_watched { grids.and_then(unit_refusal) } else { None };
        if let (Some(refusal), true) = (&unit_refusal, is_needed) {
            return Err(Error::Fault(refusal.clone()));
        }
        let (parameters, inputs) =
            (Parameters::read(&self.model, &config.parameters)?, self.files_read());
        RunFiles {
            outputs: &config.outputs,
            last_step: config.steps,
            has_clock: config.parameters.clock.is_some(),
            models: &models,
            first_step,
            inputs: &inputs,
            grids,
        }
        .check()?;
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
        if !self.is_checkpoint() {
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
    fn into_run(
        self,
        config: Config,
        WarmCluster { scheduler, mut simulation, inputs: preloaded }: WarmCluster,
        plan: &Plan,
        georef: Option<Georef>,
        context: &Context,
        began: Instant,
    ) -> Result<Run> {
        let folder = config.outputs.folder.as_deref();
        if let Some(folder) = folder {
            std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        }
        let outputs = outputs(&plan.models, simulation.world(), &config, georef.as_ref())?;
        let folder = folder.unwrap_or(Path::new(""));
        let checkpoints =
            Checkpoints::new(&config.checkpoints, folder, &scheduler, &mut simulation)?;
        let files = self.files_read().into_iter().chain(config.outputs.written.iter().cloned());
        simulation.protect(files.flat_map(with_sidecars));
        let inputs: Vec<_> = self.inputs().into_iter().filter(|it| *it != self.path).collect();
        let mut run = Run {
            digests: config.outputs.report.as_ref().map(|_| report::digests(&self.model, &inputs)),
            simulation,
            scheduler,
            settings: self.settings,
            config,
            outputs,
            checkpoints,
            georef,
            input_notes: Vec::new(),
            unit_refusal: None,
            preloaded,
            listener: context.listener.clone(),
            made: 0,
            is_planned: false,
            began,
        };
        if let Some(digest) = run.settings.digest.clone() {
            run.identify_restart_file(digest);
        }
        // The window hides the settings that do not apply.
        if !context.is_watched {
            run.note_unused_settings();
        }
        Ok(run)
    }
}

/// What has been read and checked before any node starts.
struct Plan {
    /// The models that the run goes through, in order.
    models: Vec<Arc<Model>>,
    parameters: Parameters,
    unit_refusal: Option<String>,
}

fn outputs(
    models: &[Arc<Model>],
    world: &World,
    Config { outputs: config, parameters, .. }: &Config,
    georef: Option<&Georef>,
) -> Result<Outputs> {
    if let Some(every) = config.every {
        if !config.save.iter().any(|(_, file)| Outputs::takes_frames(file)) {
            return Err(Error::Usage(
                "`--every` needs a `--save` to a .gif, or to a name with {step} in it".into(),
            ));
        }
        if parameters.clock.is_none() && every.fract() != 0.0 {
            return Err(Error::Usage(
                "without `--clock`, `--every` is a whole number of steps".into(),
            ));
        }
    }
    config
        .records
        .iter()
        .chain(&config.report)
        .try_for_each(|file| camelot_rasters::check_file(file))?;
    let (last, earlier) = models.split_last().expect("a run has a model");
    let outputs = Outputs::new(last, world, georef, &config.save, &config.appearance)?;
    if config.every.is_some() {
        earlier.iter().try_for_each(|model| outputs.check_frames(model))?;
    }
    Ok(outputs)
}
