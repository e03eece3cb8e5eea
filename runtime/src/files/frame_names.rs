//! The names of files that have a step, a time or a date in them.

use std::path::{Path, PathBuf};

use camelot_rasters::table::show_date;

use crate::tables::Calendar;

const PLACEHOLDERS: [&str; 3] = ["step", "t", "date"];

/// When a frame is taken.
#[derive(Clone, Debug, Default)]
pub struct TimeStamp {
    pub step: i32,
    pub time: f64,
    pub calendar: Calendar,
}

impl TimeStamp {
    /// For a picture.
    pub fn caption(&self) -> String {
        self.calendar.show(self.time)
    }
}

/// The name with `{step}`, `{t}` and `{date}` filled in.
pub fn frame_name(path: &Path, stamp: &TimeStamp) -> PathBuf {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return path.into() };
    // Ten digits hide the rounding that a sum of time steps has.
    let time = format!("{:.9e}", stamp.time).parse::<f64>().unwrap_or(stamp.time).to_string();
    let date = stamp.calendar.date_of(stamp.time).map(show_date).unwrap_or_default();
    let texts = [stamp.step.to_string(), time, date.replace(['-', ':'], "").replace(' ', "T")];
    let fill = |name: String, (key, text): (&str, String)| with_number(&name, key, &text);
    path.with_file_name(PLACEHOLDERS.into_iter().zip(texts).fold(name.into(), fill))
}

/// Puts a number in the place of `{KEY}`, or of `{KEY:05}` with zeros to make up so many digits
/// before any point.
pub fn with_number(name: &str, key: &str, number: &str) -> String {
    let (mut filled, mut rest) = (String::new(), name);
    while let Some((before, width, after)) = split_at_placeholder(rest, key) {
        let (sign, size) = number.split_at(usize::from(number.starts_with('-')));
        let digits = number.split('.').next().unwrap_or_default().len();
        filled += &format!("{before}{sign}{}{size}", "0".repeat(width.saturating_sub(digits)));
        rest = after;
    }
    filled + rest
}

/// Whether the file's own name has this placeholder, or without one any that a frame fills in.
pub fn has_placeholder(path: &Path, key: Option<&str>) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    PLACEHOLDERS
        .iter()
        .any(|&it| key.is_none_or(|key| key == it) && split_at_placeholder(name, it).is_some())
}

/// The step for which a name with `{step}` in it is that of `file`, whatever their folders.
pub fn frame_step(path: &Path, file: &Path) -> Option<i32> {
    let (pattern, name) = (path.file_name()?.to_str()?, file.file_name()?.to_str()?);
    let rest = name.strip_prefix(split_at_placeholder(pattern, "step")?.0)?;
    let mut steps = (1..=rest.len()).filter_map(|length| rest.get(..length)?.parse::<i32>().ok());
    steps.find(|step| *step >= 0 && with_number(pattern, "step", &step.to_string()) == name)
}

/// Whether some frame could have the name of `file`, whatever their folders.
pub fn is_frame_name(path: &Path, file: &Path) -> bool {
    fn fits(pattern: &str, name: &str) -> bool {
        let first = PLACEHOLDERS.iter().filter_map(|key| split_at_placeholder(pattern, key));
        let Some((before, _, after)) = first.min_by_key(|it| it.0.len()) else {
            return pattern == name;
        };
        let Some(rest) = name.strip_prefix(before) else { return false };
        let longest =
            rest.bytes().take_while(|it| it.is_ascii_digit() || b"-.T".contains(it)).count();
        (1..=longest).any(|length| fits(after, &rest[length..]))
    }
    let [pattern, name] = [path, file].map(|it| it.file_name().and_then(|name| name.to_str()));
    pattern.zip(name).is_some_and(|(pattern, name)| fits(pattern, name))
}

/// What comes before the first placeholder with this key, its width, and what comes after it.
fn split_at_placeholder<'a>(name: &'a str, key: &str) -> Option<(&'a str, usize, &'a str)> {
    name.match_indices('{').find_map(|(at, _)| {
        let (inner, after) = name[at + 1..].split_once('}')?;
        let width = match inner.strip_prefix(key)? {
            "" => 0,
            format => format.strip_prefix(':')?.trim_end_matches('d').parse::<u8>().ok()?,
        };
        Some((&name[..at], width.into(), after))
    })
}
