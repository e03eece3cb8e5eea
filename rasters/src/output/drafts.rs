//! The temporary files of outputs. A draft is locked for as long as its writer lives, so a later
//! run can tell which ones a killed run has left, and remove them.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use tempfile::TempPath;

const PREFIX: &str = ".camelot-";
const SUFFIX: &str = ".part";
/// A cluster's file system may have no locks, or not show those of other hosts. Then age decides.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_FOLDERS_REMEMBERED: usize = 1024;

static PREFIX_OF_THIS_HOST: LazyLock<String> = LazyLock::new(|| {
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "");
    format!("{PREFIX}{host}@")
});

pub fn create(folder: &Path, mode: u32) -> io::Result<(File, TempPath)> {
    if is_first_visit(folder) {
        remove_abandoned(folder);
    }
    loop {
        let mut builder = tempfile::Builder::new();
        builder.prefix(&*PREFIX_OF_THIS_HOST).suffix(SUFFIX);
        builder.permissions(Permissions::from_mode(mode));
        let (file, path) = builder.tempfile_in(folder)?.into_parts();
        // Before the lock is taken, another run can take the draft for an abandoned one.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && path.exists() {
            return Ok((file, path));
        }
    }
}

/// Listing a folder for each of its frames would take time in the square of their number.
fn is_first_visit(folder: &Path) -> bool {
    static VISITED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut visited = VISITED.lock().unwrap_or_else(PoisonError::into_inner);
    if visited.len() == MOST_FOLDERS_REMEMBERED {
        visited.clear();
    }
    visited.insert(folder.into())
}

/// What cannot be removed is no reason to stop a run.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_draft = name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        if !is_draft || !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        let Ok(file) = File::options().write(true).open(entry.path()) else { continue };
        let age = file.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
        let is_abandoned = match file.try_lock() {
            Err(TryLockError::WouldBlock) => false,
            Ok(()) if name.starts_with(&*PREFIX_OF_THIS_HOST) => true,
            _ => matches!(age, Ok(Ok(age)) if age > ABANDONED_AFTER),
        };
        if is_abandoned {
            let _ = fs::remove_file(entry.path());
        }
    }
}
