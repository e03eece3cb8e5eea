//! A parameter that follows a table through the run.

use std::path::Path;

use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use super::{Table, Timing, times};
use crate::error::{Result, refuse};
use crate::names::parameter;

/// What counts the time: the steps, or a parameter that steering moves on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock(Option<(String, Ty, usize)>);

#[derive(Clone, Debug)]
pub struct Series {
    parameter: String,
    pub(crate) slot: usize,
    clock: Clock,
    /// When each value starts to hold, in rising order.
    times: Vec<f64>,
    values: Vec<Bits>,
}

/// A series as a checkpoint has it. Its names are those of the file, which must not change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSeries {
    parameter: String,
    clock_name: Option<String>,
    times: Vec<f64>,
    values: Vec<Bits>,
}

/// The rows of a series from some time on, as nodes get them for one batch of steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeriesWindow {
    pub slot: usize,
    clock: Clock,
    times: Vec<f64>,
    values: Vec<Bits>,
    /// Whether the series has rows before these, and after them.
    has_more: [bool; 2],
}

/// The rows of a window.
const WINDOW_ROWS: usize = 512;

impl Clock {
    pub fn new(model: &Model, name: Option<&str>) -> Result<Clock> {
        let Some(name) = name else { return Ok(Clock(None)) };
        let (ty, slots) = parameter(model, name)?;
        if slots.len() > 1
            || !model
                .parameters()
                .any(|each| each.is_steered && each.slots().contains(&slots.start))
        {
            return refuse(format!(
                "the clock `{name}` must be one number that steering moves on with `cpt_set_param`"
            ));
        }
        Ok(Clock(Some((name.into(), ty, slots.start))))
    }

    fn name(&self) -> Option<&str> {
        self.0.as_ref().map(|(name, ..)| &**name)
    }

    pub fn counts_steps(&self) -> bool {
        self.0.is_none()
    }

    /// The time after so many steps, with these parameters.
    pub fn time(&self, step: i32, values: &[Bits]) -> f64 {
        self.0.as_ref().map_or(step.into(), |(_, ty, slot)| ty.to_f64(values[*slot]))
    }

    /// The reading at which a time counts as reached: ten steps of 0.1 fall just short of 1.
    pub fn threshold(&self, time: f64) -> f64 {
        match self.0 {
            Some((_, Ty::F32, _)) => time - time.abs() * 1e-6,
            Some((_, Ty::F64, _)) => time - time.abs() * 1e-10,
            _ => time,
        }
    }
}

impl Series {
    /// Rows are timed by the clock's column or by `step`, or else come one each `period`. In that
    /// case it also gives what their dates say, if they have any.
    pub fn read(
        model: &Model,
        name: &str,
        (file, column): (&Path, Option<&str>),
        clock: &Clock,
        period: Option<f64>,
    ) -> Result<(Series, Option<Timing>)> {
        let (ty, slots) = parameter(model, name)?;
        if slots.len() > 1 {
            return refuse(format!("a series drives one number, such as `{name}[0]`"));
        }
        if clock.0.as_ref().is_some_and(|(.., slot)| *slot == slots.start) {
            return refuse(format!("`{name}` is the clock, so no series can drive it"));
        }
        let clock_name = clock.name().unwrap_or("step");
        let table = Table::read(file, &[column.unwrap_or(name), clock_name])?;
        let timed_by = match table.find(clock_name)? {
            Some(column) => Some((column, clock.clone())),
            None => table.find("step")?.map(|column| (column, Clock(None))),
        };
        let mut time_columns = times::columns(&table);
        time_columns.extend(timed_by.as_ref().map(|found| found.0));
        let column = table.choose(column, name, &time_columns)?;
        table.check_for_markers(column)?;
        let values = table.column(column, |cell| ty.parse(cell))?;
        let (times, clock, timing) = match (timed_by, period) {
            (Some((column, clock)), _) => {
                let time =
                    |cell: &str| Ok(f64::from_bits(Ty::F64.parse(cell)?).clamp(-1e300, 1e300));
                let times = table.column(column, time)?;
                if let Some(row) = times.windows(2).position(|pair| pair[0] >= pair[1]) {
                    return table.refuse(row + 1, "this row's time is not after the one above");
                }
                (times, clock, None)
            }
            (None, Some(period)) => {
                let timing = times::check_even(&table, column, clock_name)?;
                ((0..values.len()).map(|row| row as f64 * period).collect(), clock.clone(), timing)
            }
            (None, None) => {
                return table.refuse(
                    0,
                    &format!(
                        "the table has no `{clock_name}` column; name the parameter that its times \
                     are in with `--clock`, or space its rows with `--series-every`"
                    ),
                );
            }
        };
        let times = times.into_iter().map(|time| clock.threshold(time)).collect();
        let slot = slots.start;
        Ok((Series { parameter: name.into(), slot, clock, times, values }, timing))
    }

