//! What can go wrong in a run.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings or the data do not fit the model.
    #[error("{0}")]
    Refused(String),
    /// The model stopped the run. The text names the line, the step and the cell.
    #[error("{0}")]
    Fault(String),
    #[error(transparent)]
    Raster(#[from] camelot_rasters::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot build the kernels, so try `--backend interpreter`: {0}")]
    Build(String),
    /// The machine lacks memory or threads just now, through no fault of the model's.
    #[error("{0}")]
    Shortage(String),
    /// A node could not do what it was asked. The text names it.
    #[error("{0}")]
    Node(String),
    /// A node has died or hangs, and the others have gone with it.
    #[error("{}", .0.cause)]
    Lost(Loss),
}

#[derive(Clone, Debug)]
pub struct Loss {
    /// The names of the nodes at fault, as far as that is known.
    pub nodes: Vec<String>,
    pub cause: String,
}

impl From<camelot_engine::Error> for Error {
    fn from(error: camelot_engine::Error) -> Error {
        use camelot_engine::Error::{Halo, Load, Memory, TemporaryFile, Thread};
        match error {
            Memory { .. } | Thread(_) => Error::Shortage(error.to_string()),
            TemporaryFile(cause) => Error::File { path: std::env::temp_dir(), cause },
            Load(cause) => Error::Build(cause),
            Halo(cause) => Error::Node(cause),
        }
    }
}

/// Names the file in an error of the system's.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.into(), cause }
}

pub(crate) fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Refused(message.into()))
}
