//! A parameter that follows a table through the run.

use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use super::Clock;
use crate::error::{Result, refuse};
use crate::names::parameter;

/// The rows of a window.
const WINDOW_ROWS: usize = 512;

#[derive(Clone, Debug)]
pub struct Series {
    parameter: String,
    pub(crate) slot: usize,
    rows: Rows,
}

/// What a parameter does between two rows. Checkpoints store it, so its names must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    #[default]
    Held,
    Linear,
    /// It rises from the row's value by 1, as the weight of an interpolation does.
    Sawtooth,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rows {
    clock: Clock,
    ty: Ty,
    shape: Shape,
    /// In rising order, with the reading at which each counts as reached.
    times: Vec<f64>,
    thresholds: Vec<f64>,
    values: Vec<Bits>,
}

/// A series as a checkpoint has it. Its names are those of the file, which must not change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSeries {
    parameter: String,
    clock_name: Option<String>,
    /// The readings at which the rows count as reached.
    times: Vec<f64>,
    values: Vec<Bits>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exact: Option<(Vec<f64>, Shape)>,
}

/// The rows of a series from some time on, as nodes get them for one batch of steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeriesWindow {
    pub slot: usize,
    rows: Rows,
    /// Whether the series has rows before these, and after them.
    has_more: [bool; 2],
}

impl Series {
    /// The type of the values that can drive this parameter.
    pub fn check(model: &Model, name: &str, clock: &Clock, shape: Shape) -> Result<Ty> {
        let (ty, slots) = parameter(model, name)?;
        if slots.len() > 1 {
            return refuse(format!("a series drives one number, such as `{name}[0]`"));
        } else if clock.slot() == Some(slots.start) {
            return refuse(format!("`{name}` is the clock, so no series can drive it"));
        } else if shape != Shape::Held && !ty.is_float() {
            return refuse(format!("`{name}` holds `{ty}`, so it cannot be interpolated"));
        }
        Ok(ty)
    }

    /// `times` are readings of `clock`, in rising order.
    pub fn new(
        model: &Model,
        name: &str,
        (times, clock): (Vec<f64>, Clock),
        values: Vec<Bits>,
        shape: Shape,
    ) -> Result<Series> {
        let (ty, slots) = parameter(model, name)?;
        let thresholds = times.iter().map(|&time| clock.threshold(time)).collect();
        let rows = Rows { clock, ty, shape, times, thresholds, values };
        Ok(Series { parameter: name.into(), slot: slots.start, rows })
    }

    pub fn parameter(&self) -> &str {
        &self.parameter
    }

    /// The times of its rows, if they are readings of this clock.
    pub(crate) fn times_on(&self, clock: &Clock) -> &[f64] {
        if self.rows.clock.slot() == clock.slot() { &self.rows.times } else { &[] }
    }

    pub(crate) fn stored(&self) -> StoredSeries {
        let Rows { clock, shape, times, thresholds, values, .. } = self.rows.clone();
        StoredSeries {
            parameter: self.parameter.clone(),
            clock_name: clock.parameter_name().map(String::from),
            times: thresholds,
            values,
            exact: Some((times, shape)),
        }
    }

    /// Whether it can go on driving under another model.
    pub(crate) fn fits(&self, old: &Model, new: &Model) -> bool {
        names_fit(&self.parameter, self.rows.clock.parameter_name(), old, new)
    }

    /// Sets the parameter for `step`. Before the first row it keeps its value.
    pub(crate) fn drive(&self, step: i32, values: &mut [Bits]) {
        if let Some((_, value)) = self.rows.at(step, values) {
            values[self.slot] = value;
        }
    }

    /// The rows from the one that holds at `step` on.
    pub(crate) fn window(&self, step: i32, values: &[Bits]) -> SeriesWindow {
        let (all, first) = (&self.rows, self.rows.at(step, values).map_or(0, |(row, _)| row));
        let part = first..all.times.len().min(first + WINDOW_ROWS);
        let rows = Rows {
            clock: all.clock.clone(),
            times: all.times[part.clone()].into(),
            thresholds: all.thresholds[part.clone()].into(),
            values: all.values[part.clone()].into(),
            ..*all
        };
        SeriesWindow {
            slot: self.slot,
            rows,
            has_more: [part.start > 0, part.end < all.times.len()],
        }
    }
}

impl Rows {
    /// The last row whose time has come, and the parameter's value.
    fn at(&self, step: i32, parameters: &[Bits]) -> Option<(usize, Bits)> {
        let now = self.clock.time(step, parameters);
        let row = self.thresholds.partition_point(|&time| time <= now).checked_sub(1)?;
        if self.shape == Shape::Held || row + 1 == self.times.len() {
            return Some((row, self.values[row]));
        }
        let passed = ((now - self.times[row]) / (self.times[row + 1] - self.times[row])).max(0.0);
        let [value, next] = [row, row + 1].map(|row| self.ty.to_f64(self.values[row]));
        let rise = if self.shape == Shape::Linear { next - value } else { 1.0 };
        Some((row, self.ty.of_f64(value + passed * rise)))
    }
}

impl SeriesWindow {
    /// As [`Series::drive`], unless it cannot tell which row holds. It says whether it can.
    pub fn drive(&self, step: i32, values: &mut [Bits]) -> bool {
        let Some((row, value)) = self.rows.at(step, values) else {
            return !self.has_more[0];
        };
        values[self.slot] = value;
        row + 1 < self.rows.times.len() || !self.has_more[1]
    }

    pub fn bytes(&self) -> usize {
        24 * self.rows.times.len()
    }
}

impl StoredSeries {
    /// The series with its names looked up in this model.
    pub fn attached(self, model: &Model) -> Option<Series> {
        let (ty, slots) = parameter(model, &self.parameter).ok()?;
        let clock = Clock::named(model, self.clock_name.as_deref()).ok()?;
        let StoredSeries { parameter, times: thresholds, values, exact, .. } = self;
        let (times, shape) = exact.unwrap_or_else(|| (thresholds.clone(), Shape::Held));
        Some(Series {
            parameter,
            slot: slots.start,
            rows: Rows { clock, ty, shape, times, thresholds, values },
        })
    }

    /// As [`Series::fits`].
    pub fn fits(&self, old: &Model, new: &Model) -> bool {
        names_fit(&self.parameter, self.clock_name.as_deref(), old, new)
    }
}

/// Whether the new model has the clock, and the driven parameter with its old type.
fn names_fit(driven: &str, clock: Option<&str>, old: &Model, new: &Model) -> bool {
    let ty = |model| parameter(model, driven).ok().map(|found| found.0);
    ty(new).is_some() && ty(old) == ty(new) && Clock::named(new, clock).is_ok()
}
