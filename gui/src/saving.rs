//! Writes a document as a model and a run file that `camelot run` takes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use camelot_run::{Action, Error, Result, Settings};
use camelot_runtime::files::{check_model, read_source};
use carpet_lang::source::{bytes_of, normalised};

use crate::document::{Document, Origin, file_name};

impl Document {
    /// Writes the text, and the run file if there is to be one. Gives it as it then is.
    pub fn save(mut self, run_file: Option<PathBuf>) -> Result<Document> {
        if let (Origin::Example, Some(run_file)) = (&self.origin, &run_file) {
            self.move_beside(run_file)?;
        }
        if self.origin == Origin::Files {
            self.save_text()?;
            self.saved.0 = self.text.clone();
        }
        if let Some(path) = run_file {
            let settings = self.with_log();
            // Writing it again would lose its comments.
            if self.run_file.as_ref() != Some(&path) || settings != self.saved.1 {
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
        let at = self.history.as_ref().map_or(&self.settings.at, |history| &history.1).clone();
        Settings { at, ..self.settings.clone() }
    }

    /// Takes an example out of the program's own folder, with the files that it reads.
    fn move_beside(&mut self, run_file: &Path) -> Result {
        let (old, new) = (self.model.with_file_name(""), run_file.with_extension("cpt"));
        if new.exists() {
            return Err(Error::at(&new)("it exists already, so choose another name"));
        }
        let moved = |file: &Path| match file.starts_with(&old) {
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
        let first = self.history.as_ref().map_or(&self.text, |history| &history.0);
        let dimension = check_model(&self.model, first).map_or(2, |(model, _)| model.dimension);
        let mut settings = Settings { at: self.with_log().at, ..self.sized(dimension) };
        let mut has_rules = false;
        for each in &mut settings.at {
            if let Action::Rule { file, sources } = &mut each.action
                && let Some((_, text)) = sources.first()
            {
                (*file, has_rules) = (self.keep_version(text)?, true);
            }
        }
        let is_pinned = self.origin != Origin::Checkpoint && (has_rules || is_replay);
        let model = if is_pinned { self.keep_version(first)? } else { self.model.clone() };
        settings.write_run_file(path, &model)
    }

    /// A file with this text that later edits of the model leave alone.
    fn keep_version(&self, text: &str) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let name = file_name(&self.model);
        let stem = name.split('.').next().unwrap_or_default();
        let path = self.model.with_file_name(format!("{stem}.{:08x}.cpt", hasher.finish() as u32));
        write_text(&path, text).map(|()| path)
    }
}

fn write_text(path: &Path, text: &str) -> Result {
    Ok(camelot_rasters::write_file(path, |file| file.write_all(&bytes_of(text)))?)
}
