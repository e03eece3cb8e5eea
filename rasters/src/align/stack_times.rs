//! The times that the frames of a stack give for themselves.

use std::path::{Path, PathBuf};

use crate::formats::gdal::Raster;
use crate::geo::gdal::Dataset;
use crate::table::{read_date, read_times};

/// The calendars of CF that agree with today's, from 1582 on.
const CALENDARS: [&str; 3] = ["standard", "gregorian", "proleptic_gregorian"];

/// 15 October 1582, in seconds since 1970.
const FIRST_GREGORIAN_DAY: f64 = -12_219_292_800.0;

#[derive(Clone, Debug, PartialEq)]
pub enum FrameTimes {
    /// In seconds since 1970.
    Dates(Vec<f64>),
    /// Since the start of the run, in a unit that may be named.
    Elapsed(Vec<f64>, Option<String>),
    /// With the reason, if the frames have times that are of no use.
    Unstated(Option<String>),
}

/// Sorts files by the dates in their names, or else by the numbers in them.
pub fn dates_in_names(mut files: Vec<PathBuf>) -> (Vec<PathBuf>, FrameTimes) {
    files.sort_by_cached_key(|file| natural_key(file));
    let digits: Option<Vec<_>> = files.iter().map(|file| date_digits(file)).collect();
    let dates = [14, 12, 10, 8].into_iter().find_map(|length| {
        let dates = digits.as_ref()?.iter().map(|digits| read_date(digits.get(..length)?).ok());
        dates.collect::<Option<Vec<_>>>()
    });
    let Some(dates) = dates else { return (files, FrameTimes::Unstated(None)) };
    let mut dated: Vec<_> = dates.into_iter().zip(files).collect();
    dated.sort_by(|a, b| a.0.total_cmp(&b.0));
    let twins = dated.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| {
        format!(
            "{} and {} have the same date in their names",
            pair[0].1.display(),
            pair[1].1.display()
        )
    });
    let (dates, files) = dated.into_iter().unzip();
    (files, if twins.is_none() { FrameTimes::Dates(dates) } else { FrameTimes::Unstated(twins) })
}

/// Makes `rain-9` come before `rain-10`.
fn natural_key(file: &Path) -> Vec<(usize, Vec<u8>)> {
    let runs = file
        .as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let keys = runs.map(|run| match run[0].is_ascii_digit() {
        true => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (digits.len(), digits.into())
        }
        false => (usize::MAX, run.into()),
    });
    keys.collect()
}

/// The digits of the first date in a file's name, such as `2024-03-01T1200`, without the signs.
fn date_digits(file: &Path) -> Option<String> {
    let name = file.file_stem()?.to_str()?;
    let is_start = |at: &usize| {
        let starts_year =
            name.get(*at..).is_some_and(|it| it.starts_with("19") || it.starts_with("20"));
        starts_year && !name[..*at].ends_with(char::is_numeric)
    };
    (0..name.len()).filter(is_start).find_map(|start| {
        let groups = name[start..].split(['-', '_', 'T', ':', '.', ' ']);
        let mut digits = String::new();
        for group in groups {
            // NASA's names have the start's time of day as `S140000`.
            let group = group.strip_prefix('S').filter(|_| digits.len() == 8).unwrap_or(group);
            let own = group.bytes().take_while(u8::is_ascii_digit).count();
            // In `00_30m`, the last number is no part of the time.
            if digits.len() < 8 || ["", "Z", "z", "UTC"].contains(&&group[own..]) {
                digits += &group[..own];
            }
            if own == 0 || own < group.len() {
                break;
            }
        }
        (digits.len() >= 8).then_some(digits)
    })
}

