//! The date of each row of a table, which may be spread over several columns.

use camelot_rasters::table::{check_zone, number_of_name, read_times};

use super::table::Table;
use super::times::{DAY, Part, numbers, part, seconds_of_day};
use super::zones;
use crate::error::Result;

/// Whether any column but that of the `values` has dates, or years beside months and days.
pub fn has_any(table: &Table, values: usize) -> bool {
    !matches!(days(table, &parts(table, values)), Ok(None))
}

/// In seconds since 1970. They rise or fall throughout.
pub fn of_rows(table: &Table, values: usize) -> Result<Option<Vec<f64>>> {
    let parts = parts(table, values);
    let Some(Days { columns, mut readings }) = days(table, &parts)? else { return Ok(None) };
    // Dates with times of day are whole. Others may leave the hour to further columns.
    if readings[0].iter().all(|date| date % DAY == 0.0) {
        for &(column, part) in parts.iter().filter(|it| !columns.contains(&it.0)) {
            let Some(seconds) = within_day(table, column, part)? else { continue };
            readings.iter_mut().for_each(|dates| {
                dates.iter_mut().zip(&seconds).for_each(|(date, it)| *date += it)
            });
        }
    }
    let offsets = zones::offsets(table, &parts.iter().map(|it| it.0).collect::<Vec<_>>())?;
    for dates in &mut readings {
        dates.iter_mut().zip(&offsets).for_each(|(date, offset)| *date -= offset);
    }
    let first_out_of_order = |dates: &Vec<f64>| {
        let direction = if dates.first() > dates.last() { -1.0 } else { 1.0 };
        (1..dates.len()).find(|&row| (dates[row] - dates[row - 1]) * direction <= 0.0)
    };
    let furthest = readings.iter().filter_map(first_out_of_order).max().unwrap_or(0);
    readings.retain(|dates| first_out_of_order(dates).is_none());
    readings.dedup();
    match readings.len() {
        0 => table.refuse_cell(furthest, columns[0], "this row's time is not after the one above"),
        1 => Ok(readings.pop()),
        _ => {
            let row = (0..readings[0].len())
                .find(|&row| readings[0][row] != readings[1][row])
                .unwrap_or(0);
            let cause = format!(
                "`{}` may have the day or the month first; write the dates like 2024-03-01",
                table.words(columns[0])[row]
            );
            table.refuse_cell(row, columns[0], &cause)
        }
    }
}

/// The columns that say which day it is, and every way to read them.
struct Days {
    columns: Vec<usize>,
    readings: Vec<Vec<f64>>,
}

fn parts(table: &Table, values: usize) -> Vec<(usize, Part)> {
    let others = (0..table.width()).filter(|&column| column != values);
    others.filter_map(|column| Some((column, part(table, column)?))).collect()
}

fn days(table: &Table, parts: &[(usize, Part)]) -> Result<Option<Days>> {
    let find = |wanted: Part| parts.iter().find(|it| it.1 == wanted).map(|it| it.0);
    for &(column, _) in parts.iter().filter(|it| it.1 == Part::Whole) {
        let cells = table.words(column);
        if !read_times(&cells[..1]).is_ok_and(|readings| readings[0].has_dates) {
            continue;
        }
        check_zone(cells[0]).or_else(|cause| table.refuse_cell(0, column, &cause))?;
        let readings = read_times(&cells).or_else(|row| {
            let cause = format!("`{}` is not a date like those above it", cells[row]);
            table.refuse_cell(row, column, &cause)
        })?;
        let readings = readings.into_iter().map(|reading| reading.seconds).collect();
        return Ok(Some(Days { columns: vec![column], readings }));
    }
    let (Some(year), month, day) = (find(Part::Year), find(Part::Month), find(Part::Count(DAY)))
    else {
        return Ok(None);
    };
    let years = numbers(table, year)?;
    if years[0] < 1000.0 {
        return Ok(None);
    }
    let of = |column: Option<usize>| {
        let Some(column) = column else { return Ok(vec![1.0; years.len()]) };
        let named: Option<_> =
            table.words(column).iter().map(|it| number_of_name(it).map(f64::from)).collect();
        named.map_or_else(|| numbers(table, column), Ok)
    };
    let texts: Vec<_> =
        years.iter().zip(of(month)?).map(|(year, month)| format!("{year}-{month}-1")).collect();
    let firsts = read_times(&texts)
        .or_else(|row| table.refuse_cell(row, month.unwrap_or(year), "this is not a date"))?;
    // Without a month, the day is one of the year.
    let dates =
        firsts[0].seconds.iter().zip(of(day)?).map(|(first, day)| first + (day - 1.0) * DAY);
    let columns = [Some(year), month, day].into_iter().flatten().collect();
    Ok(Some(Days { columns, readings: vec![dates.collect()] }))
}

/// The seconds that a column adds to each row's day, if it tells the time of day.
fn within_day(table: &Table, column: usize, part: Part) -> Result<Option<Vec<f64>>> {
    let cells = table.words(column);
    Ok(match (part, read_times(&cells)) {
        (_, Ok(mut readings)) if !readings[0].has_dates => {
            check_zone(cells[0]).or_else(|cause| table.refuse_cell(0, column, &cause))?;
            Some(readings.remove(0).seconds)
        }
        (Part::HourAndMinute, _) => Some(seconds_of_day(&numbers(table, column)?)),
        (Part::Count(unit), _) if unit < DAY => {
            let counts = numbers(table, column)?;
            // An hour may be written 1300.
            let is_compact = unit == 3600.0 && counts.iter().any(|&hour| hour >= 100.0);
            Some(if is_compact {
                seconds_of_day(&counts)
            } else {
                counts.iter().map(|it| it * unit).collect()
            })
        }
        _ => None,
    })
}
