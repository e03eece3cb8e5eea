//! From a checkpoint to a loaded run.

use std::path::PathBuf;
use std::time::Instant;

use camelot_rasters::align::files_of;
use camelot_runtime::Checkpoint;

use super::nodes::launch;
use super::{OpenCheckpoint, Project, files_read};
use crate::config::extension::drives_substate;
use crate::config::world::Geometry;
use crate::config::{Config, Settings};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::interventions::{Action, Intervention};
use crate::io::file_stamps::FileStamps;
use crate::io::label::{file_stamps_of, settings_of, spans_of};
use crate::run::Run;

impl Project {
    /// Goes on from the restart file, if it belongs to this run.
    pub(super) fn restart(
        self,
        file: PathBuf,
        context: &mut Context,
        began: Instant,
    ) -> Result<Run> {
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

    pub(super) fn restore(
        mut self,
        checkpoint: Checkpoint,
        context: &mut Context,
        began: Instant,
    ) -> Result<Run> {
        let (step, given) = (checkpoint.step(), self.take_settings_of(&checkpoint, context)?);
        let is_kept = |name: &str| given.series.iter().chain(&given.set).all(|it| it.0 != name);
        let config = Config::new(&self.settings);
        let geometry =
            Geometry { world: checkpoint.world().clone(), georef: checkpoint.georef().cloned() };
        let mut plan = self.plan(&config, &geometry, step, None, context)?;
        for span in spans_of(&checkpoint)? {
            if is_kept(&span.name)
                && !drives_substate(&self.model, &span.name)
                && !given.hold.contains(&span.name)
            {
                plan.timeline.add_span(span, config.steps)?;
            }
        }
        let Geometry { world, georef } = geometry;
        let animations = checkpoint.animations().to_vec();
        let journal = checkpoint.file_journal().map(|it| it.clone().for_checkpoint(&self.path));
        let mut warm_cluster = launch(&config, context, self.model.clone(), world, step)?;
        checkpoint.restore(&mut warm_cluster.simulation)?;
        let is_restart = self.settings.restart_file.as_ref() == Some(&self.path);
        let mut run = self.into_run(config, warm_cluster, &mut plan, georef, context, began)?;
        run.set_timetable()?;
        run.refuse_times_before(run.time(), &given)?;
        run.assume_frames(is_kept)?;
        if !is_restart {
            run.checkpoints.note_another();
        }
        if let Some(journal) = journal {
            run.checkpoints.keep_journal(journal, &mut run.simulation);
        }
        let incomplete = run.outputs.resume(&animations, run.simulation.world())?;
        run.simulation.reopen_files()?;
        for path in incomplete {
            let lack =
                "no longer has the frames from before the checkpoint, so it gets only later ones";
            run.warn(format!("{} {lack}", path.display()));
        }
        let is_changed = !given.set.is_empty() || given.at.iter().any(|each| each.step == step);
        let wants_steps = given.steps.is_some_and(|steps| steps > step) || given.until.is_some();
        if run.simulation.is_aborted() && is_changed {
            run.simulation.go_on_after_abort()?;
        } else if run.simulation.is_aborted() && wants_steps && !is_restart {
            run.warn(format!(
                "the model has ended the run at step {step} with `cpt_abort`, so no step is taken. \
                 It goes on if `--set` changes a parameter"
            ));
        }
        plan.parameters.apply(&mut run.simulation)?;
        run.set_timetable()?;
        if !given.series.is_empty() {
            run.simulation.drive_now()?;
        }
        Ok(run)
    }

    /// Adds the checkpoint's settings to the project's own. Gives what the latter had that is new.
    fn take_settings_of(&mut self, checkpoint: &Checkpoint, context: &Context) -> Result<Settings> {
        let (step, mut kept, mut given) =
            (checkpoint.step(), settings_of(checkpoint)?, self.settings.clone());
        self.model = checkpoint.model().clone();
        given.until.take_if(|until| kept.until.as_ref() == Some(until));
        let texts = Intervention::texts(&given.at);
        kept.at.retain(|each| !texts.contains(&each.to_string()));
        kept.at_times
            .retain(|each| given.at_times.iter().all(|it| it.to_string() != each.to_string()));
        if context.is_watched {
            kept = Settings { steps: None, at: Vec::new(), ..kept.without_outputs(&self.model) };
        }
        let is_kept = |name: &str| given.series.iter().all(|it| it.0 != name);
        check_inputs(&kept, &file_stamps_of(checkpoint)?, step, is_kept)?;
        let is_settled = |name: &&String| is_kept(name) || drives_substate(&self.model, name);
        if let Some(name) =
            given.interpolate.iter().filter(is_settled).find(|it| !kept.interpolate.contains(it))
        {
            return Err(Error::Usage(format!(
                "the checkpoint has settled that `{name}` is not interpolated"
            )));
        }
        // `--save` replaces the checkpoint's `every`, unless the steps land on it.
        let landed_on = kept.every.filter(|_| self.model.reads_next_time);
        self.settings = std::mem::take(&mut self.settings).over(kept);
        self.settings.every = self.settings.every.or(landed_on);
        let mut steps = self.settings.at.iter().map(|each| each.step).chain(self.settings.steps);
        match steps.find(|&each| each < step) {
            Some(earlier) => Err(Error::Fault(format!(
                "{} is at step {step}, which is past {earlier}",
                self.path.display()
            ))),
            None => Ok(given),
        }
    }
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
