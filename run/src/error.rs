//! Why a run did not go on.

use carpet_lang::Rejected;
use carpet_lang::diagnostic::Severity;

use crate::words::count;

/// What every call here gives.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Its text is meant for the user, and names the file, the place and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model has errors.
    #[error("{}", listing(.0))]
    Model(Box<Rejected>),
    /// In the data or the run.
    #[error("{0}")]
    Fault(String),
    /// The nodes have failed, through no fault of the model's.
    #[error("{0}")]
    Nodes(String),
    /// A file, the compiler or the memory has failed, which may pass.
    #[error("{0}")]
    System(String),
    /// The settings are incomplete or at odds with each other.
    #[error("{0}")]
    Usage(String),
    /// The run was asked to stop, and can be taken up again.
    #[error("{0}")]
    Interrupted(String),
}

impl Error {
    /// Names the file in any error.
    pub fn at<E: std::fmt::Display>(path: &std::path::Path) -> impl FnOnce(E) -> Error {
        move |cause| Error::Fault(format!("{}: {cause}", path.display()))
    }
}

fn listing(Rejected { sources, diagnostics }: &Rejected) -> String {
    let errors = diagnostics.iter().filter(|each| each.severity == Severity::Error).count();
    let each = diagnostics.iter().map(|each| format!("\n\n{}", each.render(sources, false)));
    format!("{} has {}{}", sources.files[0].name, count(errors, "error"), each.collect::<String>())
}

impl From<camelot_runtime::Error> for Error {
    fn from(error: camelot_runtime::Error) -> Error {
        use camelot_runtime::Error::{Build, File, Lost, Node, Shortage};
        match error {
            Node(_) | Lost(_) => Error::Nodes(error.to_string()),
            File { .. } | Build(_) | Shortage(_) => Error::System(error.to_string()),
            _ => Error::Fault(error.to_string()),
        }
    }
}

macro_rules! faults {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Error {
            fn from(error: $cause) -> Error {
                Error::Fault(error.to_string())
            }
        }
    )+};
}

faults!(camelot_rasters::Error, serde_json::Error, std::io::Error);
