//! Keeps compiled kernels in a folder that only their user can write.
//!
//! Each file ends with a digest of the library before it. The system's loader passes over that,
//! and would crash on a file that is cut short.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Library;
use crate::temporary::TemporaryFolder;

const KERNELS: &str = "kernels";
/// Beyond this many kernels the older half goes.
const MOST_KERNELS: usize = 1000;

/// The content of the library of this name, if the cache has it intact.
pub fn read(name: &str) -> Option<Vec<u8>> {
    let file = fs::read(private_folder(KERNELS).ok()?.join(name)).ok()?;
    let (content, digest) = file.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(content) == *digest).then(|| content.to_vec())
}

/// The library's file, which is written unless it is there already.
pub fn write(library: &Library) -> io::Result<PathBuf> {
    let (folder, content) = (private_folder(KERNELS)?, library.content.as_slice());
    let path = folder.join(&library.name);
    if read(&library.name).as_deref() != Some(content) {
        let replace = || {
            let temporary = TemporaryFolder::inside(&folder)?;
            let part = temporary.path().join(&library.name);
            fs::write(&part, [content, blake3::hash(content).as_bytes()].concat())?;
            prune(&folder);
            fs::rename(part, &path)
        };
        replace().map_err(unusable(&folder))?;
    }
    Ok(path)
}

pub fn temporary_folder() -> io::Result<TemporaryFolder> {
    TemporaryFolder::inside(&private_folder(KERNELS)?)
}

/// The folder of the kernels, which need not exist.
pub fn cache_path() -> Option<PathBuf> {
    Some(root()?.join(KERNELS))
}

/// A folder of this name in the user's cache.
pub fn private_folder(name: &str) -> io::Result<PathBuf> {
    let root = root().ok_or_else(|| io::Error::other("this user has no cache folder"))?;
    let folder = std::path::absolute(root.join(name))?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let metadata = made.and_then(|()| fs::metadata(&folder)).map_err(unusable(&folder))?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        let cause = "other users can write there, and what is there gets run";
        return Err(unusable(&folder)(io::Error::other(cause)));
    }
    Ok(folder)
}

fn root() -> Option<PathBuf> {
    let chosen = std::env::var_os("CAMELOT_CACHE").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("camelot")))
}

fn unusable(folder: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()))
}

/// Only space is at stake, so failures pass.
fn prune(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut kernels: Vec<_> = entries.map(|entry| entry.path()).collect();
    if kernels.len() > MOST_KERNELS {
        kernels.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.accessed()).ok());
        kernels[..MOST_KERNELS / 2].iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
