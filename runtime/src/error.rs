//! What can go wrong in a run.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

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
    /// The GPU of the node that reports it has failed.
    #[error("{0}")]
    Device(String),
    /// The machine lacks memory or threads just now, through no fault of the model's.
    #[error("{0}")]
    Shortage(String),
    #[error(transparent)]
    Node(#[from] NodeFailure),
    /// A node has died or hangs, and the others have gone with it.
    #[error("{}", .0.cause)]
    Lost(Loss),
}

/// Why the nodes cannot go on. It travels to every node, and to the coordinator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum NodeFailure {
    /// One of several nodes lacks memory or threads.
    #[error("node `{node}`: {cause}")]
    Shortage { node: String, cause: String },
    /// One of several nodes could not do what it was asked.
    #[error("node `{node}`: {cause}")]
    Failed { node: String, cause: String },
    #[error("node `{node}`: {cause}")]
    Device { node: String, cause: String },
    #[error("node {rank} has stopped")]
    Stopped { rank: usize },
    #[error("a node has stopped on a bug in camelot")]
    Panicked,
    #[error("the nodes do not all run the same build of camelot")]
    OtherBuild,
    #[error("a node has answered another command")]
    WrongReply,
    #[error("the writer of checkpoints has stopped")]
    CheckpointWriter,
    #[error("the writer of files has stopped")]
    FileWriter,
    #[error("the reader of frames has stopped")]
    FileReader,
    /// Starting the nodes again would not help. The text says why.
    #[error("{0}")]
    Other(String),
}

#[derive(Clone, Debug, Default)]
pub struct Loss {
    /// The names of the nodes at fault, as far as that is known.
    pub nodes: Vec<String>,
    pub cause: String,
    /// Whether those nodes would only fail again.
    pub is_lasting: bool,
}

impl From<camelot_engine::Error> for Error {
    fn from(error: camelot_engine::Error) -> Error {
        use camelot_engine::Error::*;
        match error {
            Memory { .. } | Thread(_) => Error::Shortage(error.to_string()),
            TemporaryFile(cause) => Error::File { path: std::env::temp_dir(), cause },
            Device(cause) => Error::Device(cause),
            Load(cause) => Error::Build(cause),
            TooWide => Error::Refused(error.to_string()),
            DamagedHalo | MissingHalo => NodeFailure::Other(error.to_string()).into(),
        }
    }
}

impl Error {
    /// The form in which it can travel.
    #[cfg(feature = "mpi")]
    pub(crate) fn into_failure(self) -> NodeFailure {
        match self {
            Error::Node(failure) => failure,
            other => NodeFailure::Other(other.to_string()),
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
