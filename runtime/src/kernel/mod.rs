//! From the source of kernels to code that can be called.

mod cache;
mod cpu;
mod native;

pub use cache::{Library, build, private_folder};
pub use cpu::{Processor, widest_vectors};
pub use native::Native;
