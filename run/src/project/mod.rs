//! A checked model with its settings, and how a run is launched from it.

mod launch;
mod nodes;
mod plan;
mod resume;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use camelot_rasters::align::files_behind;
use camelot_rasters::file_and_part;
use camelot_runtime::Checkpoint;
use camelot_runtime::files::{Inputs, Layer, check_model, read_source};
use carpet_lang::ir::Model;

use crate::config::extension::{drives_substate, extended};
use crate::config::parameters::{
    check_macros_are_no_parameters, check_macros_are_used, overridden,
};
use crate::config::world::{Geometry, geometry};
use crate::config::{Config, FIXED, Settings};
use crate::context::{Context, Message};
use crate::error::{Error, Result};
use crate::io::digest::digest;
use crate::run::Run;

/// A checked model with its settings, from which runs can be launched.
#[derive(Clone)]
pub struct Project {
    /// The model, as it is at the start.
    pub model: Arc<Model>,
    /// The file of the model, or the checkpoint.
    pub path: PathBuf,
    /// The settings of the flags and the run file. Those of a checkpoint come in at the launch.
    pub settings: Settings,
    /// Whether to record the time along with the records, even if the clock has no unit.
    pub records_time: bool,
    /// The run file, or else `path`.
    given: PathBuf,
    checkpoint: Option<Arc<OpenCheckpoint>>,
}

/// The checkpoint that a project goes on from.
struct OpenCheckpoint {
    geometry: Geometry,
    /// The first launch takes this. Any later launch opens the file again.
    unused: Mutex<Option<Checkpoint>>,
}

impl OpenCheckpoint {
    fn new(checkpoint: Checkpoint) -> Arc<OpenCheckpoint> {
        let (world, georef) = (checkpoint.world().clone(), checkpoint.georef().cloned());
        let geometry = Geometry { world, georef };
        Arc::new(OpenCheckpoint { geometry, unused: Mutex::new(Some(checkpoint)) })
    }

    fn take(&self, path: &Path) -> Result<Checkpoint> {
        match self.unused.lock().ok().and_then(|mut unused| unused.take()) {
            Some(checkpoint) => Ok(checkpoint),
            None => Ok(Checkpoint::open(path)?),
        }
    }
}

impl Project {
    /// From a model, a run file or a checkpoint, with flags that override the file's settings.
    pub fn open(given: &Path, flags: Settings, context: &Context) -> Result<Project> {
        let (path, settings) = flags.resolve(given)?;
        let project = match Checkpoint::is_one(&path) {
            true => Project::of_checkpoint(&path, settings),
            false => Project::of_source(&path, &read_source(&path)?, settings, context),
        };
        let mut project = Project { given: given.into(), ..project? };
        // `--save` replaces a run file's `every`, unless the steps land on it.
        if project.model.reads_next_time && project.settings.every.is_none() {
            project.settings.every = Settings::default().resolve(given)?.1.every;
        }
        Ok(project)
    }

    /// From a text that stands for the file at `path`.
    pub fn of_source(
        path: &Path,
        text: &str,
        settings: Settings,
        context: &Context,
    ) -> Result<Project> {
        let checked = check_model(path, text, &settings.define);
        if checked.is_err()
            && let Ok((plain, _)) = check_model(path, text, &[])
        {
            check_macros_are_no_parameters(&plain, &settings.define)?;
        }
        let (model, warnings) = checked.map_err(|it| Error::Model(it.into()))?;
        check_macros_are_used(&model.sources, &settings.define)?;
        warnings.iter().for_each(|each| (context.listener)(Message::Warning(each, &model.sources)));
        Ok(Project::of_model(path, model.into(), settings))
    }

    /// From a checked model that stands for the file at `path`.
    pub fn of_model(path: &Path, model: Arc<Model>, settings: Settings) -> Project {
        Project {
            model,
            given: path.into(),
            path: path.into(),
            settings,
            records_time: false,
            checkpoint: None,
        }
    }

    /// To go on from a checkpoint.
    pub fn of_checkpoint(path: &Path, settings: Settings) -> Result<Project> {
        let (given, fixed) = (settings.given()?, FIXED.map(|flag| flag.replace('_', "-")));
        if let Some(flag) = fixed.iter().find(|flag| !given[flag].is_null()) {
            return Err(Error::Usage(format!("`--{flag}` is settled by the checkpoint")));
        }
        let checkpoint = Checkpoint::open(path)?;
        let (model, checkpoint) =
            (checkpoint.model().clone(), Some(OpenCheckpoint::new(checkpoint)));
        Ok(Project {
            model,
            given: path.into(),
            path: path.into(),
            settings,
            records_time: false,
            checkpoint,
        })
    }

    /// Whether it goes on from a checkpoint.
    pub fn is_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// The size, edges and map of its grid, for which only the heads of the inputs are read.
    pub fn geometry(&self) -> Result<Geometry> {
        if let Some(checkpoint) = &self.checkpoint {
            return Ok(checkpoint.geometry.clone());
        }
        Ok(self.clone().open_inputs(&Config::new(&self.settings))?.1)
    }

    /// The same project, with the series of its gauges and of the time in its model.
    pub fn extended(mut self) -> Result<Project> {
        self.open_inputs(&Config::new(&self.settings)).map(|_| self)
    }

    /// Reads the heads of the inputs, and extends the model for the grid that they give.
    fn open_inputs(&mut self, config: &Config) -> Result<(Inputs, Geometry)> {
        self.model = overridden(&self.model, &config.parameters.define, &config.parameters.set)?;
        let inputs = Inputs::open(&self.model, &config.inputs.files)?;
        let mut geometry = geometry(&self.model, &self.path, &config.world, &inputs)?;
        self.model = extended(&self.model, config, &geometry, self.records_time)?;
        let (model, loaded) = (&self.model, &mut geometry.world.loaded);
        loaded.resize(model.substates.len(), false);
        for (name, _) in config.parameters.series.iter().filter(|it| drives_substate(model, &it.0))
        {
            loaded[Layer::find(model, name)?.substate] = true;
        }
        Ok((inputs, geometry))
    }

    /// Every file that it reads, apart from the model's own.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = if self.is_checkpoint() { vec![self.path.clone()] } else { Vec::new() };
        let note = |name: &Path| {
            inputs.extend(files_read(name));
            name.to_owned()
        };
        Settings { grid: None, ..self.settings.clone() }.map_paths(note, Path::to_owned);
        inputs
    }

    /// The digest of the model and of the settings that decide each step's result. Inputs count by name.
    pub fn digest(&self) -> Result<String> {
        digest(&self.model, &self.settings)
    }
}

/// The files behind the name of an input, which may be a pattern and may end in a part.
pub fn files_read(name: &Path) -> Vec<PathBuf> {
    files_behind(&file_and_part(name).0)
}

impl Run {
    /// Loads a model, a run file or a checkpoint. The settings override those in the file.
    pub fn open(file: impl AsRef<Path>, settings: Settings) -> Result<Run> {
        let context = Context::default();
        Project::open(file.as_ref(), settings, &context)?.launch(context)
    }

    /// Loads a model from its text. `name` is for messages, and for finding included files.
    pub fn of_source(name: impl AsRef<Path>, text: &str, settings: Settings) -> Result<Run> {
        let context = Context::default();
        Project::of_source(name.as_ref(), text, settings, &context)?.launch(context)
    }
}
