//! Temporary files that do not outlive a killed process for good.
//!
//! A process holds a lock on a file in each of its temporary folders. The system releases that
//! however the process ends, so a folder whose lock is free can be removed by anyone.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

/// Where Open MPI's ranks keep the memory that they share.
pub const SHARED_MEMORY: &str = "/dev/shm";
const PREFIX: &str = "camelot-tmp-";
const LOCK: &str = "lock";
/// Files whose names start so outlive their process for a while, so that its successor finds them.
pub const LASTING_PREFIX: &str = "lasting-";
const GRACE: Duration = Duration::from_secs(60);
/// Waits for its input to end, and then for the lasting files to go or the seconds to pass.
const REMOVER: &str = r#"read -r _; folder=$0 prefix=$1 left=$2
while set -- "$folder/$prefix"*; [ -e "$1" ] && [ $((left -= 1)) -ge 0 ]; do sleep 1; done
exec rm -rf -- "$folder""#;

/// A private folder that is removed when it is dropped, or else by [`remove_abandoned_folders`].
pub struct TemporaryFolder {
    folder: TempDir,
    _lock: File,
}

impl TemporaryFolder {
    /// In the system's temporary folder.
    pub fn new() -> io::Result<TemporaryFolder> {
        TemporaryFolder::inside(&std::env::temp_dir())
    }

    /// `parent` is one of those that [`remove_abandoned_folders`] looks in.
    pub fn inside(parent: &Path) -> io::Result<TemporaryFolder> {
        // Until it is locked, another process may take a folder for abandoned and remove it.
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            let path = folder.path().join(LOCK);
            let lock = match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                other => other?,
            };
            // On a file system without locks no other process gets this one either.
            let _ = lock.lock();
            if path.exists() {
                return Ok(TemporaryFolder { folder, _lock: lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Starts a process that removes the folder after this one has ended, however it ends. The
    /// caller must keep what is given back, whose pipe is the sign of life.
    pub fn start_remover(&self) -> io::Result<Child> {
        self.start_remover_with(GRACE)
    }

    fn start_remover_with(&self, grace: Duration) -> io::Result<Child> {
        let mut command = Command::new("sh");
        command.args(["-c", REMOVER]).arg(self.path());
        command.args([LASTING_PREFIX, &grace.as_secs().to_string()]);
        // In a group of its own it is spared the signals that end this process.
        command.process_group(0).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    }
}

/// Removes the temporary folders of this user's processes that were killed.
pub fn remove_abandoned_folders() {
    let mut parents = vec![std::env::temp_dir(), "/tmp".into(), SHARED_MEMORY.into()];
    parents.dedup();
    parents.extend(super::cache::cache_path());
    for folder in parents.iter().flat_map(|parent| temporary_folders_in(parent)) {
        // Only space is at stake, and the next run tries again.
        let _ = remove_if_abandoned(&folder);
    }
}

/// Those of this user's processes, living or not.
pub fn temporary_folders_in(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let user = rustix::process::geteuid().as_raw();
    let entries = fs::read_dir(parent).into_iter().flatten().flatten().filter(move |entry| {
        has_prefix(entry, PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
    });
    entries.map(|entry| entry.path())
}

fn has_prefix(entry: &fs::DirEntry, prefix: &str) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
}

fn remove_if_abandoned(folder: &Path) -> io::Result<()> {
    if fs::read_dir(folder)?.next().is_none() {
        // This fails if an owner has made its lock since.
        return fs::remove_dir(folder);
    }
    // NFS locks only files that are open for writing.
    let _lock = match File::options().write(true).open(folder.join(LOCK)) {
        Ok(lock) => {
            lock.try_lock()?;
            Some(lock)
        }
        // An owner makes the lock first, so this is what an unfinished removal has left.
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let is_awaited = |entry: fs::DirEntry| {
        let age = entry.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        has_prefix(&entry, LASTING_PREFIX) && age.is_some_and(|age| age < GRACE)
    };
    if fs::read_dir(folder)?.flatten().any(is_awaited) {
        Ok(())
    } else {
        fs::remove_dir_all(folder)
    }
}

/// A file on no disk. The code in it can be loaded even where every folder is mounted `noexec`.
pub struct MemoryFile {
    path: PathBuf,
    _file: File,
}

impl MemoryFile {
    pub fn new(content: &[u8]) -> io::Result<MemoryFile> {
        let (mut file, path) = super::os::memory_file()?;
        file.write_all(content)?;
        Ok(MemoryFile { path, _file: file })
    }

    /// This process and its children can open that while the file lives.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_lasting_file_outlives_its_process_by_the_grace_and_no_more() {
        let folder = TemporaryFolder::inside(&std::env::temp_dir()).unwrap();
        fs::write(folder.path().join(format!("{LASTING_PREFIX}1")), "cells").unwrap();
        let (grace, start) = (Duration::from_secs(1), Instant::now());
        // Waiting closes the remover's input, as the death of this process would.
        assert!(folder.start_remover_with(grace).unwrap().wait().unwrap().success());
        assert!(start.elapsed() >= grace && !folder.path().exists());
    }
}
