//! The CARPET language: from text to a checked [`ir::Model`] by [`check`], and the
//! [`interpret`]er that defines what a model means.
//!
//! This crate knows nothing of how grids are stored, of threads or of files. Its modules form
//! layers, and each uses only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | [`limits`], [`source`], [`diagnostic`] | Size limits, places in the text, and messages |
//! | [`library`] | `math.h`, the random draws and the standard library, written in CARPET |
//! | [`ir`] | The checked model, with its types and operations |
//! | [`interpret`] | Runs the checked model for one cell |
//! | `syntax` | From text to a syntax tree |
//! | `sema` | From the syntax tree to the checked model |
//! | `driver` | Calls `syntax`, then `sema` |
//! | [`analysis`] | What an editor needs to know of a text, however unfinished |

pub mod analysis;
pub mod diagnostic;
mod driver;
pub mod interpret;
pub mod ir;
pub mod library;
pub mod limits;
mod sema;
pub mod source;
mod syntax;

pub use driver::{Rejected, check, check_with};
pub use ir::{ARITHMETIC_SOURCE, Bits, FieldId, Fields, Op, Ty, World, action};
pub use syntax::Includes;
