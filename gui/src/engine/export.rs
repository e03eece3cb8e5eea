//! Writes files of the run as it stands, or of a stretch of its steps.

use std::path::{Path, PathBuf};

use camelot_rasters::{Band, Layout, Look, Summary};
use camelot_run::{Error, Result, Settings};
use camelot_runtime::files::{Appearance, Layer, Outputs, frame_name, real_path};
use camelot_runtime::{Distribution, Stride};

use super::MessageKind;
use super::driver::{Driver, Motion};
use super::film::{Figure, Filming};
use super::tables::{write_profile, write_totals};

const NO_VIEW: &str = "nothing is in view yet";

pub enum Export {
    /// Substates as rasters or pictures.
    Grids(Vec<(String, PathBuf)>, Appearance),
    /// In one dimension, a picture of the space-time diagram.
    Diagram((String, PathBuf), Appearance),
    /// A frame at every so many steps, from the first to the present one.
    Animation((String, PathBuf), Appearance, i32),
    Figure(Box<Figure>),
    Records(PathBuf),
    /// Along the line that is in view.
    Profile(PathBuf),
    Totals(PathBuf),
    /// With the settings that it is to resume under.
    Checkpoint(PathBuf, Box<Settings>),
}

impl Export {
    fn files(&self) -> Vec<&PathBuf> {
        match self {
            Export::Grids(grids, _) => grids.iter().map(|grid| &grid.1).collect(),
            Export::Diagram((_, file), _)
            | Export::Animation((_, file), ..)
            | Export::Records(file)
            | Export::Profile(file)
            | Export::Totals(file)
            | Export::Checkpoint(file, _) => vec![file],
            Export::Figure(figure) => vec![&figure.file],
        }
    }
}

/// An export that takes the run through its steps.
pub enum Recording {
    Animation(Box<Animation>),
    Figure(Box<Filming>),
}

pub struct Animation {
    outputs: Outputs,
    file: PathBuf,
    every: i32,
    last: i32,
}

