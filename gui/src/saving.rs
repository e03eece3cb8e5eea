//! Writes a document as a model and a run file that `camelot run` takes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use camelot_run::{Action, Context, Error, Intervention, Project, Result, Settings, Size};
use camelot_runtime::files::{check_model, read_source};
use carpet_lang::source::{bytes_of, normalised};

use crate::document::{Document, Origin, file_name};

impl Document {
    /// Writes the text, and the run file if there is to be one. Gives it as it then is.
    pub fn save(mut self, run_file: Option<PathBuf>) -> Result<Document> {
        if let (Origin::Example | Origin::Frames(_), Some(run_file)) = (&self.origin, &run_file) {
            self.move_beside(run_file)?;
        }
        let is_moving = self.text != self.saved.0 && is_version(&self.model);
        if is_moving {
            self.model = self.keep_version(&self.text)?;
            // Unless it has been applied, the edit is meant for the start.
            let is_applied = |each: &Intervention| matches!(&each.action, Action::Rule { sources, .. } if sources.iter().any(|it| it.1 == self.text));
            let is_applied = self.log().iter().any(is_applied);
            self.history
                .iter_mut()
                .filter(|_| !is_applied)
                .for_each(|history| history.0.clone_from(&self.text));
        }
        if self.origin == Origin::Files {
            self.save_text()?;
            self.saved.0 = self.text.clone();
        }
        if let Some(path) = run_file {
            let settings = self.with_log();
            // Writing it again would lose its comments.
            if is_moving || self.run_file.as_ref() != Some(&path) || settings != self.saved.1 {
                self.write_run_file(&path, false)?;
            }
            (self.saved.1, self.run_file) = (settings, Some(path));
        }
        Ok(self)
    }

    /// Writes a run file that takes the run as it has gone, whatever has been edited since.
    pub fn save_replay(mut self, path: &Path, steps: i32) -> Result {
        if self.origin == Origin::Example {
            self.move_beside(path)?;
        }
        self.settings.steps = Some(steps);
        self.history.iter_mut().for_each(|history| history.1.retain(|each| each.step <= steps));
        self.write_run_file(path, true)
    }

    fn with_log(&self) -> Settings {
        Settings { at: self.log().into(), ..self.settings.clone() }
    }

    /// Gives the model a file. An example also leaves the program's own folder with its inputs.
    fn move_beside(&mut self, run_file: &Path) -> Result {
        let (old, new) = (self.model.with_file_name(""), run_file.with_extension("cpt"));
        if new.exists() {
            return Err(Error::at(&new)("it exists already, so choose another name"));
        }
        let is_example = self.origin == Origin::Example;
        let moved = |file: &Path| match is_example && file.starts_with(&old) {
            true => run_file.with_extension(file.extension().unwrap_or_default()),
            false => file.into(),
        };
        let mut copies = Vec::new();
        self.settings
            .map_paths(|file| copies.push_mut((file.to_owned(), moved(file))).1.clone(), moved);
        for (from, to) in copies.into_iter().filter(|(from, to)| from != to) {
            if to.exists() {
                return Err(Error::at(&to)("it exists already, so choose another name"));
            }
            std::fs::copy(from, &to).map_err(Error::at(&to))?;
        }
        write_text(&new, &self.text)?;
        (self.origin, self.model, self.run_file, self.saved.0) =
            (Origin::Files, new, None, self.text.clone());
        Ok(())
    }

    /// What another program has put there meanwhile is kept beside it.
    fn save_text(&self) -> Result {
        let found = read_source(&self.model).ok().map(|text| normalised(&text));
        match found {
            Some(found) if found == self.text => return Ok(()),
            Some(found) if found != self.saved.0 => drop(self.keep_version(&found)?),
            _ => {}
        }
        write_text(&self.model, &self.text)
    }

    fn write_run_file(&self, path: &Path, is_replay: bool) -> Result {
        let first = self.first_text();
        let dimension = check_model(&self.model, first).map_or(2, |(model, _)| model.dimension);
        let mut settings = Settings { at: self.log().into(), ..self.sized(dimension) };
        let mut has_rules = false;
        for each in &mut settings.at {
            if let Action::Rule { file, sources } = &mut each.action
                && let Some((_, text)) = sources.first()
            {
                (*file, has_rules) = (self.keep_version(text)?, true);
            }
        }
        let is_pinned = self.origin != Origin::Checkpoint && (has_rules || is_replay);
        if is_pinned && settings.size.is_none() && settings.load.is_empty() {
            // The size is in a file that is named after the model.
            let project =
                Project::of_source(&self.model, first, settings.clone(), &Context::default())?;
            settings.size = Some(Size(project.world()?.0.size[..dimension].into()));
        }
        let model = if is_pinned { self.keep_version(first)? } else { self.model.clone() };
        settings.write_run_file(path, &model)
    }

    /// A file with this text that later edits of the model leave alone.
    fn keep_version(&self, text: &str) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let bare = if is_version(&self.model) {
            self.model.with_extension("")
        } else {
            self.model.clone()
        };
        let stem = file_name(&bare.with_extension(""));
        let path = self.model.with_file_name(format!("{stem}.{:08x}.cpt", hasher.finish() as u32));
        write_text(&path, text).map(|()| path)
    }
}

/// Whether it has a digest in its name, and so must stay as it is.
fn is_version(path: &Path) -> bool {
    let digest = path.with_extension("").extension().map(|it| it.to_string_lossy().into_owned());
    digest.is_some_and(|it| it.len() == 8 && it.chars().all(|digit| digit.is_ascii_hexdigit()))
}

fn write_text(path: &Path, text: &str) -> Result {
    Ok(camelot_rasters::write_file(path, |file| file.write_all(&bytes_of(text)))?)
}
