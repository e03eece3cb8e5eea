//! NumPy's `.npy`: `npyz` handles the header, and the values pass as raw bytes.

mod fortran;
mod read;
mod write;

pub use read::open;
pub use write::SAVER;
