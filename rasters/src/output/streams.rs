//! Outputs that are appended to, not replaced: pipes, devices, and files that are open already.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use super::{folder_of, links_from};

pub fn is_stream(path: &Path) -> bool {
    let Ok(kind) = fs::metadata(path).map(|found| found.file_type()) else { return false };
    let is_descriptor = |link: &Path| {
        let folder = folder_of(link).canonicalize().unwrap_or_default();
        folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"))
    };
    kind.is_fifo()
        || kind.is_char_device()
        || links_from(path).is_ok_and(|links| links.iter().any(|link| is_descriptor(link)))
        || standard_stream(path).is_some()
}

/// Whether what is written there comes out on this process's standard output.
pub fn is_standard_output(path: &Path) -> bool {
    duplicate_if_same(io::stdout(), path).is_some()
}

pub fn open(path: &Path) -> io::Result<File> {
    // Opening a standard stream anew would give it a second position, and the two would overwrite
    // each other.
    standard_stream(path).map_or_else(|| File::options().append(true).open(path), Ok)
}

fn standard_stream(path: &Path) -> Option<File> {
    duplicate_if_same(io::stdout(), path).or_else(|| duplicate_if_same(io::stderr(), path))
}

fn duplicate_if_same(stream: impl AsFd, path: &Path) -> Option<File> {
    let stream = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    let (ours, named) = (stream.metadata().ok()?, fs::metadata(path).ok()?);
    ((ours.dev(), ours.ino()) == (named.dev(), named.ino())).then_some(stream)
}
