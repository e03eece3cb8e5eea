//! From the source of kernels to code that can be called.

mod cache;
mod cpu;
mod native;

pub use cache::build;
pub use cpu::widest_vectors;
pub use native::Native;
