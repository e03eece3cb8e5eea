//! Writes files of the run as it stands, or of a stretch of its steps.

use std::path::PathBuf;

use camelot_run::{Result, Settings};
use camelot_runtime::files::{Appearance, Outputs, numbered};

use super::Tone;
use super::driver::{Driver, Motion};

pub enum Export {
    /// Substates as rasters or pictures.
    Grids(Vec<(String, PathBuf)>, Appearance),
    /// A frame at every so many steps, from the first to the present one.
    Animation((String, PathBuf), Appearance, i32),
    Records(PathBuf),
    /// With the settings that it is to resume under.
    Checkpoint(PathBuf, Box<Settings>),
}

pub struct Film {
    outputs: Outputs,
    file: PathBuf,
    every: i32,
    last: i32,
}

impl Driver<'_> {
    pub fn export(&mut self, export: Export) -> Result {
        self.launcher.mailbox.busy(Some("Writing"));
        let files = match export {
            Export::Grids(files, appearance) => {
                self.outputs(&files, &appearance)?.finish(self.run.simulation())?;
                files.iter().map(|(_, file)| numbered(file, self.run.step())).collect()
            }
            Export::Animation(grid, appearance, every) => {
                let outputs = self.outputs(std::slice::from_ref(&grid), &appearance)?;
                self.film = Some(Film { outputs, file: grid.1, every, last: self.run.step() });
                self.motion = Motion::Seeking(self.history.first);
                vec![]
            }
            Export::Records(file) => {
                camelot_run::write_records(&file, self.run.simulation())?;
                vec![file]
            }
            Export::Checkpoint(file, settings) => {
                let Settings { clock, boundary, at, .. } = self.run.settings().clone();
                let steps = settings.steps.map(|steps| steps.max(self.run.step()));
                self.run
                    .checkpoint_to(&file, &Settings { steps, clock, boundary, at, ..*settings })?;
                vec![file]
            }
        };
        self.launcher.mailbox.busy(None);
        files.iter().for_each(|file| self.wrote(file));
        Ok(())
    }

    fn outputs(&mut self, files: &[(String, PathBuf)], appearance: &Appearance) -> Result<Outputs> {
        let (georef, simulation) = (self.run.georef().cloned(), self.run.simulation());
        Ok(Outputs::new(
            simulation.model(),
            simulation.world(),
            georef.as_ref(),
            files,
            appearance,
        )?)
    }

    /// Takes the frame that the run has come to, if it is being filmed, and sends it to the next.
    pub fn shoot(&mut self) -> Result {
        let Some(mut film) = self.film.take() else { return Ok(()) };
        if self.run.step() >= film.last || self.run.simulation().is_aborted() {
            film.outputs.finish(self.run.simulation())?;
            self.wrote(&film.file);
            return Ok(());
        }
        film.outputs.save_frame(self.run.simulation())?;
        self.motion = Motion::Seeking(film.last.min(self.run.step().saturating_add(film.every)));
        self.film = Some(film);
        Ok(())
    }

    fn wrote(&self, file: &std::path::Path) {
        self.launcher.mailbox.say(Tone::Note, format!("Wrote {}", file.display()));
    }
}