/// From NetCDF's time axis, GRIB's valid times, or dates that describe the bands.
pub fn times_of_bands(raster: &Raster, holds: bool) -> FrameTimes {
    let dataset = raster.dataset();
    let numbers = |key: &str| -> Option<Vec<f64>> {
        let number =
            |&band: &usize| dataset.band_item(band, key)?.split_whitespace().next()?.parse().ok();
        raster.bands.iter().map(number).collect()
    };
    let metadata = dataset.metadata(c"");
    let item = |key: &str| metadata.iter().find(|item| item.0 == key).map(|item| item.1.trim());
    let axes: Vec<_> =
        item("NETCDF_DIM_EXTRA").unwrap_or_default().trim_matches(['{', '}']).split(',').collect();
    let unit_of = |axis: &str| item(&format!("{axis}#units"));
    let is_time = |axis: &&&str| {
        unit_of(axis).is_some_and(|it| it.contains(" since "))
            || ["t", "time"].contains(&&*axis.to_lowercase())
    };
    if let Some(axis) = axes.iter().find(is_time)
        && let Some(mut times) = numbers(&format!("NETCDF_DIM_{axis}"))
    {
        if holds && let Some(bounds) = item(&format!("{axis}#bounds")) {
            times = starts(&dataset, bounds).filter(|it| it.len() == times.len()).unwrap_or(times);
        }
        return match unit_of(axis).and_then(|unit| unit.split_once(" since ")) {
            Some((unit, epoch)) => cf_dates(&times, unit, epoch, item(&format!("{axis}#calendar"))),
            None => {
                FrameTimes::Elapsed(times, unit_of(axis).filter(|it| *it != "1").map(String::from))
            }
        };
    }
    if let Some(dates) = numbers("GRIB_VALID_TIME") {
        return FrameTimes::Dates(dates);
    }
    let descriptions: Vec<_> =
        raster.bands.iter().map(|&band| dataset.band_description(band)).collect();
    match read_times(&descriptions).as_deref() {
        Ok([only]) if only.has_dates => FrameTimes::Dates(only.seconds.clone()),
        _ => FrameTimes::Unstated(None),
    }
}

/// The start of each period in the variable of this name.
fn starts(dataset: &Dataset, bounds: &str) -> Option<Vec<f64>> {
    let name = format!("NETCDF:\"{}\":{bounds}", dataset.files().first()?.display());
    let periods =
        dataset.open_subdataset(&name).ok().filter(|it| it.columns == 2 && it.bands.len() == 1)?;
    let ends = periods.values(0, &(0..periods.rows)).ok()?;
    // GDAL takes the array for a map, and may turn it upside down.
    let mut starts: Vec<_> = ends.chunks(2).map(|pair| pair[0].min(pair[1])).collect();
    starts.sort_by(f64::total_cmp);
    Some(starts)
}

fn cf_dates(times: &[f64], unit: &str, epoch: &str, calendar: Option<&str>) -> FrameTimes {
    let seconds = match unit.trim().to_lowercase().trim_end_matches('s') {
        "nanosecond" => 1e-9,
        "microsecond" => 1e-6,
        "millisecond" => 1e-3,
        "second" | "sec" | "" => 1.0,
        "minute" | "min" => 60.0,
        "hour" | "hr" | "h" => 3600.0,
        "day" | "d" => 86_400.0,
        _ => return FrameTimes::Unstated(Some(format!("its times are in `{unit}`"))),
    };
    if let Some(calendar) = calendar.filter(|it| !CALENDARS.contains(&&*it.to_lowercase())) {
        return FrameTimes::Unstated(Some(format!("its calendar is `{calendar}`")));
    }
    match cf_epoch(epoch, calendar.is_some_and(|it| it.eq_ignore_ascii_case("proleptic_gregorian")))
    {
        // Times in days are seldom exact, and a frame is not meant to come between two milliseconds.
        Ok(epoch) => FrameTimes::Dates(
            times.iter().map(|it| epoch + (it * seconds * 1e3).round() / 1e3).collect(),
        ),
        Err(cause) => FrameTimes::Unstated(Some(cause)),
    }
}

/// Seconds since 1970. CF writes the year first, with any number of digits, and its standard
/// calendar is the Julian one before October 1582.
fn cf_epoch(text: &str, is_proleptic: bool) -> Result<f64, String> {
    let (year, rest) = text.trim().split_once('-').unwrap_or_default();
    let Some(year @ ..1583) = year.parse::<i64>().ok() else { return read_date(text) };
    // The Gregorian calendar repeats after 400 years.
    let gregorian = read_date(&format!("{}-{rest}", year + 2000))? - 5.0 * 146_097.0 * 86_400.0;
    let is_early = rest.split('-').next().is_some_and(|month| matches!(month.parse(), Ok(1 | 2)));
    let century = (year - i64::from(is_early)).div_euclid(100);
    let is_julian = !is_proleptic && gregorian < FIRST_GREGORIAN_DAY;
    Ok(gregorian
        + if is_julian { (century - century.div_euclid(4) - 2) as f64 * 86_400.0 } else { 0.0 })
}
