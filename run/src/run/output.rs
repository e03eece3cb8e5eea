//! Where the model's text and files go, and outputs that a front end asks for on the way.

use std::path::{Path, PathBuf};

use camelot_runtime::files::{Appearance, Outputs, real_path};

use super::{Run, records};
use crate::error::{Error, Result};
use crate::io::clashes::check_sidecars;

impl Run {
    /// Discards whatever the model prints or writes from now on.
    pub fn mute(&mut self) {
        self.simulation.mute();
    }

    /// Sends what the model prints to a file of this name in the output folder.
    pub fn print_to_file(&mut self, name: &Path) -> Result {
        Ok(self.simulation.print_to_file(name)?)
    }

    /// Cuts the files that the model has written back to what they held when the run began.
    pub fn reopen_files(&mut self) -> Result {
        Ok(self.simulation.reopen_files()?)
    }

    /// Writes the recorded series as CSV.
    pub fn write_records(&self, path: &Path) -> Result {
        Ok(camelot_rasters::write_file(path, |file| {
            records::write(file, &self.simulation, self.calendar())
        })?)
    }

    /// What [`Self::write_records`] writes.
    pub fn records_as_csv(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        records::write(&mut text, &self.simulation, self.calendar())?;
        Ok(text)
    }

    /// Saves a substate now. A picture looks as the settings say.
    pub fn save(&mut self, name: &str, path: &Path) -> Result {
        let output = [real_path(path)];
        if self.files_read.contains(&output[0]) {
            return Err(Error::Fault(format!(
                "{} is an input of this run, and would be lost",
                path.display()
            )));
        }
        check_sidecars(&self.files_read, &output, &output, |a, b| a == b)?;
        let mut outputs =
            self.open_outputs(&[(name.into(), path.into())], &self.config.outputs.appearance)?;
        self.finish_outputs(&mut outputs)
    }

    /// Checks and prepares outputs beyond those in the settings. Each is a substate and its file.
    pub fn open_outputs(
        &self,
        files: &[(String, PathBuf)],
        appearance: &Appearance,
    ) -> Result<Outputs> {
        Ok(Outputs::new(self.model(), self.world(), self.georef(), files, appearance)?)
    }

    /// Adds the present step to those of the outputs that take frames.
    pub fn save_frame(&mut self, outputs: &mut Outputs) -> Result {
        let stamp = self.time_stamp();
        Ok(outputs.save_frame(&mut self.simulation, &stamp)?)
    }

    /// Writes the present step to the outputs, and completes them.
    pub fn finish_outputs(&mut self, outputs: &mut Outputs) -> Result {
        let stamp = self.time_stamp();
        Ok(outputs.finish(&mut self.simulation, &stamp, false)?)
    }
}
