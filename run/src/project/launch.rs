//! From a project to a loaded run. Everything that can be refused is refused here.

use std::path::Path;
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_runtime::files::{Calendar, LoadReport, Nodata, Preloaded, outside, real_path};

use super::Project;
use super::nodes::launch;
use super::plan::{Plan, outputs};
use crate::config::world::Geometry;
use crate::config::{Config, InputConfig};
use crate::context::{CachedInputs, Context, WarmCluster};
use crate::error::{Error, Result};
use crate::io::clashes::with_sidecars;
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
        // A clock may start a little after 0, and what is meant for 0 is then done at the start.
        run.refuse_times_before(run.time().min(0.0), &run.settings)?;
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

    /// Makes the outputs and the checkpoints ready.
    pub(super) fn into_run(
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
        let files_read = plan.files_read.iter().map(|file| real_path(file)).collect();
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
            files_read,
            input_notes: Vec::new(),
            unit_refusal: None,
            preloaded,
            listener: context.listener.clone(),
            made: 0,
            is_planned: false,
            began,
        };
        let actions = run.settings.at.iter().map(|it| &it.action);
        actions
            .chain(run.settings.at_times.iter().map(|it| &it.action))
            .try_for_each(|it| run.check_gpus_can_take(it))?;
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
            let name = gauge.series.split_once('@').unwrap_or_default().1;
            let cause = format!("the gauge `{name}` is on a NODATA cell, off the map");
            return Err(run.config.gauges.fault(name, cause));
        }
    }
    Ok(())
}
