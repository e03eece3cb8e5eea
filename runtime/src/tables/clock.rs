//! What counts a run's time, and how that time is tied to dates.

use camelot_rasters::TimeAxis;
use camelot_rasters::table::show_date;
use carpet_lang::ir::{Model, TimeUnit};
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use crate::error::{Result, refuse};
use crate::names::parameter;

/// The steps, or a parameter that steering moves on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    /// Its name, type and slot.
    parameter: Option<(String, Ty, usize)>,
    pub unit: Option<TimeUnit>,
}

/// A clock, with the date at which it reads 0, in seconds since 1970.
#[derive(Clone, Debug, Default)]
pub struct Calendar {
    pub clock: Clock,
    pub start: Option<f64>,
}

/// When the rows of a table or the frames of a stack come, in rising order.
#[derive(Clone, Debug, PartialEq)]
pub enum Times {
    Clock(Vec<f64>),
    Steps(Vec<f64>),
    /// In seconds since 1970.
    Dates(Vec<f64>),
}

impl Clock {
    /// From `NAME` or `NAME:UNIT`. What that leaves unsaid is as the model declares it.
    pub fn new(model: &Model, setting: Option<&str>) -> Result<Clock> {
        let (declared, declared_unit) =
            model.clock.as_ref().map(|(name, unit)| (&**name, *unit)).unzip();
        let (name, unit) = match setting.map(|text| text.split_once(':').ok_or(text)) {
            Some(Ok((name, unit))) => (
                Some(name.trim()),
                Some(unit.parse().or_else(|it| refuse(format!("`--clock`: {it}")))?),
            ),
            Some(Err(name)) => (Some(name), declared_unit.filter(|_| declared == Some(name))),
            None => (declared, declared_unit),
        };
        Ok(Clock { unit, ..Clock::named(model, name)? })
    }

    /// Without a name it counts steps.
    pub(crate) fn named(model: &Model, name: Option<&str>) -> Result<Clock> {
        let Some(name) = name.filter(|&name| name != "step" || parameter(model, name).is_ok())
        else {
            return Ok(Clock::default());
        };
        let (ty, slots) = parameter(model, name)?;
        if slots.len() > 1
            || !model.parameters().any(|it| it.is_steered && it.slots().contains(&slots.start))
        {
            return refuse(format!(
                "the clock `{name}` must be one number that steering moves on with `cpt_set_param`"
            ));
        }
        Ok(Clock { parameter: Some((name.into(), ty, slots.start)), unit: None })
    }

    /// What [`Self::new`] takes, unless it counts plain steps.
    pub fn setting(&self) -> Option<String> {
        match self.unit {
            Some(unit) => Some(format!("{}:{unit}", self.name())),
            None => self.parameter_name().map(String::from),
        }
    }

    pub fn name(&self) -> &str {
        self.parameter_name().unwrap_or("step")
    }

    pub(crate) fn parameter_name(&self) -> Option<&str> {
        self.parameter.as_ref().map(|(name, ..)| &**name)
    }

    pub(crate) fn slot(&self) -> Option<usize> {
        self.parameter.as_ref().map(|(.., slot)| *slot)
    }

    pub fn counts_steps(&self) -> bool {
        self.parameter.is_none()
    }

    /// The time after so many steps, with these parameters.
    pub fn time(&self, step: i32, values: &[Bits]) -> f64 {
        self.parameter.as_ref().map_or(step.into(), |(_, ty, slot)| ty.to_f64(values[*slot]))
    }

    /// The reading at which a time counts as reached: ten steps of 0.1 fall just short of 1.
    pub fn threshold(&self, time: f64) -> f64 {
        match self.parameter {
            _ if time.is_infinite() => time,
            Some((_, Ty::F32, _)) => time - time.abs() * 1e-6,
            Some((_, Ty::F64, _)) => time - time.abs() * 1e-10,
            _ => time,
        }
    }

    pub fn has_reached(&self, now: f64, time: f64) -> bool {
        now >= self.threshold(time)
    }

    /// The first multiple of an interval that has not been reached.
    pub fn next_multiple(&self, now: f64, interval: f64) -> f64 {
        let mut multiples =
            (0..3).map(|more| ((now / interval).floor() + f64::from(more)) * interval);
        multiples.find(|&time| !self.has_reached(now, time)).unwrap_or(now)
    }
}

impl Calendar {
    /// The clock's reading at a date. `what` names the date for messages.
    pub fn time_of(&self, date: f64, what: &str) -> Result<f64> {
        match (self.clock.unit, self.start) {
            (Some(unit), Some(start)) => Ok((date - start) / unit.seconds()),
            (None, _) => refuse(format!("{what} has a date, {}", self.lacks_unit())),
            (_, None) => refuse(format!(
                "{what} has a date, so give the date at which the clock reads 0 with `--start`"
            )),
        }
    }

    /// The end of a message that asks for the clock's unit.
    pub fn lacks_unit(&self) -> String {
        match self.clock.parameter_name() {
            Some(name) => format!("so give the clock a unit, as in `--clock {name}:seconds`"),
            None => {
                "so name the clock and its unit, as in `--clock t:seconds` or `--clock step:hours`"
                    .into()
            }
        }
    }

    pub fn date_of(&self, time: f64) -> Option<f64> {
        Some(self.start? + time * self.clock.unit?.seconds())
    }

    /// `t = 3600 s`, or the date if there is one.
    pub fn show(&self, time: f64) -> String {
        if let Some(date) = self.date_of(time) {
            return show_date(date);
        }
        let rounded: f64 = format!("{time:.6e}").parse().unwrap_or(time);
        match (self.clock.parameter_name(), self.clock.unit) {
            (None, None) => format!("step {time}"),
            (Some(name), None) => format!("{name} = {rounded}"),
            (_, Some(unit)) => format!("{rounded} {}", unit.symbol()),
        }
    }

    pub fn time_axis(&self) -> TimeAxis {
        TimeAxis {
            name: self.clock.name().into(),
            unit: self.clock.unit.map(TimeUnit::name),
            start: self.start,
        }
    }
}

impl Times {
    pub fn first_date(&self) -> Option<f64> {
        if let Times::Dates(dates) = self { dates.first().copied() } else { None }
    }

    /// The times, and the clock that they are readings of. `what` names their file for messages.
    pub fn on(&self, calendar: &Calendar, what: &str) -> Result<(Vec<f64>, Clock)> {
        Ok(match self {
            Times::Clock(times) => (times.clone(), calendar.clock.clone()),
            Times::Steps(steps) if calendar.clock.counts_steps() => {
                (steps.clone(), calendar.clock.clone())
            }
            Times::Steps(steps) => (steps.clone(), Clock::default()),
            Times::Dates(dates) => {
                let times = dates.iter().map(|&date| calendar.time_of(date, what));
                (times.collect::<Result<_>>()?, calendar.clock.clone())
            }
        })
    }
}
