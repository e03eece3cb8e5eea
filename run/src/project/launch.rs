//! From a project to a loaded run. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_rasters::align::files_of;
use camelot_runtime::Checkpoint;
use camelot_runtime::files::{Calendar, LoadReport, Nodata, Preloaded, outside};

use super::nodes::launch;
use super::plan::{Plan, outputs};
use super::{OpenCheckpoint, Project, files_read};
use crate::config::extension::drives_substate;
use crate::config::world::Geometry;
use crate::config::{Config, InputConfig, Settings};
use crate::context::{CachedInputs, Context, WarmCluster};
use crate::error::{Error, Result};
use crate::interventions::{Action, Intervention, TimedIntervention};
use crate::io::clashes::with_sidecars;
use crate::io::file_stamps::FileStamps;
use crate::io::label::{file_stamps_of, settings_of};
use crate::run::checkpoints::Checkpoints;
use crate::run::{Run, report};

impl Project {
    /// Refuses what can be refused without nodes. Unless it goes on from a checkpoint, it also gives
    /// the run's clock and start.
    pub fn check(&self, context: &Context) -> Result<Calendar> {
        if self.is_checkpoint() {
            return Ok(Calendar::default());
        }
        let (mut project, config) = (self.clone(), Config::new(&self.settings));
        let (inputs, geometry) = project.open_inputs(&config)?;
        let plan = project.plan(&config, &geometry, 0, Some(&inputs), context)?;
        outputs(&plan, &geometry.world, &config, geometry.georef.as_ref())?;
        Ok(plan.timeline.calendar)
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
        let (inputs, geometry) = self.open_inputs(&config)?;
        let is_reused = context.warm_cluster.is_some();
        let mut plan = self.plan(&config, &geometry, 0, Some(&inputs), context)?;
        let Geometry { world, georef } = geometry;
        let warm_cluster = launch(&config, context, self.model.clone(), world, 0)?;
        let mut run = self.into_run(config, warm_cluster, &mut plan, georef, context, began)?;
        plan.parameters.apply(&mut run.simulation)?;
        run.set_timetable()?;
        run.unit_refusal = plan.unit_refusal;
        let (config @ InputConfig { files, nodata }, stacks) =
            (&run.config.inputs, &run.timeline.stacks);
        let LoadReport { notes, warnings } =
            match run.preloaded.as_ref().filter(|it| it.config == *config) {
                Some(cached) => cached.cells.load(&mut run.simulation)?,
                None => {
                    let values = nodata
                        .iter()
                        .filter(|it| stacks.iter().all(|stack| stack.series.layer.name != it.0));
                    let nodata =
                        Nodata { domain: files.domain.clone(), values: values.cloned().collect() };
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
            && !run.config.inputs.files.load.is_empty()
            && run.simulation.model().uses_cell_size
        {
            run.input_notes
                .push("cell size: 1, since no file and no `--cell-size` gives one".into());
        }
        warnings.into_iter().for_each(|warning| run.warn(warning));
        check_gauges_are_in_domain(&mut run)?;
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
        kept.at_times.retain(|each| {
            self.settings.at_times.iter().all(|it| it.to_string() != each.to_string())
        });
        if context.is_watched {
            kept = Settings {
                steps: None,
                at: Vec::new(),
                ..kept.without_outputs(checkpoint.model())
            };
        }
        let is_changed =
            !self.settings.set.is_empty() || self.settings.at.iter().any(|each| each.step == step);
        let wants_steps =
            self.settings.steps.is_some_and(|steps| steps > step) || self.settings.until.is_some();
        let (replaced, new_times) = (self.settings.series.clone(), self.settings.at_times.clone());
        let is_kept = |name: &str| replaced.iter().all(|it| it.0 != name);
        check_inputs(&kept, &file_stamps_of(&checkpoint)?, step, is_kept)?;
        (self.settings, self.model) = (self.settings.over(kept), checkpoint.model().clone());
        let mut steps = self.settings.at.iter().map(|each| each.step).chain(self.settings.steps);
        if let Some(earlier) = steps.find(|&each| each < step) {
            let message =
                format!("{} is at step {step}, which is past {earlier}", self.path.display());
            return Err(Error::Fault(message));
        }
        let config = Config::new(&self.settings);
        let geometry =
            Geometry { world: checkpoint.world().clone(), georef: checkpoint.georef().cloned() };
        for name in config
            .parameters
            .series
            .iter()
            .map(|it| &it.0)
            .filter(|it| drives_substate(&self.model, it))
        {
            if config.parameters.interpolate.contains(name)
                != self.model.extension.interpolated.contains(name)
            {
                return Err(Error::Usage(format!(
                    "whether `{name}` is interpolated is settled by the checkpoint"
                )));
            }
        }
        let mut plan = self.plan(&config, &geometry, step, None, context)?;
        let Geometry { world, georef } = geometry;
        let animations = checkpoint.animations().to_vec();
        let journal = checkpoint.file_journal().map(|it| it.clone().for_checkpoint(&self.path));
        let mut warm_cluster = launch(&config, context, self.model.clone(), world, step)?;
        checkpoint.restore(&mut warm_cluster.simulation)?;
        let is_restart = self.settings.restart_file.as_ref() == Some(&self.path);
        let path = self.path.clone();
        let mut run = self.into_run(config, warm_cluster, &mut plan, georef, context, began)?;
        run.set_timetable()?;
        run.assume_frames(is_kept);
        check_times_are_ahead(&run, &path, &new_times)?;
        if !is_restart {
            run.checkpoints.note_another();
        }
        if let Some(journal) = journal {
            run.checkpoints.keep_journal(journal, &mut run.simulation);
        }
        run.simulation.reopen_files()?;
        for path in run.outputs.resume(&animations, run.simulation.world())? {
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
        let is_redriven = !replaced.is_empty();
        plan.parameters.apply(&mut run.simulation)?;
        run.set_timetable()?;
        if is_redriven {
            run.simulation.drive_now()?;
        }
        Ok(run)
    }

    /// Makes the outputs and the checkpoints ready.
    fn into_run(
        self,
        config: Config,
        WarmCluster { scheduler, mut simulation, inputs: preloaded }: WarmCluster,
        plan: &mut Plan,
        georef: Option<Georef>,
        context: &Context,
        began: Instant,
    ) -> Result<Run> {
        let folder = config.outputs.folder.as_deref();
        if let Some(folder) = folder {
            std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        }
        let outputs = outputs(plan, simulation.world(), &config, georef.as_ref())?;
        let folder = folder.unwrap_or(Path::new(""));
        let checkpoints =
            Checkpoints::new(&config.checkpoints, folder, &scheduler, &mut simulation)?;
        let files = std::mem::take(&mut plan.files_read)
            .into_iter()
            .chain(config.outputs.written.iter().cloned());
        simulation.protect(files.flat_map(with_sidecars));
        let inputs = || self.inputs().into_iter().filter(|it| *it != self.path).collect::<Vec<_>>();
        let digests =
            config.outputs.report.as_ref().map(|_| report::digests(&self.model, &inputs()));
        let mut run = Run {
            digests,
            simulation,
            scheduler,
            settings: self.settings,
            config,
            timeline: std::mem::take(&mut plan.timeline),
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
        if !context.is_watched && !run.simulation.has_started() {
            run.note_unused_settings();
        }
        Ok(run)
    }
}

fn check_gauges_are_in_domain(run: &mut Run) -> Result {
    let (model, width) = (run.model().clone(), run.size()[0]);
    for gauge in &model.extension.gauges {
        let cell = gauge.cell[1] * width + gauge.cell[0];
        if outside(&mut run.simulation, cell..cell + 1)? == [1] {
            let (name, file) = (
                gauge.series.split_once('@').unwrap_or_default().1,
                run.config.gauges.file.clone(),
            );
            return Err(Error::at(&file.unwrap_or_default())(format!(
                "the gauge `{name}` is on a NODATA cell, off the map"
            )));
        }
    }
    Ok(())
}

/// Refuses to go on if a file that is still to be read is not the one that the run began with.
fn check_inputs(
    kept: &Settings,
    stamps: &FileStamps,
    step: i32,
    is_kept: impl Fn(&str) -> bool,
) -> Result {
    for (name, source) in kept.series.iter().filter(|it| is_kept(&it.0)) {
        let files = files_read(source.as_ref());
        if let Some(file) = stamps.first_missing(name).or(stamps.first_changed(&files)) {
            let change = if file.exists() { "has changed" } else { "has gone" };
            return Err(Error::at(file)(format!(
                "it {change} since the checkpoint, and `{name}` follows it. To go on with other frames, \
                 give `--series {name}=FILE`"
            )));
        }
    }
    let actions =
        kept.at.iter().map(|it| &it.action).chain(kept.at_times.iter().map(|it| &it.action));
    for action in actions {
        if let Action::Load { file, .. } = action
            && let Some(file) = stamps.first_changed(&files_of(file))
        {
            return Err(Error::at(file)(format!(
                "it has changed or gone since the checkpoint at step {step}, and is still to be loaded"
            )));
        }
    }
    Ok(())
}

/// `given` are the timed interventions that the checkpoint did not have.
fn check_times_are_ahead(run: &Run, checkpoint: &Path, given: &[TimedIntervention]) -> Result {
    let (calendar, now) = (run.calendar(), run.time());
    let timed = run.timeline.interventions.iter().zip(&run.settings.at_times);
    let is_new = |each: &TimedIntervention| given.iter().any(|it| it.time == each.time);
    let mut times = timed.filter(|it| is_new(it.1)).map(|it| *it.0);
    match times.find(|&time| time < calendar.clock.threshold(now)) {
        Some(past) => Err(Error::Fault(format!(
            "{} is at {}, which is past {}",
            checkpoint.display(),
            calendar.show(now),
            calendar.show(past)
        ))),
        None => Ok(()),
    }
}
