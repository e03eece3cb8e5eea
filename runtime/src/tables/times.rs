//! Finds the columns of a table that tell the time, and checks that its rows are evenly spaced.
//!
//! `--series-every` says how long a row lasts in the model's own unit. The table's times may be in
//! any other, but they must not contradict it.

use std::path::PathBuf;

use camelot_rasters::table::{Class, Vocabulary, number_of_name, read_times};

use carpet_lang::ir::TimeUnit;

use super::table::{Table, number, stem};
use crate::error::{Result, refuse};

const HOUR: f64 = 3600.0;
pub(super) const DAY: f64 = 24.0 * HOUR;
/// How far from its even place a time may be, in rows: times get rounded, and months differ.
const TOLERANCE: f64 = 0.03;
const TOLERANCE_OF_MONTHS: f64 = 0.1;

/// Words that make a heading one about time, as in `time_s` and `Date/Time (UTC)`.
const TIME_WORDS: [&str; 14] = [
    "time",
    "date",
    "datetime",
    "timestamp",
    "timestep",
    "elapsed",
    "zeit",
    "datum",
    "uhrzeit",
    "tempo",
    "temps",
    "fecha",
    "tiempo",
    "epoch",
];

/// What may stand beside those without making it another quantity, as `lag` would.
const QUALIFIERS: [&str; 12] =
    ["s", "sec", "seconds", "min", "minutes", "h", "hours", "d", "days", "utc", "gmt", "local"];

/// What a column says of the time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Dates, times of day, or numbers in a unit of their own.
    Whole,
    Year,
    Month,
    /// So many seconds for each.
    Count(f64),
    /// A time of day in the form 1330.
    HourAndMinute,
}

/// When the rows of a table with dates or times of day begin, and how far apart they are.
pub struct Timing {
    path: PathBuf,
    /// For each way to read them, the first time and the interval, in seconds.
    readings: Vec<[f64; 2]>,
    has_dates: bool,
}

pub(super) fn is_heading(heading: &str) -> bool {
    part_named(heading).is_some() || mentions_time(heading)
}

