//! A parameter that follows a table through the run.

use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use super::Table;
use crate::error::{Result, refuse};
use crate::steering::parameter;

/// What counts the time: the steps, or a parameter that steering moves on.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<(String, Ty, usize)>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    parameter: String,
    clock_name: Option<String>,
    #[serde(skip)]
    pub(crate) slot: usize,
    #[serde(skip)]
    clock: Clock,
    /// When each value starts to hold, in rising order.
    times: Vec<f64>,
    values: Vec<Bits>,
}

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
    /// Rows are timed by the table's `step` column or the clock's, or else come one each `period`.
    pub fn new(
        model: &Model,
        name: &str,
        table: &Table,
        column: Option<&str>,
        clock: &Clock,
        period: Option<f64>,
    ) -> Result<Series> {
        let (ty, slots) = parameter(model, name)?;
        if slots.len() > 1 {
            return refuse(format!("a series drives one number, such as `{name}[0]`"));
        }
        if clock.0.as_ref().is_some_and(|(.., slot)| *slot == slots.start) {
            return refuse(format!("`{name}` is the clock, so no series can drive it"));
        }
        let by_clock =
            clock.0.as_ref().and_then(|(name, ..)| Some((table.find(name)?, clock.clone())));
        let timing = by_clock.or_else(|| Some((table.find("step")?, Clock(None))));
        let values = table
            .column(table.choose(column, name, timing.as_ref().map(|found| found.0))?, |cell| {
                ty.parse(cell)
            })?;
        let (times, clock) = match (timing, period) {
            (Some((column, clock)), _) => (
                table.column(column, |cell| {
                    Ty::F64.parse(cell).map(|bits| f64::from_bits(bits).clamp(-1e300, 1e300))
                })?,
                clock,
            ),
            (None, Some(period)) => {
                ((0..values.len()).map(|row| row as f64 * period).collect(), clock.clone())
            }
            (None, None) => {
                let wanted = clock.0.as_ref().map_or("step", |(name, ..)| name);
                return refuse(format!(
                    "{}: the table has no `{wanted}` column; name the parameter that its times \
                     are in with `--clock`, or space its rows with `--series-every`",
                    table.place(0)
                ));
            }
        };
        if let Some(row) = times
            .windows(2)
            .position(|pair| pair[0].partial_cmp(&pair[1]).is_none_or(|order| order.is_ge()))
        {
            return refuse(format!(
                "{}: this row's time is not after the one above",
                table.place(row + 1)
            ));
        }
        let times = times.into_iter().map(|time| clock.threshold(time)).collect();
        let clock_name = clock.0.as_ref().map(|(name, ..)| name.clone());
        Ok(Series { parameter: name.into(), clock_name, slot: slots.start, clock, times, values })
    }

    /// A series from a checkpoint, with its names looked up again.
    pub(crate) fn attached(self, model: &Model) -> Option<Series> {
        let (slot, clock) = (
            parameter(model, &self.parameter).ok()?.1.start,
            Clock::new(model, self.clock_name.as_deref()).ok()?,
        );
        Some(Series { slot, clock, ..self })
    }

    /// Whether it can go on driving under another model.
    pub(crate) fn fits(&self, old: &Model, new: &Model) -> bool {
        let ty = |model| parameter(model, &self.parameter).ok().map(|found| found.0);
        ty(old) == ty(new) && self.clone().attached(new).is_some()
    }

    /// Sets the parameter for `step`. Before the first row it keeps its value.
    pub(crate) fn drive(&self, step: i32, values: &mut [Bits]) {
        let now = self.clock.time(step, values);
        if let Some(row) = self.times.partition_point(|&time| time <= now).checked_sub(1) {
            values[self.slot] = self.values[row];
        }
    }
}
