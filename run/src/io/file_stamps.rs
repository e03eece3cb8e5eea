//! Notices a change to an input that is read as the run goes on.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The contents of up to so many bytes are hashed for a checkpoint, so that a copy counts as the same.
const MOST_HASHED: u64 = 1 << 30;

/// By the files' absolute names. Checkpoints store it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileStamps(BTreeMap<PathBuf, Stamp>);

/// Its names are those of a checkpoint, and must not change.
#[derive(Clone, Serialize, Deserialize)]
struct Stamp {
    /// The series whose frames it has, if any.
    series: Option<String>,
    length: u64,
    /// In seconds and nanoseconds.
    modified: [i64; 2],
    blake3: Option<String>,
}

impl FileStamps {
    pub fn add(&mut self, file: &Path, series: Option<&str>) -> Result {
        self.0.insert(
            std::path::absolute(file)?,
            Stamp { series: series.map(String::from), ..Stamp::of(file)? },
        );
        Ok(())
    }

    pub fn remove(&mut self, file: &Path) {
        self.0.remove(file);
    }

    /// Refuses a file that is no longer as it was when the run began.
    pub fn check(&self, file: &Path) -> Result {
        match self.0.get(&std::path::absolute(file)?) {
            Some(stamp) if !stamp.is_like(&Stamp::of(file)?) => {
                Err(Error::at(file)("it has changed during the run"))
            }
            _ => Ok(()),
        }
    }

    /// Hashes the files, unless that is done or they are too large.
    pub fn add_hashes(&mut self) {
        if self.0.values().map(|stamp| stamp.length).sum::<u64>() <= MOST_HASHED {
            for (file, stamp) in self.0.iter_mut().filter(|(_, stamp)| stamp.blake3.is_none()) {
                stamp.blake3 =
                    hash(file).filter(|_| Stamp::of(file).is_ok_and(|now| stamp.is_like(&now)));
            }
        }
    }

    /// The first of these files that is new, or is not as it was.
    pub fn first_changed<'a>(&self, files: &'a [PathBuf]) -> Option<&'a Path> {
        let is_same = |file: &Path| {
            let stamp = self.0.get(&std::path::absolute(file).ok()?)?;
            let now = Stamp::of(file).ok().filter(|now| now.length == stamp.length)?;
            Some(stamp.is_like(&now) || stamp.blake3.is_some() && stamp.blake3 == hash(file))
        };
        files.iter().map(PathBuf::as_path).find(|file| is_same(file) != Some(true))
    }

    /// The first file of this series that has gone.
    pub fn first_missing(&self, series: &str) -> Option<&Path> {
        let mut files = self.0.iter().filter(|(_, stamp)| stamp.series.as_deref() == Some(series));
        files.find(|(file, _)| !file.exists()).map(|(file, _)| &**file)
    }
}

impl Stamp {
    fn of(file: &Path) -> Result<Stamp> {
        let metadata = file.metadata().map_err(Error::at(file))?;
        Ok(Stamp {
            series: None,
            length: metadata.len(),
            modified: [metadata.mtime(), metadata.mtime_nsec()],
            blake3: None,
        })
    }

    fn is_like(&self, other: &Stamp) -> bool {
        (self.length, self.modified) == (other.length, other.modified)
    }
}

fn hash(file: &Path) -> Option<String> {
    Some(blake3::Hasher::new().update_reader(File::open(file).ok()?).ok()?.finalize().to_string())
}