fn words(heading: &str) -> Vec<String> {
    let words = stem(heading).split(|it: char| !it.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn mentions_time(heading: &str) -> bool {
    words(heading).iter().any(|word| TIME_WORDS.contains(&&**word))
}

fn part_named(heading: &str) -> Option<Part> {
    let (lower, words) = (stem(heading).to_lowercase(), words(heading));
    let (first, others) = words.split_first()?;
    // A capital T is a temperature, and t2 may be anything.
    let is_t = stem(heading).starts_with('t') && first == "t" && !lower.contains(char::is_numeric);
    let is_neutral = |word: &String| TIME_WORDS.contains(&&**word) || QUALIFIERS.contains(&&**word);
    if (is_t || TIME_WORDS.contains(&&**first)) && others.iter().all(is_neutral) {
        return Some(Part::Whole);
    }
    Some(match &*lower {
        "step" | "steps" | "week" | "weeks" => Part::Whole,
        "year" | "years" | "yr" | "yyyy" | "anno" | "jahr" => Part::Year,
        "month" | "months" | "mo" | "mese" | "monat" => Part::Month,
        "day" | "days" | "dy" | "doy" | "giorno" | "tag" => Part::Count(DAY),
        "hour" | "hours" | "hr" | "ora" | "ore" | "stunde" | "hora" | "heure" => Part::Count(HOUR),
        "hhmm" => Part::HourAndMinute,
        "minute" | "minutes" | "mins" => Part::Count(60.0),
        "second" | "seconds" | "sec" | "secs" => Part::Count(1.0),
        _ => return None,
    })
}

/// The columns that have dates or times of day, or are headed like times.
pub(super) fn columns(table: &Table) -> Vec<usize> {
    (0..table.width()).filter(|&column| part(table, column).is_some()).collect()
}

pub(super) fn part(table: &Table, column: usize) -> Option<Part> {
    let (cells, heading) = (table.words(column), table.header().get(column));
    let is_time = |cell: &&&str| Class::of(cell.as_bytes(), Vocabulary::NONE) == Class::Time;
    let first_cells = &cells[..cells.len().min(9)];
    let is_compact_date = |cell: &&str| {
        (cell.starts_with("19") || cell.starts_with("20")) && read_times(&[cell]).is_ok()
    };
    if 2 * first_cells.iter().filter(is_time).count() > first_cells.len()
        || cells.iter().any(|cell| *cell != cells[0]) && first_cells.iter().all(is_compact_date)
    {
        return Some(Part::Whole);
    }
    // `obs_time` is a time and `travel_time` is not, which only their numbers can show.
    let is_monotonic = || {
        let numbers: Vec<_> = cells.iter().map_while(|cell| number(cell)).collect();
        let is_sorted = numbers.is_sorted() || numbers.is_sorted_by(|a, b| a > b);
        numbers.len() == cells.len() && is_sorted && numbers.first() != numbers.last()
    };
    part_named(heading?).or((mentions_time(heading?) && is_monotonic()).then_some(Part::Whole))
}

/// The only column of times, if its heading names a unit, as `hours` and `time (min)` do.
pub(super) fn elapsed(table: &Table, values: usize) -> Option<(usize, TimeUnit)> {
    let [column] = columns(table).into_iter().filter(|&it| it != values).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let mut words = table.header().get(column)?.split(|it: char| !it.is_alphabetic());
    Some((column, words.find_map(|word| word.parse().ok())?))
}

/// Refuses a table whose times contradict rows at equal intervals. `values` is the column to drive
/// the parameter, and `clock` the heading under which times would be used as they are.
pub(super) fn check_even(table: &Table, values: usize, clock: &str) -> Result<Option<Timing>> {
    let parts =
        (0..table.width()).filter(|&it| it != values).filter_map(|it| Some((it, part(table, it)?)));
    let mut parts: Vec<_> = parts.collect();
    if parts.is_empty() {
        table.check_no_row_is_empty()?;
        // Without a heading, a first column that only rises is the time, or the rows' numbers.
        let rises = |times: Vec<f64>| times.is_sorted_by(|a, b| a < b);
        let has_heading = table.header().first().is_some_and(|heading| !heading.is_empty());
        if values == 0 || has_heading || !numbers(table, 0).is_ok_and(rises) {
            return Ok(None);
        }
        parts.push((0, Part::Whole));
    }
    let (readings, has_dates) = readings(table, &parts)?;
    let is_even = |times: &&Vec<f64>| first_uneven(times).is_none();
    let even: Vec<_> = readings.iter().filter(is_even).map(|it| [it[0], interval(it)]).collect();
    if !even.is_empty() {
        let path = table.path().into();
        return Ok(has_dates.map(|has_dates| Timing { path, readings: even, has_dates }));
    }
    let best = readings.iter().filter_map(|times| Some((first_uneven(times)?, times)));
    let (row, times) = best.max_by_key(|(row, _)| *row).expect("there is a reading");
    let cause = if times.is_sorted_by(|a, b| a > b) {
        "the rows run from the newest to the oldest; sort them by time".into()
    } else if times[row] <= times[row - 1] {
        "this row's time is not after the one above".into()
    } else {
        format!(
            "the rows are not evenly spaced in time, as `--series-every` says they are. Fill the \
             gap, give the clock a unit so that dates count, or give the table a column `{clock}` \
             with the time of each row in the run"
        )
    };
    table.refuse_cell(row, parts[0].0, &cause)
}

/// Every way to read the rows' times. They are in seconds if it says whether they have dates.
fn readings(table: &Table, parts: &[(usize, Part)]) -> Result<(Vec<Vec<f64>>, Option<bool>)> {
    let (mut dates, mut counts, mut plain) = (Vec::new(), Vec::new(), Vec::new());
    let (mut years, mut months, mut weekdays) = (None, None, None);
    for &(column, part) in parts {
        let cells = table.words(column);
        let named: Option<Vec<_>> =
            cells.iter().map(|it| number_of_name(it).map(f64::from)).collect();
        let is_named = named.is_some();
        let (written, numbers) =
            (read_times(&cells), named.map_or_else(|| numbers(table, column), Ok));
        match (part, written, numbers) {
            (Part::Whole, Ok(found), numbers) => {
                plain.extend(numbers);
                if !found[0].has_dates {
                    counts.push((found[0].seconds.clone(), DAY));
                } else if dates.is_empty() {
                    dates = found.into_iter().map(|reading| reading.seconds).collect();
                }
            }
            (Part::Whole | Part::Count(_), _, Ok(days)) if is_named => weekdays = Some(days),
            (Part::Whole, Err(_), Ok(numbers)) => plain.push(numbers),
            (Part::Year, _, Ok(numbers)) => years = Some(numbers),
            // 202403 has the year too.
            (Part::Month, _, Ok(numbers)) if numbers[0] > 1e5 => {
                years = Some(numbers.iter().map(|it| (it / 100.0).floor()).collect());
                months = Some(numbers.iter().map(|it| it % 100.0).collect());
            }
            (Part::Month, _, Ok(numbers)) => months = Some(numbers),
            (Part::HourAndMinute, _, Ok(numbers)) => counts.push((seconds_of_day(&numbers), DAY)),
            (Part::Count(unit), _, Ok(numbers)) => {
                counts.push((
                    numbers.iter().map(|count| count * unit).collect(),
                    if unit == HOUR { DAY } else { 0.0 },
                ));
            }
            // Beside a date, the name of a month or a day adds nothing, in whatever language.
            _ if part != Part::Whole && parts.iter().any(|it| it.1 == Part::Whole) => {}
            (_, Err(row), Err(error)) => {
                let cell = cells[row];
                if row == 0 && Class::of(cell.as_bytes(), Vocabulary::NONE) == Class::Number {
                    return Err(error);
                }
                return table.refuse_cell(
                    row,
                    column,
                    &format!("`{cell}` cannot be read as a time; write it like 2024-03-01 13:30"),
                );
            }
            (_, Ok(_), Err(error)) => return Err(error),
        }
    }
    let has_dates = !dates.is_empty();
    if let (Some(days), false) = (weekdays, has_dates) {
        counts.push((unwrapped(&days, 7.0).iter().map(|day| day * DAY).collect(), 0.0));
    }
    let is_of_day =
        !has_dates && parts.len() == 1 && parts[0].1 == Part::Whole && !counts.is_empty();
    if dates.is_empty() && (years.is_some() || months.is_some()) {
        dates = calendar(years.as_deref(), months.as_deref());
        if months.is_none() && counts.is_empty() {
            plain.extend(years);
        }
    }
    let mut readings = dates.clone();
    // A column of dates may leave the hour to another, which may be in the form 1330.
    let hours = plain.iter().map(|it| seconds_of_day(it));
    let summed = counts.iter().map(|count| count.0.clone()).reduce(|a, b| sum(&a, &b));
    let mut within_day = Vec::from_iter(summed);
    if has_dates {
        within_day.extend(hours);
    }
    for addend in &within_day {
        readings.extend(dates.iter().map(|date| sum(date, addend)));
    }
    if dates.is_empty() {
        let period = counts.iter().map(|count| count.1).fold(0.0, f64::max);
        readings.extend(within_day.iter().map(|times| unwrapped(times, period)));
    }
    if !has_dates || parts.len() == 1 {
        readings.extend(plain);
    }
    Ok((readings, (has_dates || is_of_day).then_some(has_dates)))
}

/// The start of each row's month. Without years, it is read both in a leap year and in another.
fn calendar(years: Option<&[f64]>, months: Option<&[f64]>) -> Vec<Vec<f64>> {
    let count = years.or(months).map_or(0, <[f64]>::len);
    let readings = [2000.0, 2001.0].map(|mut usual| {
        let texts = (0..count).map(|row| {
            let month = months.map_or(1.0, |months| months[row]);
            if row > 0 && month == 1.0 && months.is_some_and(|months| months[row - 1] == 12.0) {
                usual += 1.0;
            }
            // The calendar repeats after 400 years, and years may count from 0.
            let year = years.map_or(usual, |years| years[row] + 2000.0);
            format!("{year}-{month}-1")
        });
        read_times(&texts.collect::<Vec<_>>()).ok().map(|mut found| found.remove(0).seconds)
    });
    let readings: Vec<_> = readings.into_iter().flatten().collect();
    if readings.is_empty() {
        years.or(months).into_iter().map(<[f64]>::to_vec).collect()
    } else {
        readings
    }
}

pub(super) fn numbers(table: &Table, column: usize) -> Result<Vec<f64>> {
    table.column(column, |cell| cell.parse().map_err(|_| format!("`{cell}` is not a number")))
}

pub(super) fn seconds_of_day(hhmm: &[f64]) -> Vec<f64> {
    hhmm.iter().map(|it| (it / 100.0).floor() * HOUR + it % 100.0 * 60.0).collect()
}

fn sum(one: &[f64], other: &[f64]) -> Vec<f64> {
    one.iter().zip(other).map(|(a, b)| a + b).collect()
}

/// Times of day that go on past midnight.
fn unwrapped(times: &[f64], period: f64) -> Vec<f64> {
    let mut laps = 0.0;
    let later = times.windows(2).map(|pair| {
        if pair[0] - pair[1] >= period / 2.0 && pair[0] <= period {
            laps += period;
        }
        pair[1] + laps
    });
    times.iter().copied().take(1).chain(later).collect()
}

/// The mean, or 0 for a single row.
fn interval(times: &[f64]) -> f64 {
    (times[times.len() - 1] - times[0]) / (times.len() - 1).max(1) as f64
}

/// The row to blame, if the times do not rise evenly.
fn first_uneven(times: &[f64]) -> Option<usize> {
    let interval = interval(times);
    let is_monthly = (28.0 * DAY..=31.0 * DAY).contains(&interval);
    let tolerance = if is_monthly { TOLERANCE_OF_MONTHS } else { TOLERANCE };
    let is_in_place =
        |row: usize| (times[row] - times[0] - row as f64 * interval).abs() < tolerance * interval;
    if (1..times.len()).all(is_in_place) {
        return None;
    }
    let gap = |row: usize| times[row] - times[row - 1];
    let is_unlike_first = |&row: &usize| gap(row) <= 0.0 || (gap(row) / gap(1) - 1.0).abs() > 0.12;
    (1..times.len()).find(is_unlike_first).or((1..times.len()).find(|&row| !is_in_place(row)))
}

impl Timing {
    /// Refuses two tables that one `--series-every` cannot both time rightly.
    pub fn check_agrees_with(&self, other: &Timing) -> Result<()> {
        let pairs =
            || self.readings.iter().flat_map(|a| other.readings.iter().map(move |b| (*a, *b)));
        // A table of one row has no interval.
        let is_as_frequent = |[_, a]: [f64; 2], [_, b]: [f64; 2]| {
            a * b == 0.0 || (a / b - 1.0).abs() < TOLERANCE_OF_MONTHS
        };
        let starts_alike = |[a, every]: [f64; 2], [b, _]: [f64; 2]| {
            let difference = if self.has_dates == other.has_dates { a - b } else { (a - b) % DAY };
            difference.abs() <= TOLERANCE * every
        };
        let problem = if !pairs().any(|(a, b)| is_as_frequent(a, b)) {
            "have their rows at different intervals"
        } else if !pairs().any(|(a, b)| is_as_frequent(a, b) && starts_alike(a, b)) {
            "start at different times"
        } else {
            return Ok(());
        };
        refuse(format!(
            "{} and {} {problem}, but `--series-every` would time them alike. Give them the same \
             rows, or each a column `step`, or one named like the `--clock`",
            self.path.display(),
            other.path.display()
        ))
    }
}
