//! When a run writes a checkpoint, and what it keeps of its settings.

use std::path::{Path, PathBuf};
use std::time::Instant;

use camelot_rasters::Georef;
use camelot_runtime::files::{Outputs, real_path};
use camelot_runtime::{Checkpoint, Label, Saved, Simulation};
use camelot_scheduler::{Kind, Scheduler};

use crate::error::{Error, Result};
use crate::settings::Settings;

/// Until one has been timed, a checkpoint is taken to cost so many seconds, and for each byte.
const GUESSED_COST: [f64; 2] = [2e-3, 1e-9];
const DUE: &str = "it was due";

pub struct Checkpoints {
    path: PathBuf,
    /// Where an interrupt leaves the run, if `--restart-file` says.
    restart_file: Option<PathBuf>,
    label: Label,
    purpose: Purpose,
    every: Option<i32>,
    /// When the last was begun, and what it cost.
    last: (Instant, f64),
    saved_at: Option<i32>,
    /// Whether nobody has intervened since.
    is_current: bool,
    /// Whether the user has been given the file, which then stays.
    is_claimed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    None,
    /// A run on a grid keeps them unasked, for as long as it lasts.
    Healing,
    AskedFor,
}

impl Checkpoints {
    pub fn new(
        settings: &Settings,
        scheduler: &Scheduler,
        simulation: &mut Simulation,
        georef: Option<Georef>,
    ) -> Result<Checkpoints> {
        let purpose = match settings.checkpoint.is_some() || settings.checkpoint_every.is_some() {
            true => Purpose::AskedFor,
            false if settings.restart_file.is_some() || scheduler.is_spread(simulation) => {
                Purpose::Healing
            }
            false => Purpose::None,
        };
        let model = simulation.model();
        let restart_file = settings.restart_file.clone();
        let named = settings
            .checkpoint
            .clone()
            .or(restart_file.clone().filter(|_| purpose == Purpose::Healing));
        let path = named.unwrap_or_else(|| {
            // Nobody named this file, so it must not take the place of one that is there.
            let folder = settings.out.clone().unwrap_or_default();
            let stem = Path::new(&model.sources.files[0].name)
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            let names = (1..).map(|number| {
                if number == 1 { format!("{stem}.ckpt") } else { format!("{stem}-{number}.ckpt") }
            });
            names
                .map(|name| folder.join(name))
                .find(|path| Checkpoint::is_free(path))
                .unwrap_or_default()
        });
        if purpose == Purpose::AskedFor {
            camelot_rasters::check_file(&path)?;
        }
        if settings
            .checkpoint
            .as_deref()
            .is_some_and(|it| Some(real_path(it)) == restart_file.as_deref().map(real_path))
        {
            return Err(Error::Usage(
                "`--restart-file` goes when the run ends, so it cannot be the `--checkpoint`"
                    .into(),
            ));
        }
        check_replaceable(&path)?;
        let bytes = model.cell_bytes() * simulation.cell_count();
        Ok(Checkpoints {
            path,
            restart_file,
            label: Label { georef, settings: serde_json::to_value(settings.for_resuming())? },
            purpose,
            every: settings.checkpoint_every,
            last: (Instant::now(), GUESSED_COST[0] + GUESSED_COST[1] * bytes as f64),
            saved_at: None,
            is_current: true,
            is_claimed: purpose == Purpose::AskedFor,
        })
    }

    /// The interventions have changed.
    pub fn relabel(&mut self, settings: &Settings) -> Result {
        self.is_current = false;
        self.label.settings = serde_json::to_value(settings.for_resuming())?;
        Ok(())
    }

    /// The next step after `step` that must have a checkpoint.
    pub fn next(&self, step: i32) -> i32 {
        self.every.map_or(i32::MAX, |every| (step / every + 1).saturating_mul(every))
    }

    pub fn write_requested(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
    ) -> Result {
        for path in simulation.take_requested_saves() {
            self.wait(simulation, scheduler)?;
            log(
                scheduler,
                &simulation.save_checkpoint(&path, &self.label)?,
                "the model called cpt_save",
            );
        }
        Ok(())
    }

    /// Begins the one that is due, if any. It is written while the steps go on.
    pub fn attend(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        outputs: &mut Outputs,
    ) -> Result {
        let polled = simulation.poll_checkpoint();
        self.hear(polled, simulation, scheduler)?;
        let is_due = match self.every {
            _ if self.purpose == Purpose::None || self.saved_at == Some(simulation.step()) => false,
            Some(every) => simulation.step() % every == 0,
            None => {
                !simulation.is_checkpointing()
                    && self.last.0.elapsed().as_secs_f64()
                        >= scheduler.checkpoint_interval(self.last.1)
            }
        };
        if is_due {
            self.make_way(simulation, scheduler, outputs)?;
            let begun = simulation.begin_checkpoint(&self.path, &self.label);
            self.hear(begun, simulation, scheduler)?;
        }
        Ok(())
    }

