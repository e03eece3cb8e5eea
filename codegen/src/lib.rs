//! From a checked model to the Rust source of SIMD kernels, by [`compile`].
//!
//! This crate knows nothing of the model's text, of how grids are stored, of threads or of files.

pub mod abi;
mod compile;
mod cpu;
mod explain;
mod graph;
mod passes;
mod program;
mod target;

pub use compile::{Compiled, compile, likely_ranges};
pub use explain::Note;
pub use graph::{Hoisted, Range};
pub use passes::Watch;
pub use program::{Kernel, Program, Stencil, Stored, Variant};
pub use target::{Target, Technique, Vectors};
