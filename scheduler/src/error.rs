//! Makes and takes apart the runtime's errors. No other file of this crate names their variants.

use camelot_runtime::{Error, Loss, NodeFailure};

/// The request cannot be carried out as it stands, and the message says why.
pub fn refused(message: impl Into<String>) -> Error {
    Error::Refused(message.into())
}

/// The nodes have failed in a way that starting them again will not mend.
pub fn nodes_failed(message: String) -> Error {
    NodeFailure::Other(message).into()
}

/// Nodes have been lost, and the run may be able to go on without them.
pub fn lost(loss: Loss) -> Error {
    Error::Lost(loss)
}

/// The loss that an error reports, if it reports one.
pub fn loss_in(error: &Error) -> Option<&Loss> {
    match error {
        Error::Lost(loss) => Some(loss),
        _ => None,
    }
}

#[cfg(feature = "mpi")]
pub fn file_error(path: &std::path::Path, cause: std::io::Error) -> Error {
    Error::File { path: path.into(), cause }
}
