//! The files that a model writes: where they may lie, and how to take them back to an earlier step.
//!
//! A checkpoint has the length of each file that is known by then. One that is first appended to
//! later is noted in a journal beforehand, so that it can be cut back even after a kill.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text::Done;
use crate::error::{Result, at};
use crate::files::real_path;

/// The first line of the file is `run`, and each other is a name and a length in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileJournal {
    pub path: PathBuf,
    /// Tells this run's journal from one that another has left there.
    pub run: String,
}

/// A file's length, or `None` if it does not exist.
type Length = Option<u64>;

#[derive(Default)]
pub struct ModelFiles {
    folder: PathBuf,
    protected: Vec<PathBuf>,
    /// Each known file by its name within the folder, with what it was before this run wrote it.
    originals: BTreeMap<PathBuf, Length>,
    unsynced: BTreeSet<PathBuf>,
    journal: Option<FileJournal>,
    /// Whether the journal's file has been found or made for this run.
    has_journal_file: bool,
}

impl FileJournal {
    /// That of a run whose checkpoint is there.
    pub fn beside(checkpoint: &Path) -> PathBuf {
        checkpoint.with_added_extension("journal")
    }
}

impl ModelFiles {
    pub fn new(folder: PathBuf) -> ModelFiles {
        ModelFiles { folder, ..ModelFiles::default() }
    }

    pub fn protect(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.protected = files.into_iter().map(|file| real_path(&file)).collect();
    }

    /// Takes in what the run has noted there before, and notes more from now on.
    pub fn keep_journal(&mut self, journal: FileJournal) {
        let text = fs::read_to_string(&journal.path).unwrap_or_default();
        let mut lines = text.lines();
        self.has_journal_file = lines.next() == Some(&journal.run);
        if self.has_journal_file {
            // A kill can cut the last line short, but then its file had not been opened.
            for (name, length) in lines.flat_map(serde_json::from_str::<(PathBuf, Length)>) {
                self.originals.entry(name).or_insert(length);
            }
        }
        self.journal = Some(journal);
    }

    /// Counts a file among the run's, if the model is free to write it.
    pub fn track(&mut self, name: PathBuf) {
        if !self.originals.contains_key(&name) && self.locate(&name, false).is_ok() {
            self.originals.insert(name.clone(), self.length(&name));
        }
    }

    /// The file has been written since it was last synced.
    pub fn touch(&mut self, name: &Path) {
        if !self.unsynced.contains(name) {
            self.unsynced.insert(name.into());
        }
    }

    pub fn open(&mut self, name: &Path, append: bool) -> Done<File> {
        let path = self.path(name)?;
        if !self.originals.contains_key(name) {
            let length = self.length(name);
            self.originals.insert(name.into(), length);
            if append {
                // Where the journal cannot be written, checkpoints cannot either, and they say so.
                let _ = self.note_in_journal(name, length);
            }
        }
        self.touch(name);
        let mut options = File::options();
        options.create(true).write(true).append(append).truncate(!append);
        let opened = options.custom_flags(libc::O_NOFOLLOW).open(&path);
        opened.map_err(|error| format!("{}: {error}", path.display()))
    }

    fn note_in_journal(&mut self, name: &Path, length: Length) -> io::Result<()> {
        let Some(FileJournal { path, run }) = &self.journal else { return Ok(()) };
        if !self.has_journal_file {
            camelot_rasters::write_file(path, |file| file.write_all(run.as_bytes()))
                .map_err(io::Error::other)?;
            self.has_journal_file = true;
        }
        let mut file = File::options().append(true).open(path)?;
        file.write_all(format!("\n{}", serde_json::to_string(&(name, length))?).as_bytes())?;
        file.sync_data()
    }

    fn length(&self, name: &Path) -> Length {
        fs::metadata(self.folder.join(name)).ok().map(|file| file.len())
    }

    /// How far each file has got.
    pub fn lengths(&self) -> Vec<(PathBuf, u64)> {
        self.originals.keys().map(|name| (name.clone(), self.length(name).unwrap_or(0))).collect()
    }

    /// Puts what has been written on the disk. A full quota on NFS shows only now.
    pub fn sync(&mut self) -> Result<()> {
        for name in std::mem::take(&mut self.unsynced) {
            let path = self.folder.join(name);
            // The user may have moved it, or made it a pipe.
            if path.is_file() {
                File::open(&path).and_then(|file| file.sync_data()).map_err(at(&path))?;
            }
        }
        Ok(())
    }

    /// Gives these files these lengths, and makes the others what they were before the run. Names
    /// those that are too short.
    pub fn cut_back(&mut self, lengths: Vec<(PathBuf, u64)>) -> Done<Vec<PathBuf>> {
        let (mut later, mut too_short) = (std::mem::take(&mut self.originals), Vec::new());
        for (name, length) in lengths {
            self.cut(&name, Some(length))?;
            if self.length(&name).unwrap_or(0) < length {
                too_short.push(name.clone());
            }
            let original = later.remove(&name).unwrap_or(Some(length));
            self.originals.insert(name, original);
        }
        later.into_iter().try_for_each(|(name, original)| self.cut(&name, original))?;
        Ok(too_short)
    }

    fn cut(&self, name: &Path, wanted: Length) -> Done {
        let path = self.locate(name, false)?;
        let outcome = match (self.length(name), wanted) {
            (Some(_), None) => fs::remove_file(&path),
            (Some(found), Some(wanted)) if found > wanted => {
                File::options().write(true).open(&path).and_then(|file| file.set_len(wanted))
            }
            _ => Ok(()),
        };
        outcome.map_err(|error| format!("{}: {error}", path.display()))
    }

    /// Where a file of this name goes, with the folders on the way made.
    pub fn path(&self, name: &Path) -> Done<PathBuf> {
        self.locate(name, true)
    }

    fn locate(&self, name: &Path, makes_folders: bool) -> Done<PathBuf> {
        let outside =
            || format!("a model can write only inside the output folder, not `{}`", name.display());
        let mut path = self
            .folder
            .canonicalize()
            .map_err(|error| format!("{}: {error}", self.folder.display()))?;
        let mut parts = name.components().filter(|part| *part != Component::CurDir).peekable();
        parts.peek().ok_or("the file has no name")?;
        while let Some(part) = parts.next() {
            let Component::Normal(part) = part else { return Err(outside()) };
            path.push(part);
            if path.is_symlink() {
                return Err(outside());
            }
            if makes_folders && parts.peek().is_some() && !path.is_dir() {
                fs::create_dir(&path).map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        match self.protected.contains(&path) {
            true => Err(format!(
                "the model would overwrite `{}`, which this run reads or saves",
                name.display()
            )),
            false => Ok(path),
        }
    }
}
