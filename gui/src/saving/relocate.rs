//! Gives a document that is saved under another name files of its own, so that neither editing
//! nor running it touches those of the original.

use std::path::{Path, PathBuf};

use camelot_run::{Error, Result, Settings};
use camelot_runtime::files::{read_source, real_path};
use carpet_lang::source::normalised;

use super::versions::{copy_file, is_within, keep_copy};
use super::write_text;
use crate::document::{Document, Origin, file_name, sources_at, stem};
use camelot_runtime::files::is_file_source;

const TAKEN: &str = "it exists already, so choose another name or folder";

impl Document {
    /// Moves the model beside a new run file, with the files that it includes.
    pub(super) fn relocate(&mut self, run_file: &Path) -> Result {
        self.relocate_keys(run_file);
        let model = run_file.with_extension("cpt");
        let is_own = self.run_file.is_none() && real_path(&model) == real_path(&self.model);
        if self.origin == Origin::Checkpoint || is_own && self.origin == Origin::Files {
            return self.relocate_files(run_file, Vec::new());
        }
        let is_occupied = read_source(&model).is_ok_and(|text| normalised(&text) != self.text);
        // The user has agreed to replace the run file, and so the model that goes with it.
        let is_replaced = Document::open(run_file).is_ok_and(|old| old.model == model);
        if model.exists() && real_path(&model) == real_path(&self.model)
            || is_occupied && !is_replaced
        {
            return Err(Error::at(&model)(TAKEN));
        }
        let includes = sources_at(&self.model, &self.text, &self.settings.define)
            .into_iter()
            .filter(is_file_source)
            .skip(1);
        let includes = includes
            .map(|(name, _)| (self.model.with_file_name(&name), model.with_file_name(&name)));
        self.settings.size = self.settings.size.clone().or_else(|| self.configured_size());
        self.relocate_files(run_file, includes.collect())?;
        if is_occupied {
            keep_copy(&model)?;
        }
        write_text(&model, &self.text)?;
        (self.origin, self.model, self.saved.0) = (Origin::Files, model, self.text.clone());
        Ok(())
    }

    /// Renames the maps of a sweep after a new run file.
    pub(super) fn relocate_keys(&mut self, run_file: &Path) {
        let old = self.opened().to_owned();
        self.keys.map_paths(Path::to_owned, |file| renamed(file, &old, run_file));
    }

    /// Renames the outputs after a new run file, and makes these copies. An example's inputs are
    /// copied too, since they lie in the program's own folder.
    pub(super) fn relocate_files(
        &mut self,
        run_file: &Path,
        mut copies: Vec<(PathBuf, PathBuf)>,
    ) -> Result {
        let (old, is_example) = (self.opened().to_owned(), self.origin == Origin::Example);
        let inherited = outputs(&self.saved.1);
        let mut folders = Vec::new();
        let input = |file: &Path| match is_example && file.starts_with(old.with_file_name("")) {
            true => copies.push_mut((file.into(), renamed(file, &old, run_file))).1.clone(),
            false => file.into(),
        };
        // Outputs that have been chosen since the last save are no other run file's.
        let output = |file: &Path| {
            if !inherited.iter().any(|it| it == file) || file.starts_with("/dev") {
                return file.into();
            }
            let new = renamed(file, &old, run_file);
            folders.push(new.with_file_name(""));
            new
        };
        self.settings.map_paths(input, output);
        for (from, to) in &copies {
            if to.exists() && std::fs::read(from).ok() != std::fs::read(to).ok() {
                return Err(Error::at(to)(TAKEN));
            }
            folders.push(to.with_file_name(""));
        }
        for folder in &folders {
            std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        }
        copies.iter().filter(|(_, to)| !to.exists()).try_for_each(|(from, to)| copy_file(from, to))
    }
}

fn outputs(settings: &Settings) -> Vec<PathBuf> {
    let mut files = Vec::new();
    settings.clone().map_paths(Path::to_owned, |file| files.push_mut(file.to_owned()).clone());
    files
}

/// From `a.toml` to `b.toml`, `a.png` becomes `b.png` and `maps/h.tif` becomes `maps/b-h.tif`.
fn renamed(file: &Path, old: &Path, new: &Path) -> PathBuf {
    let (file, folder) = (real_path(file), real_path(&old.with_file_name("")));
    let within = match file.strip_prefix(&folder) {
        Ok(within) if within.file_name().is_none() => Path::new("files"),
        Ok(within) if is_within(within) => within,
        _ => file.file_name().unwrap_or_default().as_ref(),
    };
    let name = file_name(within);
    let name = match name.strip_prefix(&stem(old)) {
        Some(rest) if !rest.starts_with(char::is_alphanumeric) => format!("{}{rest}", stem(new)),
        _ => format!("{}-{name}", stem(new)),
    };
    new.with_file_name(within).with_file_name(name)
}
