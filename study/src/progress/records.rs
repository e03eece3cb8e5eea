//! The records in a study's `progress` folder.
//!
//! They are stored by position, without names, so the order and the types of their fields are
//! frozen. Any change needs a new `FORMAT`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::outcome::{Measurements, Outcome, Totals};

#[derive(Serialize, Deserialize)]
pub struct StoredOutcome<'a> {
    stopped_by: Cow<'a, str>,
    steps: i32,
    error: Option<String>,
    records: Cow<'a, [Option<f64>]>,
    numbers: Cow<'a, [f64]>,
    grids: Cow<'a, [ByteBuf]>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredTotals<'a> {
    members: usize,
    failed: usize,
    failures: Cow<'a, [(usize, String)]>,
    row_bytes: u64,
    counts: Cow<'a, [u32]>,
    sums: Cow<'a, [Vec<f64>]>,
}

impl<'a> From<&'a Outcome> for StoredOutcome<'a> {
    fn from(outcome: &'a Outcome) -> StoredOutcome<'a> {
        StoredOutcome {
            stopped_by: Cow::Borrowed(&outcome.stopped_by),
            steps: outcome.steps,
            error: outcome.error.clone(),
            records: Cow::Borrowed(&outcome.records),
            numbers: Cow::Borrowed(&outcome.measurements.numbers),
            grids: Cow::Borrowed(&outcome.measurements.grids),
        }
    }
}

impl From<StoredOutcome<'_>> for Outcome {
    fn from(stored: StoredOutcome) -> Outcome {
        Outcome {
            stopped_by: stored.stopped_by.into(),
            steps: stored.steps,
            error: stored.error,
            records: stored.records.into(),
            measurements: Measurements {
                numbers: stored.numbers.into(),
                grids: stored.grids.into(),
            },
        }
    }
}

impl<'a> From<&'a Totals> for StoredTotals<'a> {
    fn from(totals: &'a Totals) -> StoredTotals<'a> {
        StoredTotals {
            members: totals.members,
            failed: totals.failed,
            failures: Cow::Borrowed(&totals.failures),
            row_bytes: totals.row_bytes,
            counts: Cow::Borrowed(&totals.counts),
            sums: Cow::Borrowed(&totals.sums),
        }
    }
}

impl From<StoredTotals<'_>> for Totals {
    fn from(stored: StoredTotals) -> Totals {
        Totals {
            members: stored.members,
            failed: stored.failed,
            failures: stored.failures.into(),
            row_bytes: stored.row_bytes,
            counts: stored.counts.into(),
            sums: stored.sums.into(),
        }
    }
}
