//! An observed series, such as a hydrograph, and how a recorded one compares.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use camelot_rasters::file_and_part;
use camelot_run::{Error, Result, Run};
use camelot_runtime::files::{Calendar, TimedColumn, Times};
use serde::Deserialize;

/// `RECORD=FILE[:COLUMN]`.
#[derive(Clone, Debug)]
pub struct SeriesRequest {
    pub record: String,
    pub file: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Score {
    /// The efficiency of Nash and Sutcliffe (1970).
    #[default]
    Nse,
    /// The efficiency of Gupta, Kling and others (2009).
    Kge,
    /// The root of the mean squared error.
    Rmse,
}

pub struct ObservedSeries {
    pub request: SeriesRequest,
    times: Times,
    /// NaN where there is a gap.
    values: Vec<f64>,
}

/// Times and values.
pub type Points = Vec<(f64, f64)>;

impl FromStr for SeriesRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<SeriesRequest, String> {
        camelot_run::named(text).map(|(record, file)| SeriesRequest { record, file })
    }
}

impl ObservedSeries {
    /// `calendar` is that of a typical run, and `period` is for rows without times.
    pub fn read(
        request: &SeriesRequest,
        calendar: &Calendar,
        period: Option<f64>,
    ) -> Result<ObservedSeries> {
        let (file, column) = file_and_part(&request.file);
        let read = |name: &str| {
            TimedColumn::read((&file, column.as_deref()), name, &calendar.clock, period)
        };
        // The column of `h@bridge` may be headed `bridge`.
        let rows = read(&request.record).or_else(|error| match request.record.split_once('@') {
            Some((_, gauge)) => read(gauge).or(Err(error)),
            None => Err(error),
        })?;
        rows.times.on(calendar, &file.display().to_string())?;
        Ok(ObservedSeries {
            request: request.clone(),
            values: rows.measurements()?,
            times: rows.times,
        })
    }

    pub fn is_by_step(&self) -> bool {
        matches!(self.times, Times::Steps(_))
    }

    /// All the observations, at readings of this calendar's clock or [by step](Self::is_by_step).
    pub fn points(&self, calendar: &Calendar) -> Result<Points> {
        let (times, _) = self.times.on(calendar, &self.request.file.display().to_string())?;
        let all = times.into_iter().zip(self.values.iter().copied());
        Ok(all.filter(|(_, value)| !value.is_nan()).collect())
    }

    /// The observations within the run's time, and the whole of what the run has recorded.
    pub fn beside(&self, run: &Run) -> Result<[Points; 2]> {
        let SeriesRequest { record, file } = &self.request;
        let (times, clock) = self.times.on(run.calendar(), &file.display().to_string())?;
        let calendar = Calendar { clock, ..run.calendar().clone() };
        // A run that ends itself early must not escape the later observations.
        let (recorded, end) = match self.times {
            Times::Steps(_) => (
                run.record(record)?.iter().map(|it| (it.0.into(), it.1)).collect(),
                run.step().into(),
            ),
            _ => (
                run.timed_record(record)?,
                run.until().filter(|_| run.is_aborted()).unwrap_or(run.time()),
            ),
        };
        let is_usable = |(time, value): &(f64, f64)| {
            !value.is_nan() && *time >= 0.0 && run.calendar().clock.has_reached(end, *time)
        };
        let observed: Vec<_> =
            times.iter().copied().zip(self.values.iter().copied()).filter(is_usable).collect();
        if observed.len() < 2 {
            let [first, last, start, end] =
                [times[0], times[times.len() - 1], 0.0, end].map(|it| calendar.show(it));
            return Err(Error::at(file)(format!(
                "it goes from {first} to {last}, so fewer than two of its values lie within the run's time, from {start} to {end}"
            )));
        } else if recorded.is_empty() {
            return Err(Error::Fault(format!("the run has recorded no value of `{record}`")));
        }
        Ok([observed, recorded])
    }

    pub fn score(&self, run: &Run, score: Score) -> Result<f64> {
        let [observed, recorded] = self.beside(run)?;
        if score != Score::Rmse && observed.iter().all(|it| it.1 == observed[0].1) {
            return Err(Error::at(&self.request.file)(
                "its values are all the same, so give `--score rmse`",
            ));
        }
        let pairs: Vec<_> =
            observed.into_iter().map(|(time, value)| [value, value_at(&recorded, time)]).collect();
        Ok(score.of(&pairs))
    }
}

/// Linear between the points, and level beyond them.
fn value_at(points: &Points, time: f64) -> f64 {
    let next = points.partition_point(|point| point.0 <= time);
    match (points[next.saturating_sub(1)], points.get(next)) {
        ((from, before), Some(&(to, after))) if from < time => {
            before + (after - before) * (time - from) / (to - from)
        }
        ((_, value), _) => value,
    }
}

impl Score {
    /// 0 for a perfect match, and more for a worse one.
    pub fn misfit(self, score: f64) -> f64 {
        if self == Score::Rmse { score } else { 1.0 - score }
    }

    /// Each pair is an observed value and a simulated one.
    fn of(self, pairs: &[[f64; 2]]) -> f64 {
        let mean = |term: &dyn Fn(&[f64; 2]) -> f64| {
            pairs.iter().map(term).sum::<f64>() / pairs.len() as f64
        };
        let means = [0, 1].map(|side| mean(&|pair| pair[side]));
        let covariance =
            |a: usize, b: usize| mean(&|pair| (pair[a] - means[a]) * (pair[b] - means[b]));
        let squared_error = mean(&|pair| (pair[1] - pair[0]).powi(2));
        match self {
            Score::Rmse => squared_error.sqrt(),
            Score::Nse => 1.0 - squared_error / covariance(0, 0),
            Score::Kge => {
                let [observed, simulated] = [0, 1].map(|side| covariance(side, side).sqrt());
                // A level line has no correlation with anything.
                let correlation =
                    if simulated == 0.0 { 0.0 } else { covariance(0, 1) / (observed * simulated) };
                let ratios = [correlation, simulated / observed, means[1] / means[0]];
                1.0 - ratios.iter().map(|ratio| (ratio - 1.0).powi(2)).sum::<f64>().sqrt()
            }
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["nse", "kge", "rmse"][*self as usize])
    }
}
