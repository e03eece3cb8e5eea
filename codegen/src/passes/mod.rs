//! Rewrites of a rule. Each changes only how fast it runs; `crate::compile` calls them in order.

mod bit_planes;
mod circuit;
mod field_ranges;
mod fuse_logic;
mod legalise;
mod narrow;
mod share_rows;
mod thresholds;
mod track;

pub use bit_planes::bit_planes;
pub use field_ranges::field_ranges;
pub use fuse_logic::fuse_logic;
pub use legalise::legalise;
pub use narrow::{narrow, narrowest_type};
pub use share_rows::{group_sums, share_rows};
pub use thresholds::thresholds;
pub use track::{Watch, track};
