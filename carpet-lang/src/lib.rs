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
