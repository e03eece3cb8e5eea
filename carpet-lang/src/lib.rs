//! The CARPET language: from text to a checked [`ir::Model`], and the [`interpret`]er that
//! defines what a model means.
//!
//! This crate knows nothing of how grids are stored, of threads or of files.

pub mod action;
mod arith;
pub mod diagnostic;
mod front;
pub mod interpret;
pub mod ir;
pub mod library;
pub mod limits;
mod op;
pub mod source;
mod ty;
mod world;

pub use front::{Includes, Rejected, check};
pub use op::Op;
pub use ty::{Bits, Ty};
pub use world::World;

/// The definition of every operation, as Rust for kernels to include.
pub const ARITHMETIC_SOURCE: &str = include_str!("arith.rs");
