//! What a member comes to, and what the members of a sweep come to together.

use serde_bytes::ByteBuf;

#[derive(Debug, Default)]
pub struct Outcome {
    pub stopped_by: String,
    pub steps: i32,
    pub error: Option<String>,
    /// The last value of each of the model's series.
    pub records: Vec<Option<f64>>,
    pub measurements: Measurements,
}

/// What the study takes from a member that has succeeded.
#[derive(Debug, Default)]
pub struct Measurements {
    pub numbers: Vec<f64>,
    pub grids: Vec<ByteBuf>,
}

impl Outcome {
    pub fn failure(cause: String) -> Outcome {
        Outcome { stopped_by: "fault".into(), error: Some(cause), ..Outcome::default() }
    }
}

/// All that the first so many members have come to.
#[derive(Default)]
pub struct Totals {
    pub members: usize,
    pub failed: usize,
    pub failures: Vec<(usize, String)>,
    /// The length of the table's rows so far.
    pub row_bytes: u64,
    /// For each cell, the members in whose domain it lies, and for each map the sum over those.
    pub counts: Vec<u32>,
    pub sums: Vec<Vec<f64>>,
}
