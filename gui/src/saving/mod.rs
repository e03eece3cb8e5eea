//! Writes a document as a model and a run file that `camelot run` takes.

mod relocate;
mod versions;

use std::path::{Path, PathBuf};

use camelot_run::{Action, Context, ExtraKeys, Intervention, Merged, Project, Result, Settings};
use camelot_runtime::files::{check_model, model_of, read_source, read_text, real_path};
use carpet_lang::source::{bytes_of, normalised};

use self::versions::keep_version;
pub use self::versions::{is_within, keep_copy};
use crate::document::{Document, Edited, Origin, file_name, is_version, sources_at};
use crate::prune::{prune_inputs, prune_outputs};

/// The steps of a run file whose run has no plan, has taken none and would never end.
pub const USUAL_STEPS: i32 = 1000;

pub enum Destination {
    /// The model's file alone.
    Model,
    /// That, and this run file for it.
    RunFile(PathBuf),
    /// This run file, with a model and outputs of its own.
    Copy(PathBuf),
}

/// What saving has made of a document.
pub struct Saved {
    pub sent: Document,
    /// Its settings with their new paths, but without what another program has changed.
    pub relocated: Settings,
    pub document: Document,
    /// Whether another program has changed the interventions.
    pub has_new_log: bool,
    pub warnings: Vec<String>,
}

impl Document {
    /// `furthest` is the last step that the run has reached.
    pub fn save(mut self, destination: Destination, furthest: i32) -> Result<Saved> {
        let (sent, mut warnings) = (self.clone(), Vec::new());
        self.read_rules();
        let edited = self.edited();
        let (path, is_copy) = match destination {
            Destination::Model => (None, false),
            Destination::RunFile(path) => (Some(path), false),
            Destination::Copy(path) => (Some(path), true),
        };
        let is_in_place = self.has_place()
            && self.run_file.as_deref().map(real_path) == path.as_deref().map(real_path);
        // A half-finished edit of the run file stops a save in place before anything is written.
        let found = match self.run_file.as_deref().filter(|file| file.exists()).map(read_run_file) {
            Some(found) if is_in_place => Some(found?),
            found => found.and_then(Result::ok),
        };
        if let Some(path) = &path {
            self.plan_steps(!is_in_place, furthest);
            if is_copy && !is_in_place {
                self.relocate(path)?;
            }
        }
        self.save_text(path.as_deref(), edited, &mut warnings)?;
        self.settings = comparable(self.settings);
        let (relocated, mut has_new_log) = (self.settings.clone(), false);
        if let Some(path) = path {
            has_new_log = self.save_run_file(&path, found, is_in_place, edited, &mut warnings)?;
            let context = Context::default();
            let project = Project::open(&path, Settings::default(), &context);
            if let Err(error) = project.and_then(|project| project.check(&context)) {
                let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
                warnings
                    .push(format!("{} is saved, but cannot run yet: {cause}", file_name(&path)));
            }
            self.run_file = Some(path);
        }
        Ok(Saved { sent, relocated, document: self, has_new_log, warnings })
    }

    /// Writes a run file that takes the run as it has gone, whatever has been edited since.
    pub fn save_replay(mut self, path: &Path, steps: i32) -> Result {
        self.settings.steps = Some(steps);
        self.history.iter_mut().for_each(|history| history.1.retain(|each| each.step <= steps));
        self.relocate_keys(path);
        self.save_frozen(path)
    }

    /// Writes a run file that has its own outputs and its own copies of the rules.
    pub fn save_frozen(mut self, path: &Path) -> Result {
        self.read_rules();
        self.relocate_files(path, Vec::new())?;
        self.rule_files.clear();
        let (model, settings, _) = self.as_run_file(path, None)?;
        settings.write_run_file_from("", path, &model, &self.keys)
    }

    /// Gives a run file an end, and lets it reach the interventions that are new.
    fn plan_steps(&mut self, is_new: bool, furthest: i32) {
        let saved = Intervention::texts(&self.saved.1.at);
        let last_new = self.log().iter().rfind(|each| !saved.contains(&each.to_string()));
        let is_endless = || {
            check_model(&self.model, &self.text, &self.settings.define)
                .is_ok_and(|(model, _)| !model.calls_abort())
        };
        self.settings.steps = match (self.settings.steps, last_new) {
            (None, _)
                if (is_new || self.text != self.saved.0)
                    && self.settings.until.is_none()
                    && is_endless() =>
            {
                Some(if furthest > 0 { furthest } else { USUAL_STEPS })
            }
            (Some(steps), Some(last)) if last.step > steps && self.saved.1.steps == Some(steps) => {
                Some(last.step.max(furthest))
            }
            (steps, _) => steps,
        };
    }

    fn save_text(
        &mut self,
        run_file: Option<&Path>,
        edited: Edited,
        warnings: &mut Vec<String>,
    ) -> Result {
        let is_edited = self.text != self.saved.0;
        if self.origin == Origin::Checkpoint || is_version(&self.model) {
            // Neither file may change, so an edit becomes a version.
            let (Some(run_file), true) = (run_file, is_edited) else { return Ok(()) };
            let sources = sources_at(&self.model, &self.text, &self.settings.define);
            let version = keep_version(run_file, &self.model, &sources)?;
            if self.origin != Origin::Checkpoint {
                self.model = version;
            } else if !matches!(edited, Edited::Rule(_)) {
                warnings.push(format!(
                    "A checkpoint keeps its own rule until you apply another. The edit is in {}",
                    version.display()
                ));
            }
        } else {
            match read_source(&self.model).ok().map(|text| normalised(&text)) {
                Some(found) if found == self.text => {}
                Some(found) if !is_edited => self.text = found,
                Some(found) if found != self.saved.0 => {
                    warnings.push(superseded(&self.model, "it")?);
                    write_text(&self.model, &self.text)?
                }
                _ => write_text(&self.model, &self.text)?,
            }
        }
        self.saved.0 = self.text.clone();
        Ok(())
    }

