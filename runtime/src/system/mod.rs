//! What the runtime asks of the operating system.

pub mod machine;
mod memory;

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

pub use self::machine::{LoadSample, thread_seconds};
pub use self::memory::available_memory;
use crate::error::Result;

/// A thread with stack enough for any model.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    Ok(camelot_engine::system::spawn(work)?)
}

/// One name for a file however it is reached, whether or not it exists yet.
pub fn real_path(path: &Path) -> PathBuf {
    let within_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(within_folder).unwrap_or(path.into())
}

/// Keeps MPI from loading every OpenCL driver, which takes long and leaves files behind.
pub const HWLOC_SETTING: (&str, &str) = ("HWLOC_COMPONENTS", "-opencl");
