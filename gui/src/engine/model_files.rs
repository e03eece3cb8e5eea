//! Where the files go that a model writes itself.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use camelot_run::{Error, Result};
use carpet_lang::action::{Action, Text};
use carpet_lang::ir::Model;

use crate::document::stem;
use crate::saving::{is_within, keep_copy};

/// What the runs of one open document share.
pub struct ModelFiles {
    /// Takes the default folder if the document's own folder is read-only.
    fallback: PathBuf,
    default: OnceLock<PathBuf>,
    /// The files that hold nothing but what these runs have written, or have been copied.
    claimed: Mutex<HashSet<PathBuf>>,
}

pub fn writes_files(model: &Model) -> bool {
    model.actions.iter().any(|(_, action)| matches!(action, Action::Open { .. } | Action::Save(_)))
}

impl ModelFiles {
    pub fn new(fallback: PathBuf) -> ModelFiles {
        ModelFiles { fallback, default: OnceLock::new(), claimed: Mutex::default() }
    }

    /// For the document under another name.
    pub fn renewed(&self) -> ModelFiles {
        ModelFiles::new(self.fallback.clone())
    }

    /// The default folder, if a run has needed it.
    pub fn chosen(&self) -> Option<PathBuf> {
        self.default.get().cloned()
    }

    /// `NAME-files` beside the document, or `NAME-files-2` and so on if that is taken.
    pub fn default_folder(&self, document: &Path) -> Result<PathBuf> {
        if let Some(folder) = self.chosen() {
            return Ok(folder);
        }
        let name = format!("{}-files", stem(document));
        let folder = empty_folder(&document.with_file_name(""), &name).or_else(|_| {
            std::fs::create_dir_all(&self.fallback)?;
            empty_folder(&self.fallback, &name)
        });
        let folder = folder.map_err(Error::at(&self.fallback))?;
        Ok(self.default.get_or_init(|| folder).clone())
    }

    /// Opening a document runs `setup`, which may empty the files of an earlier run, and a
    /// checkpoint cuts them back. Copies those that the model names, and gives the copies.
    pub fn back_up(&self, folder: &Path, model: &Model, is_resumed: bool) -> Result<Vec<PathBuf>> {
        let mut claimed = self.claimed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut copies = Vec::new();
        for (_, action) in &model.actions {
            let Action::Open { name: Text::Literal(name), append, .. } = action else { continue };
            let name = Path::new(OsStr::from_bytes(name));
            let path = folder.join(name);
            let has_content = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
            if is_within(name) && (is_resumed || !append) && !claimed.contains(&path) {
                if has_content {
                    copies.push(keep_copy(&path)?);
                }
                claimed.insert(path);
            }
        }
        Ok(copies)
    }
}

impl Drop for ModelFiles {
    /// The default folder goes if nothing was written in it.
    fn drop(&mut self) {
        let _ = self.default.get().map(std::fs::remove_dir);
    }
}

/// Makes the first of `name`, `name-2` and so on that does not exist.
fn empty_folder(parent: &Path, name: &str) -> std::io::Result<PathBuf> {
    let mut folder = parent.join(name);
    for number in 2.. {
        match std::fs::create_dir(&folder) {
            Ok(()) => break,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                folder = parent.join(format!("{name}-{number}"))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(folder)
}
