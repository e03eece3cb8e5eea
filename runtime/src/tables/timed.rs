//! A column of a table with the time of each row: a series to follow, or observations.

use std::path::Path;

use camelot_rasters::table::{Class, Vocabulary};
use carpet_lang::Ty;

use super::clock::{Calendar, Clock, Times};
use super::{Table, Timing, dates, times};
use crate::error::Result;

pub struct TimedColumn {
    table: Table,
    column: usize,
    pub times: Times,
    /// Whether the table runs from its newest date to its oldest.
    is_reversed: bool,
    /// If the rows are evenly spaced because a setting says so: what their own dates say.
    pub timing: Option<Timing>,
}

impl TimedColumn {
    /// Rows are timed by the clock's column, by `step`, by their dates or their time in a named unit,
    /// or else come one each `period`. `name` is the heading to look for, unless `column` names one.
    pub fn read(
        (file, column): (&Path, Option<&str>),
        name: &str,
        clock: &Clock,
        period: Option<f64>,
    ) -> Result<TimedColumn> {
        let table = Table::read(file, &[column.unwrap_or(name), clock.name()])?;
        let has_dates = |column: &usize| {
            Class::of(table.words(*column)[0].as_bytes(), Vocabulary::NONE) == Class::Time
        };
        let own = table.find(clock.name())?.filter(|it| clock.unit.is_none() || !has_dates(it));
        let timed_by = if own.is_some() { own } else { table.find("step")? };
        let mut time_columns = times::columns(&table);
        time_columns.extend(timed_by);
        let column = table.choose(column, name, &time_columns)?;
        let count = table.words(column).len();
        let stated = match (timed_by, clock.unit) {
            (Some(by), _) if own.is_some() && !clock.counts_steps() => {
                Ok(Some(Times::Clock(rising(&table, by)?)))
            }
            (Some(by), _) => Ok(Some(Times::Steps(rising(&table, by)?))),
            (None, None) => Ok(None),
            (None, Some(unit)) => match times::elapsed(&table, column) {
                Some((by, own)) if !dates::has_any(&table, column) => {
                    let times = rising(&table, by)?
                        .into_iter()
                        .map(|it| it * own.seconds() / unit.seconds());
                    Ok(Some(Times::Clock(times.collect())))
                }
                _ => dates::of_rows(&table, column).map(|dates| dates.map(Times::Dates)),
            },
        };
        let (mut times, timing) = match (stated, period) {
            (Ok(Some(times)), _) => (times, None),
            (_, Some(period)) => {
                let timing = times::check_even(&table, column, clock.name())?;
                (Times::Clock((0..count).map(|row| row as f64 * period).collect()), timing)
            }
            (Err(error), None) => return Err(error),
            (Ok(None), None) if dates::has_any(&table, column) => {
                let cure = Calendar { clock: clock.clone(), start: None }.lacks_unit();
                return table.refuse(
                    0,
                    &format!(
                        "the table has dates, {cure}, or space its rows with `--series-every`"
                    ),
                );
            }
            (Ok(None), None) => {
                let cure = "name the parameter that its times are in with `--clock`, or space its rows with `--series-every`";
                return table
                    .refuse(0, &format!("the table has no `{}` column; {cure}", clock.name()));
            }
        };
        let mut is_reversed = false;
        if let Times::Dates(dates) = &mut times
            && dates.first() > dates.last()
        {
            dates.reverse();
            is_reversed = true;
        }
        Ok(TimedColumn { table, column, times, is_reversed, timing })
    }

    /// The value at each time. None may be missing.
    pub fn values(&self, ty: Ty) -> Result<Vec<u64>> {
        self.table.check_for_markers(self.column)?;
        Ok(self.in_order(self.table.column(self.column, |cell| ty.parse(cell))?))
    }

    /// The value at each time, or NaN where it is missing.
    pub fn measurements(&self) -> Result<Vec<f64>> {
        Ok(self.in_order(self.table.measurements(self.column)?))
    }

    fn in_order<T>(&self, mut values: Vec<T>) -> Vec<T> {
        if self.is_reversed {
            values.reverse();
        }
        values
    }
}

fn rising(table: &Table, column: usize) -> Result<Vec<f64>> {
    let time = |cell: &str| Ok(f64::from_bits(Ty::F64.parse(cell)?).clamp(-1e300, 1e300));
    let times = table.column(column, time)?;
    match times.windows(2).position(|pair| pair[0] >= pair[1]) {
        Some(row) => table.refuse(row + 1, "this row's time is not after the one above"),
        None => Ok(times),
    }
}
