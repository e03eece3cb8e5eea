//! What can go wrong while cells are computed. A model's own faults are results, not errors.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot get {bytes} bytes of memory: {cause}")]
    Memory { bytes: usize, cause: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The file in the temporary folder that holds what cells print has failed.
    #[error(transparent)]
    TemporaryFile(io::Error),
    /// Compiled kernels cannot be loaded.
    #[error("{0}")]
    Load(String),
    /// A GPU cannot be used, or no longer.
    #[error("{0}")]
    Device(String),
    #[error("the processes together reach further along x than a tile is wide")]
    TooWide,
    #[error("a halo is damaged")]
    DamagedHalo,
    /// The source of the halos knows why.
    #[error("a halo will not come")]
    MissingHalo,
}
