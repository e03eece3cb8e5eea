//! The files that a model writes: where they may lie, and how to take them back to an earlier step.
//!
//! A checkpoint has the length of each file that is known by then. One that is first appended to
//! later is noted in a journal beforehand. After a kill, it is cut back when the model comes to it
//! again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text::Done;
use crate::error::{Result, at};
use crate::system::real_path;

/// The first line of the file is `run`, and each other is a folder, a name and a length in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileJournal {
    pub path: PathBuf,
    /// Tells this run's journal from one that another has left there.
    pub run: String,
}

/// How far a model's files had got at a checkpoint. Its names are those of the file, which must
/// not change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileProgress {
    /// The output folder of that time.
    #[serde(default)]
    folder: Option<String>,
    /// Every file in it that the model has written or may append to.
    #[serde(rename = "files")]
    lengths: Vec<(PathBuf, u64)>,
}

/// A file's length, or `None` if it does not exist.
type Length = Option<u64>;

#[derive(Default)]
pub struct ModelFiles {
    folder: PathBuf,
    protected: Vec<PathBuf>,
    /// Each known file by its name within the folder, with what it was before this run wrote it.
    originals: BTreeMap<PathBuf, Length>,
    /// The same for the journal's files that the model has not come to since the run went on.
    journalled: BTreeMap<PathBuf, Length>,
    unsynced: BTreeSet<PathBuf>,
    journal: Option<FileJournal>,
    /// Whether the journal's file has been found or made for this run.
    has_journal_file: bool,
}

impl FileJournal {
    /// That of a run whose checkpoint is there.
    pub fn beside(checkpoint: &Path) -> PathBuf {
        std::path::absolute(checkpoint).unwrap_or(checkpoint.into()).with_added_extension("journal")
    }

    /// The journal that a checkpoint names, which may have been moved or copied along with it.
    pub fn for_checkpoint(mut self, checkpoint: &Path) -> FileJournal {
        let name = self.path.file_name().unwrap_or_default();
        let moved = FileJournal::beside(checkpoint).with_file_name(name);
        if moved.exists() || !self.path.parent().is_some_and(Path::exists) {
            self.path = moved;
        }
        self
    }

    /// A name for the folder that still holds when it is moved together with the journal.
    fn name_of(&self, folder: &Path) -> PathBuf {
        let (folder, own) = (real_path(folder), real_path(&self.path));
        folder.strip_prefix(own.parent().unwrap_or(&own)).unwrap_or(&folder).into()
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
            let own_folder = journal.name_of(&self.folder);
            // A kill can cut the last line short, but then its file had not been opened.
            let entries = lines.flat_map(serde_json::from_str::<(PathBuf, PathBuf, Length)>);
            for (_, name, length) in entries.filter(|entry| entry.0 == own_folder) {
                self.journalled.entry(name).or_insert(length);
            }
        }
        self.journal = Some(journal);
    }

    /// Counts a file among the run's, if the model is free to write it.
    pub fn track(&mut self, name: PathBuf) -> Done {
        if !self.originals.contains_key(&name) && self.locate(&name, false).is_ok() {
            self.adopt(&name)?;
        }
        Ok(())
    }

    /// Takes back what an earlier try has appended to the file, and gives the length that is left.
    fn adopt(&mut self, name: &Path) -> Done<Length> {
        if let Some(original) = self.journalled.remove(name) {
            self.cut(name, original)?;
        }
        let length = self.length(name);
        self.originals.insert(name.into(), length);
        Ok(length)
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
            let length = self.adopt(name)?;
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
        let Some(journal @ FileJournal { path, run }) = &self.journal else { return Ok(()) };
        if !self.has_journal_file {
            camelot_rasters::write_file(path, |file| file.write_all(run.as_bytes()))
                .map_err(io::Error::other)?;
            self.has_journal_file = true;
        }
        let mut file = File::options().append(true).open(path)?;
        let entry = serde_json::to_string(&(journal.name_of(&self.folder), name, length))?;
        file.write_all(format!("\n{entry}").as_bytes())?;
        file.sync_data()
    }

    fn length(&self, name: &Path) -> Length {
        fs::metadata(self.folder.join(name)).ok().map(|file| file.len())
    }

    /// How far each file has got.
    pub fn progress(&self) -> FileProgress {
        let lengths = self.originals.keys().map(|it| (it.clone(), self.length(it).unwrap_or(0)));
        let folder = real_path(&self.folder).to_str().map(String::from);
        FileProgress { folder, lengths: lengths.collect() }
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

    /// Takes the files back to that moment, and makes later ones what they were before the run.
    /// Names those that lack what the model had printed by then.
    pub fn cut_back(&mut self, progress: FileProgress) -> Done<Vec<PathBuf>> {
        let (mut later, mut lacking) = (std::mem::take(&mut self.originals), Vec::new());
        let own_folder = real_path(&self.folder);
        let other_folder =
            progress.folder.map(PathBuf::from).filter(|it| *it != own_folder && it.exists());
        for (name, length) in progress.lengths {
            // In another folder, a file of the same name is the run's only if it is a copy.
            let is_copy =
                |other: &PathBuf| start_alike(&other.join(&name), &own_folder.join(&name));
            let is_own = other_folder.as_ref().is_none_or(is_copy);
            if length > 0 && (!is_own || self.length(&name).unwrap_or(0) < length) {
                lacking.push(name.clone());
            }
            if is_own {
                self.cut(&name, Some(length))?;
                let original = later.remove(&name).or(self.journalled.remove(&name));
                self.originals.insert(name, original.unwrap_or(Some(length)));
            }
        }
        later.into_iter().try_for_each(|(name, original)| self.cut(&name, original))?;
        Ok(lacking)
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

/// Whether both files have something, and the same for as far as is looked.
fn start_alike(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| {
        let mut start = Vec::new();
        if path.is_file() {
            let _ = File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut start));
        }
        start
    });
    !one.is_empty() && !other.is_empty() && one.iter().zip(&other).all(|(a, b)| a == b)
}
