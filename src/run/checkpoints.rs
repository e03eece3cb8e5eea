//! When a run writes a checkpoint, and what it keeps of its settings.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use camelot_rasters::Georef;
use camelot_runtime::{Checkpoint, Simulation};
use serde_json::{Value, json};

use super::settings::Settings;
use crate::messages::Outcome;

/// Without `--checkpoint-every`, the run goes on for this many times what the last one took.
const PATIENCE: u32 = 100;
const LEAST_INTERVAL: Duration = Duration::from_secs(30);

pub struct Checkpoints {
    path: PathBuf,
    is_asked_for: bool,
    every: Option<i32>,
    due: Instant,
    saved_at: Option<i32>,
    georef: Option<Georef>,
    settings: Value,
    /// For the report.
    pub events: Vec<Value>,
}

impl Checkpoints {
    pub fn new(settings: &Settings, model: &Path, georef: Option<Georef>) -> Outcome<Checkpoints> {
        let is_asked_for = settings.checkpoint.is_some() || settings.checkpoint_every.is_some();
        let path = settings.checkpoint.clone().unwrap_or_else(|| {
            // Nobody named this file, so it must not take the place of one that is there.
            let (folder, stem) = (
                settings.out.clone().unwrap_or_default(),
                model.file_stem().unwrap_or_default().to_string_lossy(),
            );
            let names = (1..).map(|number| {
                if number == 1 { format!("{stem}.ckpt") } else { format!("{stem}-{number}.ckpt") }
            });
            names.map(|name| folder.join(name)).find(|path| !path.exists()).unwrap_or_default()
        });
        if is_asked_for {
            camelot_rasters::check_file(&path)?;
        }
        if path.exists() && !Checkpoint::is_one(&path) {
            return Err(crate::messages::Failure::Fault(format!(
                "{} is not a checkpoint, and would be lost",
                path.display()
            )));
        }
        let (every, due) = (settings.checkpoint_every, Instant::now() + LEAST_INTERVAL);
        let settings = serde_json::to_value(settings.for_resuming())?;
        Ok(Checkpoints {
            path,
            is_asked_for,
            every,
            due,
            saved_at: None,
            georef,
            settings,
            events: Vec::new(),
        })
    }

    /// The next step after `step` that must have a checkpoint.
    pub fn next(&self, step: i32) -> i32 {
        self.every.map_or(i32::MAX, |every| (step / every + 1).saturating_mul(every))
    }

    pub fn write_requested(&mut self, simulation: &mut Simulation) -> Outcome {
        let paths = simulation.take_requested_saves();
        paths.iter().try_for_each(|path| self.write(simulation, path, "the model called cpt_save"))
    }

    /// Writes the one that the settings call for now, if any.
    pub fn attend(&mut self, simulation: &mut Simulation, is_last: bool) -> Outcome {
        let is_due =
            self.every.map_or(Instant::now() >= self.due, |every| simulation.step() % every == 0);
        if self.is_asked_for && (is_due || is_last) {
            self.save(simulation, if is_last { "the run ended" } else { "it was due" })?;
        }
        Ok(())
    }

    /// Writes the run's own checkpoint, and gives its path.
    pub fn save(&mut self, simulation: &mut Simulation, reason: &str) -> Outcome<PathBuf> {
        let (path, start) = (self.path.clone(), Instant::now());
        if self.saved_at.replace(simulation.step()) != Some(simulation.step()) {
            self.write(simulation, &path, reason)?;
            self.due = Instant::now() + LEAST_INTERVAL.max(start.elapsed() * PATIENCE);
        }
        Ok(path)
    }

    fn write(&mut self, simulation: &mut Simulation, path: &Path, reason: &str) -> Outcome {
        simulation.save_checkpoint(path, self.georef.as_ref(), self.settings.clone())?;
        self.events.push(json!({ "step": simulation.step(), "kind": "checkpoint", "reason": reason, "file": path.to_string_lossy() }));
        Ok(())
    }
}
