//! Rewrites of a rule, one in each file. A pass changes only how fast the rule runs.
//!
//! To add one, write a function from a rule to a rule in a new file, give it a variant of
//! [`Pass`], and put that into one of the lists of passes that `compile.rs` describes.
//!
//! Four files are not passes: `pipeline` runs them, `field_ranges` and `translates` are analyses,
//! and `circuit` has the arithmetic for `bit_planes`.

mod bit_planes;
mod circuit;
mod field_ranges;
mod fuse_logic;
mod group_sums;
mod legalise;
mod narrow;
mod pipeline;
mod row_parity;
mod share_rows;
mod share_translates;
mod split_upwind;
mod thresholds;
mod track;
mod translates;
mod usual_case;

pub use field_ranges::{Bounded, field_ranges};
pub use narrow::narrowest_type;
pub use pipeline::{Dump, Pass, Pipeline, RulePair, Traced};
pub use row_parity::join_parities;
pub use share_translates::MOST_OVERHANG;
pub use track::Watch;
