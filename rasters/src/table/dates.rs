//! Dates and times of day in their usual spellings.

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

/// `%B` takes a month's name in full or short.
const DATES: [&str; 23] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%m-%y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%d%B%Y",
    "%A %d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
    "%Y年%m月%d日",
    "%Y%m%d",
];
/// Each is read with a day put before it.
const MONTHS: [&str; 5] = ["%d %Y-%m", "%d %Y/%m", "%d %m/%Y", "%d %B %Y", "%d %B-%y"];
const CLOCKS: [&str; 7] =
    ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H.%M.%S", "%H.%M", "%H%M%S"];
const DAY: f64 = 86_400.0;

/// One way to understand a column of times.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// Since 1970, or since midnight if the column has no dates.
    pub seconds: Vec<f64>,
    pub has_dates: bool,
}

#[derive(Clone, Copy)]
enum Spelling {
    Date(&'static str),
    Month(&'static str),
    /// As C's `ctime` writes it, with the year last.
    Ctime,
    Clock,
}

fn spellings() -> impl Iterator<Item = Spelling> {
    let dates = DATES.into_iter().map(Spelling::Date);
    dates.chain(MONTHS.into_iter().map(Spelling::Month)).chain([Spelling::Ctime, Spelling::Clock])
}

pub(super) fn is_time(text: &str) -> bool {
    text.len() < 64 && spellings().any(|spelling| spelling.read(text).is_some())
}

/// Every way in which all the cells can be read alike; `01/02/2024` has two. The error is the
/// first cell that no spelling reaches beyond.
pub fn read_times(cells: &[impl AsRef<str>]) -> Result<Vec<Reading>, usize> {
    let (mut readings, mut furthest) = (Vec::new(), 0);
    for spelling in spellings() {
        let seconds: Vec<_> = cells.iter().map_while(|cell| spelling.read(cell.as_ref())).collect();
        furthest = furthest.max(seconds.len());
        if seconds.len() == cells.len() {
            readings.push(Reading { seconds, has_dates: !matches!(spelling, Spelling::Clock) });
        }
    }
    if readings.is_empty() { Err(furthest) } else { Ok(readings) }
}

/// One date, with or without a time of day, in seconds since 1970.
pub fn read_date(text: &str) -> Result<f64, String> {
    let readings = read_times(&[text.trim()]).unwrap_or_default();
    let mut dates = readings.iter().filter(|it| it.has_dates).map(|it| it.seconds[0]);
    let Some(first) = dates.next() else {
        return Err(format!("`{text}` is not a date; write it like 2024-03-01 13:30"));
    };
    if dates.any(|other| other != first) {
        return Err(format!(
            "`{text}` may have the day or the month first; write it like 2024-03-01"
        ));
    }
    check_zone(text).map(|()| first)
}

/// Refuses the name of a time zone other than UTC, since many stand for several offsets.
pub fn check_zone(text: &str) -> Result<(), String> {
    let last = text.rsplit(|it: char| !it.is_ascii_uppercase()).next().unwrap_or_default();
    match last {
        "" | "Z" | "UTC" | "GMT" | "AM" | "PM" => Ok(()),
        _ if !text.contains(':') => Ok(()),
        zone => Err(format!("the time zone `{zone}` is not known; write its offset, as in +01:00")),
    }
}

/// `2024-03-01 13:30:00`, to the nearest second.
pub fn show_date(seconds: f64) -> String {
    let date = DateTime::from_timestamp(seconds.round() as i64, 0);
    date.map_or(String::new(), |date| date.naive_utc().to_string())
}

impl Spelling {
    fn read(self, text: &str) -> Option<f64> {
        let (date, rest) = match self {
            Spelling::Clock => return elapsed(text),
            Spelling::Ctime => {
                return Some(
                    NaiveDateTime::parse_from_str(text, "%c").ok()?.and_utc().timestamp() as f64
                );
            }
            Spelling::Month(format) => {
                (NaiveDate::parse_from_str(&format!("1 {text}"), format).ok()?, "")
            }
            Spelling::Date(format) => NaiveDate::parse_and_remainder(text, format).ok()?,
        };
        // `%Y` takes any digits for a year, and `%m` and `%d` take one as well as two.
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        if date.year() < 1000 || matches!(self, Spelling::Date("%Y%m%d")) && digits < 8 {
            return None;
        }
        if matches!(self, Spelling::Date(format) if format.ends_with("%y"))
            && rest.starts_with(char::is_numeric)
        {
            return None;
        }
        let midnight = date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64;
        match rest.trim_start_matches(['T', ' ', ',', '_', ':']) {
            "" => Some(midnight),
            time => Some(midnight + clock(time)?),
        }
    }
}

/// From 1, for the English name of a month or of a day of the week.
pub fn number_of_name(name: &str) -> Option<u32> {
    let month = name.parse().map(|it: Month| it.number_from_month());
    month.ok().or(name.parse().ok().map(|it: Weekday| it.number_from_monday()))
}

/// The seconds in a time of day, which may come after a number of days, as in `1 days 06:00:00`.
fn elapsed(text: &str) -> Option<f64> {
    let (days, time) = text.split_once(" day").unwrap_or(("0", text));
    let (days, time) = (days.parse::<u32>().ok()?, time.trim_start_matches(['s', ',', ' ']));
    if time.contains(':') { Some(f64::from(days) * DAY + clock(time)?) } else { None }
}

/// The seconds since midnight, in UTC if the text has an offset.
fn clock(text: &str) -> Option<f64> {
    if let Some(minutes) = text.strip_prefix("24:") {
        return Some(DAY + clock(&format!("00:{minutes}"))?);
    }
    // The digits of `2024030100` and `202403010030` stop after the hour or the minute.
    let is_compact = matches!(text.len(), 2 | 4) && text.bytes().all(|it| it.is_ascii_digit());
    let text = if is_compact { format!("{text:0<6}") } else { text.into() };
    let (time, zone) =
        CLOCKS.iter().find_map(|it| NaiveTime::parse_and_remainder(&text, it).ok())?;
    let seconds = f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9;
    let zone = zone.trim();
    if zone.len() <= 4 && zone.bytes().all(|letter| letter.is_ascii_uppercase()) {
        return Some(seconds);
    }
    Some(seconds - read_offset(zone)?)
}

/// The seconds by which a zone such as `+01:00`, `UTC-5` or `GMT` is ahead of UTC.
pub fn read_offset(zone: &str) -> Option<f64> {
    let offset =
        ["UTC", "GMT", "Z"].iter().find_map(|it| zone.strip_prefix(it)).unwrap_or(zone).trim();
    if offset.is_empty() {
        return (!zone.is_empty()).then_some(0.0);
    }
    let (sign, digits) = offset.split_at_checked(1)?;
    let padding = if digits.split(':').next()?.len() == 1 { "0" } else { "" };
    let mut parsed = Parsed::new();
    parse(&mut parsed, &format!("{sign}{padding}{digits}"), StrftimeItems::new("%#z")).ok()?;
    parsed.offset().map(f64::from)
}

/// Whether a date says its own zone.
pub fn has_zone(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| rest.contains(['+', '-', 'Z', 'U', 'G']))
}
