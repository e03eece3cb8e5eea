//! Many runs of one model: a [`ParameterSweep`] over parameters, inputs and seeds, or a [`Fit`]
//! to what was observed.
//!
//! A member's result depends only on its settings, and results are taken in the order of their
//! numbers. So nothing depends on where members ran, or on how often the study was stopped.

mod aggregator;
mod comparison;
mod design;
mod fingerprint;
mod fit;
mod maps;
mod measure;
mod member;
mod observed_area;
mod observed_series;
mod outcome;
mod percentiles;
mod preview;
mod progress;
mod queue;
mod statistics;
mod study;
mod sweep;
mod teams;
mod vary;

pub use comparison::Observations;
pub use design::Design;
pub use fit::{Fit, FitSummary, FittedSeries};
pub use measure::{COMPARISONS, MapRequest, Measure, Statistic, Target};
pub use member::Member;
pub use observed_area::ObservedArea;
pub use observed_series::{ObservedSeries, Score, SeriesRequest};
pub use preview::{preview_end, preview_map, preview_table};
pub use study::{Study, StudyEvent};
pub use sweep::{ParameterSweep, SweepSummary, coverage};
pub use vary::{Span, Values, Varied};
