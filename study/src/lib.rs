//! Many runs of one model: a [`ParameterSweep`] over parameters, inputs and seeds, or a [`Fit`]
//! to what was observed.
//!
//! A member's result depends only on its settings, and results are taken in the order of their
//! numbers. So nothing depends on where members ran, or on how often the study was stopped.

mod aggregator;
mod design;
mod fingerprint;
mod fit;
mod maps;
mod measure;
mod member;
mod observed;
mod outcome;
mod progress;
mod queue;
mod study;
mod sweep;
mod teams;
mod vary;

pub use design::Design;
pub use fit::{Fit, FitSummary};
pub use measure::{MapRequest, Measure, Target};
pub use member::Member;
pub use study::{Study, StudyEvent};
pub use sweep::{ParameterSweep, SweepSummary, coverage};
pub use vary::Varied;
