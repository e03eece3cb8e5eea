//! Forecasts the next value of a series, in the manner of the Network Weather Service: several
//! cheap predictors run side by side, and the one that has lately been least wrong is believed.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};

const HISTORY: usize = 32;
/// What is left of a predictor's past errors after each new value.
const ERROR_DECAY: f64 = 0.985;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predictor {
    Last,
    /// The mean of so many of the latest values.
    Mean(usize),
    Median(usize),
    /// Exponential smoothing, with this weight for the latest value.
    Smoothing(f64),
}

/// The predictors that compete. Among those that have done equally well, the first wins.
pub const PREDICTORS: [Predictor; 8] = [
    Predictor::Last,
    Predictor::Smoothing(0.5),
    Predictor::Smoothing(0.15),
    Predictor::Mean(4),
    Predictor::Mean(HISTORY),
    Predictor::Median(3),
    Predictor::Median(7),
    Predictor::Median(21),
];

/// A series and its forecast. It is serialised as its latest values, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<f64>", into = "Vec<f64>")]
pub struct Forecaster {
    /// The values, latest first.
    values: VecDeque<f64>,
    guesses: [f64; PREDICTORS.len()],
    errors: [f64; PREDICTORS.len()],
}

impl Forecaster {
    pub fn add(&mut self, value: f64) {
        if !value.is_finite() {
            return;
        }
        self.values.truncate(HISTORY - 1);
        self.values.push_front(value);
        for (index, predictor) in PREDICTORS.into_iter().enumerate() {
            let guess = if self.values.len() == 1 { value } else { self.guesses[index] };
            self.errors[index] = self.errors[index] * ERROR_DECAY + (value - guess).abs();
            let latest = |count: usize| self.values.iter().take(count).copied();
            self.guesses[index] = match predictor {
                Predictor::Last => value,
                Predictor::Smoothing(weight) => guess + weight * (value - guess),
                Predictor::Mean(count) => latest(count).sum::<f64>() / latest(count).len() as f64,
                Predictor::Median(count) => {
                    let mut sorted: Vec<_> = latest(count).collect();
                    sorted.sort_by(f64::total_cmp);
                    (sorted[sorted.len() / 2] + sorted[(sorted.len() - 1) / 2]) / 2.0
                }
            };
        }
    }

    /// The expected next value, or `None` until the series has one.
    pub fn forecast(&self) -> Option<f64> {
        self.latest().map(|_| self.guesses[self.best()])
    }

    pub fn latest(&self) -> Option<f64> {
        self.values.front().copied()
    }

    /// The predictor that makes the forecast.
    pub fn predictor(&self) -> Predictor {
        PREDICTORS[self.best()]
    }

    /// What each of [`PREDICTORS`] expects.
    pub fn guesses(&self) -> &[f64] {
        &self.guesses
    }

    fn best(&self) -> usize {
        (0..PREDICTORS.len())
            .min_by(|&a, &b| self.errors[a].total_cmp(&self.errors[b]))
            .unwrap_or(0)
    }
}

impl From<Vec<f64>> for Forecaster {
    fn from(values: Vec<f64>) -> Forecaster {
        let mut forecaster = Forecaster::default();
        values.into_iter().for_each(|value| forecaster.add(value));
        forecaster
    }
}

impl From<Forecaster> for Vec<f64> {
    fn from(forecaster: Forecaster) -> Vec<f64> {
        forecaster.values.into_iter().rev().collect()
    }
}

impl fmt::Display for Predictor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Predictor::Last => write!(f, "last value"),
            Predictor::Mean(count) => write!(f, "mean of {count}"),
            Predictor::Median(count) => write!(f, "median of {count}"),
            Predictor::Smoothing(weight) => write!(f, "smoothing by {weight}"),
        }
    }
}