    /// Says whether another program has changed the interventions.
    fn save_run_file(
        &mut self,
        path: &Path,
        found: Option<RunFile>,
        is_in_place: bool,
        edited: Edited,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        let (model, ours, left_out) = self.as_run_file(path, Some(edited))?;
        let (mut named, mut merged) = (model.clone(), ours.clone());
        self.keys = comparable_keys(self.keys.clone());
        if let Some(theirs) = &found
            && is_in_place
        {
            let keys = self.keys.merge(&comparable_keys(self.saved_keys.clone()), &theirs.keys);
            let (base_model, base) = self.run_file_on_disk();
            let Merged { settings, mut conflicts } =
                ours.merge(&comparable(base.clone()), &theirs.settings)?;
            merged = settings;
            conflicts.extend(keys);
            let [own, base, other] = [&model, base_model, &theirs.model].map(|it| real_path(it));
            if other != base && own == base {
                named = other;
                let name = file_name(path);
                warnings
                    .push(format!("{name} now names another model. Open it again to run that."));
            } else if other != base && other != own {
                conflicts.push("model".into());
            }
            if !conflicts.is_empty() {
                warnings.push(superseded(path, &format!("`{}`", conflicts.join("`, `")))?);
            }
        }
        let mut template = found.map(|found| found.text).unwrap_or_default();
        for entry in &left_out {
            let comment = format!("# Left out, as it does not suit the model: {entry}");
            if !template.contains(&comment) {
                template = format!("{}\n{comment}\n", template.trim_end());
            }
        }
        merged.write_run_file_from(&template, path, &named, &self.keys)?;
        if !left_out.is_empty() {
            let (name, entries) = (file_name(path), left_out.join(", "));
            warnings.push(format!("{name} leaves out what does not suit the model: {entries}"));
        }
        let has_new_log = Intervention::texts(&merged.at) != Intervention::texts(&ours.at);
        let at = if has_new_log { merged.at.clone() } else { self.log().into() };
        self.settings = Settings { at, ..merged.merge(&ours, &self.settings)?.settings };
        (self.saved.1, self.saved_keys) = (self.settings.clone(), self.keys.clone());
        self.on_disk = Some((model, merged));
        Ok(has_new_log)
    }

    /// The model and the settings that a run file is to name, and the entries that are left out.
    /// The `edited` rule is read from the model's file. The others become versions.
    fn as_run_file(
        &self,
        path: &Path,
        edited: Option<Edited>,
    ) -> Result<(PathBuf, Settings, Vec<String>)> {
        let is_checkpoint = self.origin == Origin::Checkpoint;
        let editor = sources_at(&self.model, &self.text, &self.settings.define);
        let is_followed = edited == Some(Edited::Start) && !is_checkpoint;
        let first = if is_followed { editor.clone() } else { self.first_sources() };
        let first_model = match is_checkpoint {
            true => Some(Project::of_checkpoint(&self.model, Settings::default())?.model),
            false => model_of(&first).map(Into::into),
        };
        let dimension = first_model.as_ref().map_or(2, |model| model.dimension);
        let mut settings = Settings { at: self.log().into(), ..self.settings.clone() };
        for (index, each) in settings.at.iter_mut().enumerate() {
            let Action::Rule { file, sources } = &mut each.action else { continue };
            if edited == Some(Edited::Rule(index)) {
                *sources = editor.clone();
                if !is_checkpoint {
                    *file = self.model.clone();
                    continue;
                }
            }
            if !self.rule_files.contains(file) && !sources.is_empty() {
                *file = keep_version(path, &self.model, sources)?;
            }
        }
        let mut left_out = Vec::new();
        if let Some(model) = &first_model {
            left_out = prune_inputs(&mut settings, model);
            left_out.extend(prune_outputs(&mut settings, model));
        }
        let mut settings = Document { settings, ..self.clone() }.sized(dimension);
        let mut model = self.model.clone();
        if !is_followed && !is_checkpoint {
            model = keep_version(path, &self.model, &first)?;
            settings.size = settings.size.or_else(|| self.configured_size());
        }
        Ok((model, comparable(settings), left_out))
    }
}

/// A run file as it is on the disk.
struct RunFile {
    text: String,
    model: PathBuf,
    settings: Settings,
    keys: ExtraKeys,
}

fn read_run_file(path: &Path) -> Result<RunFile> {
    let (model, settings) = Settings::default().resolve(path)?;
    let keys = comparable_keys(ExtraKeys::read(path));
    Ok(RunFile { text: read_text(path)?, model, settings: comparable(settings), keys })
}

fn comparable_keys(mut keys: ExtraKeys) -> ExtraKeys {
    keys.map_paths(real_path, real_path);
    keys
}

/// With one spelling for each path, and the interventions in order.
fn comparable(mut settings: Settings) -> Settings {
    settings.map_paths(real_path, real_path);
    settings.at.sort_by_key(|each| each.step);
    settings
}

/// Copies a file whose changes are about to be overwritten, and gives the warning for that.
fn superseded(path: &Path, what: &str) -> Result<String> {
    let (name, copy) = (file_name(path), file_name(&keep_copy(path)?));
    Ok(format!("{name}: another program has changed {what} too. That version is kept as {copy}"))
}

fn write_text(path: &Path, text: &str) -> Result {
    Ok(camelot_rasters::write_file(path, |file| file.write_all(&bytes_of(text)))?)
}
