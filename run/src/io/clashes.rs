//! Refuses a run whose outputs would replace its inputs, each other, or the sidecars of either.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::{is_picture, is_stack, is_stream, sidecar_names};
use camelot_runtime::files::{Inputs, frame_step, has_placeholder, is_frame_name, real_path};
use carpet_lang::ir::Model;

use crate::config::OutputConfig;
use crate::error::{Error, Result};

/// What a run reads and writes.
pub struct RunFiles<'a> {
    pub outputs: &'a OutputConfig,
    pub last_step: Option<i32>,
    /// Whether frames are timed by a parameter, and so can fall on any step.
    pub has_clock: bool,
    /// The models that the run goes through.
    pub models: &'a [Arc<Model>],
    pub first_step: i32,
    pub inputs: &'a [PathBuf],
    /// The inputs that are loaded into substates, unless the run goes on from a checkpoint.
    pub grids: Option<&'a Inputs>,
}

impl RunFiles<'_> {
    pub fn check(&self) -> Result {
        let written: Vec<_> = self.outputs.written.iter().collect();
        for (index, &output) in written.iter().enumerate().filter(|(_, it)| !is_stream(it)) {
            let replaced = self.inputs.iter().find(|input| self.may_write(output, input));
            if let Some(input) = replaced.filter(|input| !self.renews(index, input)) {
                let problem = "is an input of this run, and would be lost";
                return Err(Error::Fault(format!("{} {problem}", input.display())));
            }
            // Several substates can share a stack.
            let substate = |index: usize| self.outputs.save.get(index).map(|save| &save.0);
            let is_same = |&earlier: &usize| {
                let is_shared = is_stack(output)
                    && substate(index).is_some()
                    && substate(index) != substate(earlier);
                !is_shared
                    && (self.may_write(output, written[earlier])
                        || self.may_write(written[earlier], output))
            };
            if let Some(earlier) = (0..index).find(is_same) {
                return Err(Error::Fault(format!(
                    "{} would be saved twice",
                    written[earlier].display()
                )));
            }
        }
        let saved: Vec<_> = self.outputs.save.iter().map(|(_, file)| file.clone()).collect();
        check_sidecars(self.inputs, &self.outputs.written, &saved, |a, b| self.may_write(a, b))
    }

    /// Whether the output of this name, or one of its frames, can be that file.
    fn may_write(&self, output: &Path, file: &Path) -> bool {
        let is_timed = ["t", "date"].iter().any(|key| has_placeholder(output, Some(key)));
        let is_frame = |name: &Path| match is_timed {
            true => is_frame_name(output, name),
            false => frame_step(output, name).is_some_and(|step| self.may_save_at(step)),
        };
        let real = real_path(file);
        let frames =
            [file, &real].into_iter().filter(|name| is_frame(name)).filter_map(Path::file_name);
        real_path(output) == real
            || frames.into_iter().any(|name| real_path(&output.with_file_name(name)) == real)
    }

    fn may_save_at(&self, step: i32) -> bool {
        let (steps, every) = (self.last_step, self.outputs.every);
        let is_frame = every.is_some_and(|it| self.has_clock || f64::from(step) % it == 0.0);
        let is_later = step > self.first_step;
        // A checkpoint may be that of a run that has ended already.
        let may_abort = |model: &Arc<Model>| match is_later || self.grids.is_none() {
            true => model.calls_abort(),
            false => model.setup_calls_abort(),
        };
        (self.first_step..=steps.unwrap_or(i32::MAX)).contains(&step)
            && (Some(step) == steps || is_frame && is_later || self.models.iter().any(may_abort))
    }

    /// Whether this output is the last state of the very substate that the file holds, which is how
    /// one run hands a grid on to the next.
    fn renews(&self, output: usize, input: &Path) -> bool {
        let (Some((name, path)), Some(grids)) = (self.outputs.save.get(output), self.grids) else {
            return false;
        };
        let is_input = |file: &Path| real_path(file) == real_path(input);
        let uses = self.inputs.iter().filter(|file| is_input(file)).count();
        // A stack may have had other variables and frames.
        uses == 1
            && is_input(path)
            && !is_picture(path)
            && !is_stack(path)
            && grids.is_only_source(name, is_input)
    }
}

/// Refuses an output that has the name of a sidecar of an input or of a saved grid, and an input
/// that has such a name of a saved grid. `saved` are the grids among `written`, and `may_write`
/// says whether the output of the first name can be the second file.
pub fn check_sidecars(
    inputs: &[PathBuf],
    written: &[PathBuf],
    saved: &[PathBuf],
    may_write: impl Fn(&Path, &Path) -> bool,
) -> Result {
    let refuse = |file: &Path, grid: &Path| {
        let (file, grid) = (file.display(), grid.display());
        Err(Error::Fault(format!("{file} is the name of a sidecar of {grid}; choose another")))
    };
    for grid in inputs.iter().chain(saved) {
        for name in sidecar_names(grid) {
            let is_same = |it: &&PathBuf| may_write(it, &name) || may_write(&name, it);
            if let Some(output) = written.iter().find(|it| is_same(it) && !is_stream(it)) {
                return refuse(output, grid);
            }
        }
    }
    // Saving a grid renews or removes whatever has such a name.
    for grid in saved {
        for name in sidecar_names(grid) {
            if let Some(input) = inputs.iter().find(|it| may_write(&name, it)) {
                return refuse(input, grid);
            }
        }
    }
    Ok(())
}

/// A file, and the names that its sidecars would have.
pub fn with_sidecars(file: PathBuf) -> impl Iterator<Item = PathBuf> {
    sidecar_names(&file).into_iter().chain([file])
}
