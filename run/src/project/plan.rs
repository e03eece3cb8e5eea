//! Reads and checks all that can be before any node starts.

use std::path::PathBuf;
use std::sync::Arc;

use camelot_rasters::align::{files_of, fits_pattern};
use camelot_rasters::{Georef, file_and_part};
use camelot_runtime::Checkpoint;
use camelot_runtime::files::{
    Clock, Inputs, Outputs, TimeStamp, frame_name, has_placeholder, real_path,
};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Project;
use crate::config::parameters::Parameters;
use crate::config::world::{Geometry, needs_metres, unit_refusal};
use crate::config::{Config, Settings};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::interventions::Action;
use crate::io::clashes::RunFiles;
use crate::timeline::Timeline;

pub struct Plan {
    /// The models that the run goes through, in order.
    models: Vec<Arc<Model>>,
    pub parameters: Parameters,
    pub timeline: Timeline,
    pub unit_refusal: Option<String>,
    /// Every file that must outlast the run.
    pub files_read: Vec<PathBuf>,
}

impl Project {
    /// Puts the interventions in order, and checks them, the parameters, the series and the files.
    pub(super) fn plan(
        &mut self,
        config: &Config,
        geometry: &Geometry,
        first_step: i32,
        grids: Option<&Inputs>,
        context: &Context,
    ) -> Result<Plan> {
        let mut parameters = Parameters::read(&self.model, &config.parameters)?;
        let (mut timeline, series) =
            Timeline::read(&self.model, config, geometry, &mut self.settings.at_times)?;
        parameters.series = series;
        let models = self.check_interventions(config, geometry, first_step, &mut timeline)?;
        let last = &models[models.len() - 1];
        if context.needs_end
            && config.steps.is_none()
            && timeline.until.is_none()
            && !last.calls_abort()
        {
            let flags = if timeline.calendar.clock.counts_steps() {
                "`--steps`"
            } else {
                "`--steps` or `--until`"
            };
            return Err(Error::Usage(format!("give {flags}: the model never calls `cpt_abort`")));
        }
        // Only a watched run can get a rule that is not known yet.
        let is_needed = models.iter().any(|model| needs_metres(model, &config.world));
        let unit_refusal =
            if is_needed || context.is_watched { grids.and_then(unit_refusal) } else { None };
        if let (Some(refusal), true) = (&unit_refusal, is_needed) {
            return Err(Error::Fault(refusal.clone()));
        }
        let files_read = self.files_read();
        RunFiles {
            outputs: &config.outputs,
            last_step: config.steps,
            has_clock: !timeline.calendar.clock.counts_steps() || timeline.until.is_some(),
            models: &models,
            first_step,
            inputs: &files_read,
            grids,
        }
        .check()?;
        Ok(Plan { models, parameters, timeline, unit_refusal, files_read })
    }

    /// Gives the models that the run goes through.
    fn check_interventions(
        &mut self,
        config: &Config,
        geometry: &Geometry,
        first_step: i32,
        timeline: &mut Timeline,
    ) -> Result<Vec<Arc<Model>>> {
        let clock = timeline.calendar.clock.setting().unwrap_or("step".into());
        let mut check = |action: &mut Action, model: &Model| {
            action.read_files(model)?;
            let next = action.check(model)?;
            if let Action::Load { name, file } = action {
                Inputs::open_on(model, (name, file), &config.inputs.files, geometry.extent())?;
                files_of(file).iter().try_for_each(|file| timeline.file_stamps.add(file, None))?;
            }
            Ok(next)
        };
        let (mut model, mut models) = (self.model.clone(), vec![self.model.clone()]);
        self.settings.at.sort_by_key(|each| each.step);
        for each in &mut self.settings.at {
            let next = check(&mut each.action, &model);
            let failed =
                |error: Error| Error::Fault(format!("`--at {:.60}`: {error}", each.to_string()));
            let Some(next) = next.map_err(failed)? else { continue };
            model = next;
            if config.steps.is_none_or(|end| each.step <= end.max(first_step)) {
                Clock::new(&model, Some(&clock)).map_err(|it| failed(it.into()))?;
                models.push(model.clone());
            }
        }
        // Which rule holds at a time is not known yet, so any of them may suit.
        for each in &mut self.settings.at_times {
            let tries: Vec<Result<_>> =
                models.iter().map(|it| check(&mut each.action, it)).collect();
            let failed =
                |error: Error| Error::Fault(format!("`--at {:.60}`: {error}", each.to_string()));
            let best = tries.into_iter().reduce(Result::or).expect("a run has a model");
            if let Some(next) = best.map_err(failed)? {
                Clock::new(&next, Some(&clock)).map_err(|it| failed(it.into()))?;
                models.push(next);
            }
        }
        Ok(models)
    }

    /// A checkpoint that the run renews is not among them.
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
}

pub fn outputs(
    plan: &Plan,
    world: &World,
    settings: &Config,
    georef: Option<&Georef>,
) -> Result<Outputs> {
    let (Plan { models, timeline, .. }, config) = (plan, &settings.outputs);
    if let Some(every) = config.every {
        let is_used = models.iter().any(|model| model.reads_next_time);
        if !is_used && !config.save.iter().any(|(_, file)| Outputs::takes_frames(file)) {
            return Err(Error::Usage(
                "`--every` needs a `--save` to a .nc or a .gif, or to a name with {step} or {t} in it".into(),
            ));
        }
        if timeline.calendar.clock.counts_steps() && every.fract() != 0.0 {
            return Err(Error::Usage(
                "unless `--clock` names a parameter, `--every` is a whole number of steps".into(),
            ));
        }
    }
    if let Some((_, file)) =
        config.save.iter().find(|(_, file)| has_placeholder(file, Some("date")))
    {
        let (Some(_), Some(unit)) = (timeline.calendar.start, timeline.calendar.clock.unit) else {
            return Err(Error::at(file)(
                "the run has no dates; give the clock a unit, and `--start`",
            ));
        };
        if config.every.is_some_and(|every| every * unit.seconds() < 1.0) {
            return Err(Error::at(file)(
                "frames less than a second apart would have one date; name them by {t}",
            ));
        }
    }
    for (name, source) in &settings.parameters.series {
        let stamp = TimeStamp { calendar: timeline.calendar.clone(), ..TimeStamp::default() };
        let pattern = file_and_part(source.as_ref()).0;
        if let Some(file) =
            config.written.iter().find(|it| fits_pattern(&pattern, &frame_name(it, &stamp)))
        {
            return Err(Error::at(file)(format!(
                "it would be taken for a frame of `{name}`; save it elsewhere"
            )));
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