    /// Waits for the one in hand.
    pub fn wait(&mut self, simulation: &mut Simulation, scheduler: &Scheduler) -> Result {
        let finished = simulation.finish_checkpoint();
        self.hear(finished, simulation, scheduler)
    }

    /// Writes the run's own checkpoint, and gives its path.
    pub fn save(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        outputs: &mut Outputs,
        reason: &str,
    ) -> Result<PathBuf> {
        self.make_way(simulation, scheduler, outputs)?;
        if self.saved_at != Some(simulation.step())
            || !std::mem::replace(&mut self.is_current, true)
        {
            log(scheduler, &simulation.save_checkpoint(&self.path, &self.label)?, reason);
        }
        (self.saved_at, self.is_claimed) = (Some(simulation.step()), true);
        Ok(self.path.clone())
    }

    /// As [`Self::save`], but into the restart file if there is one.
    pub fn save_for_later(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        outputs: &mut Outputs,
        reason: &str,
    ) -> Result<PathBuf> {
        let Some(file) = self.restart_file.clone().filter(|file| *file != self.path) else {
            return self.save(simulation, scheduler, outputs, reason);
        };
        self.make_way(simulation, scheduler, outputs)?;
        log(scheduler, &simulation.save_checkpoint(&file, &self.label)?, reason);
        Ok(file)
    }

    /// One beside the run's own.
    pub fn save_as(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        path: &Path,
        settings: &Settings,
    ) -> Result {
        check_replaceable(path)?;
        self.wait(simulation, scheduler)?;
        let settings = serde_json::to_value(settings.for_resuming())?;
        let label = Label { georef: self.label.georef.clone(), settings };
        log(scheduler, &simulation.save_checkpoint(path, &label)?, "it was asked for");
        Ok(())
    }

    pub fn save_last(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        outputs: &mut Outputs,
    ) -> Result {
        match self.purpose {
            Purpose::AskedFor => {
                self.save(simulation, scheduler, outputs, "the run ended").map(drop)
            }
            _ => Ok(()),
        }
    }

    /// One that nobody asked for goes when the run has succeeded, and is pointed out otherwise.
    pub fn wind_up(&self, outcome: &Result) -> Option<String> {
        let unclaimed = self.saved_at.filter(|_| !self.is_claimed);
        if outcome.is_err() {
            return unclaimed
                .map(|step| format!("{} has the run at step {step}", self.path.display()));
        }
        let needless = unclaimed.map(|_| &self.path).into_iter().chain(&self.restart_file);
        needless.for_each(|path| Checkpoint::remove(path));
        None
    }

    fn make_way(
        &mut self,
        simulation: &mut Simulation,
        scheduler: &Scheduler,
        outputs: &mut Outputs,
    ) -> Result {
        self.wait(simulation, scheduler)?;
        outputs.flush()?;
        self.last.0 = Instant::now();
        Ok(())
    }

    fn hear(
        &mut self,
        outcome: camelot_runtime::Result<Option<Saved>>,
        simulation: &Simulation,
        scheduler: &Scheduler,
    ) -> Result {
        match outcome {
            Ok(None) => {}
            Ok(Some(saved)) => {
                log(scheduler, &saved, DUE);
                self.restart_file
                    .iter()
                    .filter(|it| **it != saved.path)
                    .for_each(|it| link(&saved.path, it));
                (self.saved_at, self.last.1) = (Some(saved.step), saved.cost);
            }
            // A folder that takes none is no reason to give up a run that asked for none.
            Err(error @ camelot_runtime::Error::File { .. })
                if self.purpose == Purpose::Healing =>
            {
                let reason = format!("{error}; the run goes on without checkpoints");
                scheduler.log(simulation.step(), Kind::Warning, reason, None);
                self.purpose = Purpose::None;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Where there are no hard links, only signals renew the restart file.
fn link(checkpoint: &Path, restart_file: &Path) {
    let draft = restart_file.with_added_extension("link");
    let _ = std::fs::hard_link(real_path(checkpoint), &draft)
        .and_then(|()| std::fs::rename(&draft, restart_file));
}

fn check_replaceable(path: &Path) -> Result {
    match path.exists() && !Checkpoint::is_one(path) {
        true => {
            Err(Error::Fault(format!("{} is not a checkpoint, and would be lost", path.display())))
        }
        false => Ok(()),
    }
}

fn log(scheduler: &Scheduler, saved: &Saved, reason: &str) {
    scheduler.log(
        saved.step,
        Kind::Checkpoint,
        reason.into(),
        Some(saved.path.to_string_lossy().into()),
    );
}
