//! The CARPET language: from text to a checked [`ir::Model`], and from there either through the
//! [`interpret`]er or, by [`compile`], to the Rust source of SIMD kernels.
//!
//! This crate knows nothing of how grids are stored, of threads or of files.

pub mod abi;
pub mod action;
mod arith;
mod compile;
pub mod diagnostic;
mod emit;
mod explain;
mod front;
mod graph;
pub mod interpret;
pub mod ir;
pub mod library;
pub mod limits;
mod op;
mod passes;
mod program;
pub mod source;
mod target;
mod ty;
mod world;

pub use compile::{Compiled, compile, likely_ranges};
pub use explain::Note;
pub use front::{Includes, Rejected, check};
pub use graph::{Hoisted, Range};
pub use op::Op;
pub use passes::Watch;
pub use program::{Footprint, Kernel, Program, Stored, Variant};
pub use target::{Target, Technique, Vectors};
pub use ty::{Bits, Ty};
pub use world::World;
