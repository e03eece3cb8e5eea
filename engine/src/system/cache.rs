//! The user's cache, in which only that user can write.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The folder of compiled kernels within it.
pub const KERNELS: &str = "kernels";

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

/// Whether this user has yet to be told of the subject.
pub fn is_first_mention(subject: &str) -> bool {
    let name = blake3::hash(subject.as_bytes()).to_hex();
    let marked =
        private_folder("notes").and_then(|folder| fs::File::create_new(folder.join(&name[..16])));
    !marked.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
}

fn root() -> Option<PathBuf> {
    let chosen = std::env::var_os("CAMELOT_CACHE").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("camelot")))
}

pub fn unusable(folder: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()))
}