impl Driver<'_> {
    pub fn export(&mut self, export: Export) -> Result {
        export.files().into_iter().try_for_each(|file| self.refuse_input(file))?;
        self.launcher.mailbox.busy(Some("Writing"));
        let files = match export {
            Export::Grids(files, appearance) => {
                let mut outputs = self.run.open_outputs(&files, &appearance)?;
                self.run.finish_outputs(&mut outputs)?;
                files.iter().map(|(_, file)| frame_name(file, &self.run.time_stamp())).collect()
            }
            Export::Diagram((name, file), appearance) => {
                let file = frame_name(&file, &self.run.time_stamp());
                self.write_diagram(&name, &file, &appearance)?;
                vec![file]
            }
            Export::Animation(grid, appearance, every) => {
                let outputs = self.run.open_outputs(std::slice::from_ref(&grid), &appearance)?;
                let animation = Animation { outputs, file: grid.1, every, last: self.run.step() };
                self.recording = Some(Recording::Animation(animation.into()));
                self.motion = Motion::Seeking(self.history.first);
                vec![]
            }
            Export::Figure(figure) => {
                self.begin_figure(*figure);
                vec![]
            }
            Export::Profile(file) => {
                let viewport =
                    self.watcher.viewport.as_ref().ok_or_else(|| Error::at(&file)(NO_VIEW))?;
                write_profile(&mut self.run, viewport, &file)?;
                vec![file]
            }
            Export::Totals(file) => {
                let viewport =
                    self.watcher.viewport.as_ref().ok_or_else(|| Error::at(&file)(NO_VIEW))?;
                write_totals(&mut self.run, viewport, &file)?;
                vec![file]
            }
            Export::Records(file) => {
                self.run.write_records(&file)?;
                vec![file]
            }
            Export::Checkpoint(file, settings) => {
                let Settings { clock, boundary, at, out, .. } = self.run.settings().clone();
                // The checkpoint has the lengths of the files in the folder that the model writes to.
                let out = if self.launcher.has_files { out } else { settings.out.clone() };
                let steps = settings.steps.map(|steps| steps.max(self.run.step()));
                self.run.checkpoint_to(
                    &file,
                    &Settings { steps, clock, boundary, at, out, ..*settings },
                )?;
                vec![file]
            }
        };
        self.launcher.mailbox.busy(None);
        files.iter().for_each(|file| self.wrote(file));
        Ok(())
    }

    /// Going back reads the inputs again, so they must stay as they are.
    pub(super) fn refuse_input(&self, file: &Path) -> Result {
        let (project, file) = (&self.launcher.project, frame_name(file, &self.run.time_stamp()));
        let sources = project.model.sources.files.iter().skip(1);
        let mut inputs = project.inputs();
        inputs.extend(sources.map(|source| project.path.with_file_name(&source.name)));
        inputs.extend(self.compared_files.iter().flat_map(|name| camelot_run::files_read(name)));
        inputs.extend([project.path.clone(), self.launcher.opened.clone()]);
        match inputs.iter().any(|input| real_path(input) == real_path(&file)) {
            true => Err(Error::at(&file)("it is an input of this run, and would be lost")),
            false => Ok(()),
        }
    }

    fn write_diagram(&mut self, name: &str, file: &Path, appearance: &Appearance) -> Result {
        let (xs, width) = (self.watcher.kept_cells(&self.run), self.run.size()[0]);
        let layer = Layer::single(self.run.model(), name)?;
        let no_rows = || Error::at(file)("the diagram has no rows yet");
        let diagram = self.watcher.diagram.as_ref().ok_or_else(no_rows)?;
        let steps = diagram.steps();
        let (first, last) = steps.first().zip(steps.last()).ok_or_else(no_rows)?;
        let mut caption = format!("steps {first} to {last}");
        if xs.count < width {
            caption +=
                &format!(", x {} to {}", xs.first + 1, xs.first + (xs.count - 1) * xs.step + 1);
        }
        let fixed = appearance.ranges.iter().find(|range| range.0 == name).map(|range| range.1);
        let look = Look {
            title: name.into(),
            caption,
            colours: appearance.colours,
            range: fixed.or(self.run.colour_range(layer.substate)),
            threshold: appearance.thresholds.iter().find(|it| it.0 == name).map(|it| it.1),
            logarithmic: appearance.logarithmic.iter().any(|it| it == name),
            ..Look::default()
        };
        let (shape, kind) = (vec![steps.len(), xs.count], layer.kind());
        let layout = Layout {
            shape,
            components: None,
            kind,
            georef: None,
            description: None,
            look,
            compression: appearance.compression,
        };
        let sampled = diagram.sampled(name, [xs, Stride::all(steps.len())]);
        let mut values = vec![0; sampled.values.len() * layer.ty.bytes()];
        for (slot, &value) in values.chunks_mut(layer.ty.bytes()).zip(&sampled.values) {
            layer.ty.store(layer.ty.of_f64(value), slot);
        }
        let missing: Vec<_> = sampled.outside.iter().map(|&flag| flag == 1).collect();
        let Distribution { min, max, .. } = diagram.range(name);
        let summary = Summary { min, max, any_missing: missing.contains(&true) };
        let mut writer = camelot_rasters::create(file, &layout, &summary)?;
        writer.write(&Band { values, missing })?;
        Ok(writer.finish()?)
    }

    /// Takes the frame that the run has come to, if it is being filmed, and sends it to the next.
    pub fn record_frame(&mut self) {
        let taken = match self.recording.take() {
            Some(Recording::Animation(animation)) => self.animate(animation),
            Some(Recording::Figure(filming)) => self.film(filming),
            None => Ok(()),
        };
        if let Err(error) = taken {
            self.launcher.mailbox.post(MessageKind::Error, error.to_string());
        }
    }

    fn animate(&mut self, mut recording: Box<Animation>) -> Result {
        if self.run.step() >= recording.last || self.run.is_aborted() {
            self.run.finish_outputs(&mut recording.outputs)?;
            self.wrote(&recording.file);
            return Ok(());
        }
        self.run.save_frame(&mut recording.outputs)?;
        self.motion =
            Motion::Seeking(recording.last.min(self.run.step().saturating_add(recording.every)));
        self.recording = Some(Recording::Animation(recording));
        Ok(())
    }

    pub(super) fn wrote(&self, file: &Path) {
        self.launcher.mailbox.post(MessageKind::Done, format!("Wrote {}", file.display()));
    }
}
