//! The time that a series covers.

use serde::{Deserialize, Serialize};

/// Intervals that differ by less than this count as even, as months do.
const UNEVENNESS: f64 = 0.12;

/// Checkpoints store it, so its names must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    /// Such as "`rain` (radar.nc)".
    pub label: String,
    pub name: String,
    /// Each of these three is there until the run has been warned of it.
    pub start: Option<f64>,
    pub end: Option<f64>,
    /// From the time of the first row that is missing to that of the next row.
    pub gaps: Vec<[f64; 2]>,
    /// Whether a run that is known to go beyond it is refused, and not only warned.
    pub is_binding: bool,
}

impl Span {
    /// The last row lasts as long as most do, and an only one for good. One that `is_held` has no
    /// end and no gaps.
    pub fn new(name: &str, source: &str, times: &[f64], is_held: bool) -> Span {
        let usual = usual_interval(times).filter(|_| !is_held);
        let gap = |pair: &[f64]| {
            let interval = usual.filter(|it| pair[1] - pair[0] > 1.5 * it)?;
            Some([pair[0] + interval, pair[1]])
        };
        let end = match times {
            // A month is as long as the one before it, for all that is known.
            [.., before, last] if !is_held => {
                let is_after_gap = gap(&[*before, *last]).is_some();
                Some(last + usual.filter(|_| is_after_gap).unwrap_or(last - before))
            }
            _ => None,
        };
        Span {
            label: format!("`{name}` ({source})"),
            name: name.into(),
            start: times.first().copied(),
            end,
            gaps: times.windows(2).filter_map(gap).collect(),
            is_binding: true,
        }
    }
}

/// The interval of most rows of a measured series. Rows without one are events, such as a gate that
/// opens, and each is meant to last.
pub fn usual_interval(times: &[f64]) -> Option<f64> {
    let mut intervals: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    intervals.sort_by(f64::total_cmp);
    let median = *intervals.get(intervals.len() / 2).filter(|_| intervals.len() > 1)?;
    let even = intervals.iter().filter(|&it| (it / median - 1.0).abs() < UNEVENNESS).count();
    (2 * even > intervals.len()).then_some(median)
}