    pub(crate) fn parameter(&self) -> &str {
        &self.parameter
    }

    pub(crate) fn stored(&self) -> StoredSeries {
        StoredSeries {
            parameter: self.parameter.clone(),
            clock_name: self.clock.name().map(String::from),
            times: self.times.clone(),
            values: self.values.clone(),
        }
    }

    /// Whether it can go on driving under another model.
    pub(crate) fn fits(&self, old: &Model, new: &Model) -> bool {
        names_fit(&self.parameter, self.clock.name(), old, new)
    }

    /// Sets the parameter for `step`. Before the first row it keeps its value.
    pub(crate) fn drive(&self, step: i32, values: &mut [Bits]) {
        if let Some(row) = row_at(&self.times, self.clock.time(step, values)) {
            values[self.slot] = self.values[row];
        }
    }

    /// The rows from the one that holds at `step` on.
    pub(crate) fn window(&self, step: i32, values: &[Bits]) -> SeriesWindow {
        let first = row_at(&self.times, self.clock.time(step, values)).unwrap_or(0);
        let rows = first..self.times.len().min(first + WINDOW_ROWS);
        SeriesWindow {
            slot: self.slot,
            clock: self.clock.clone(),
            has_more: [rows.start > 0, rows.end < self.times.len()],
            times: self.times[rows.clone()].into(),
            values: self.values[rows].into(),
        }
    }
}

impl SeriesWindow {
    /// As [`Series::drive`], unless it cannot tell which row holds. It says whether it can.
    pub fn drive(&self, step: i32, values: &mut [Bits]) -> bool {
        let Some(row) = row_at(&self.times, self.clock.time(step, values)) else {
            return !self.has_more[0];
        };
        values[self.slot] = self.values[row];
        row + 1 < self.times.len() || !self.has_more[1]
    }

    pub fn bytes(&self) -> usize {
        16 * self.times.len()
    }
}

/// The last row whose time has come.
fn row_at(times: &[f64], now: f64) -> Option<usize> {
    times.partition_point(|&time| time <= now).checked_sub(1)
}

impl StoredSeries {
    /// The series with its names looked up in this model.
    pub fn attached(self, model: &Model) -> Option<Series> {
        let slot = parameter(model, &self.parameter).ok()?.1.start;
        let clock = Clock::new(model, self.clock_name.as_deref()).ok()?;
        let StoredSeries { parameter, times, values, .. } = self;
        Some(Series { parameter, slot, clock, times, values })
    }

    /// As [`Series::fits`].
    pub fn fits(&self, old: &Model, new: &Model) -> bool {
        names_fit(&self.parameter, self.clock_name.as_deref(), old, new)
    }
}

/// Whether the new model has the clock, and the driven parameter with its old type.
fn names_fit(driven: &str, clock: Option<&str>, old: &Model, new: &Model) -> bool {
    let ty = |model| parameter(model, driven).ok().map(|found| found.0);
    ty(new).is_some() && ty(old) == ty(new) && Clock::new(new, clock).is_ok()
}
