//! Keeps compiled kernels in a folder that only their user can write.
//!
//! Each file ends with a digest of the library before it. The system's loader passes over that,
//! and would crash on a file that is cut short.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::TemporaryFolder;
use super::cache::{KERNELS, private_folder, unusable};

/// Beyond this many kernels the older half goes.
const MOST_KERNELS: usize = 1000;

/// The content of the library of this name, if the cache has it intact.
pub fn read(name: &str) -> Option<Vec<u8>> {
    let file = fs::read(private_folder(KERNELS).ok()?.join(name)).ok()?;
    let (content, digest) = file.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(content) == *digest).then(|| content.to_vec())
}

/// The library's file, which is written unless it is there already.
pub fn write(name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let folder = private_folder(KERNELS)?;
    let path = folder.join(name);
    if read(name).as_deref() != Some(content) {
        let replace = || {
            let temporary = TemporaryFolder::inside(&folder)?;
            let part = temporary.path().join(name);
            fs::write(&part, [content, blake3::hash(content).as_bytes()].concat())?;
            prune(&folder);
            fs::rename(part, &path)
        };
        replace().map_err(unusable(&folder))?;
    }
    Ok(path)
}

/// What `make` gave when it last succeeded for this key. Without a cache it is simply made again.
pub fn remembered<E>(key: &str, make: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
    let name = blake3::hash(key.as_bytes()).to_hex();
    read(&name).map_or_else(|| make().inspect(|content| drop(write(&name, content))), Ok)
}

pub fn temporary_folder() -> io::Result<TemporaryFolder> {
    TemporaryFolder::inside(&private_folder(KERNELS)?)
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
