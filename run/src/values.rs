//! Reads the values of flags.

use std::fmt::Display;
use std::str::FromStr;

use camelot_rasters::table::read_date;
use camelot_runtime::Device;
use camelot_runtime::files::Calendar;
use carpet_lang::ir::TimeUnit;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};

/// One to three extents, x first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size(pub Vec<usize>);

impl Size {
    /// The product of its extents, as far as that can be counted.
    pub(crate) fn count(&self) -> usize {
        self.0.iter().copied().fold(1, usize::saturating_mul)
    }
}

/// Reads `NAME=VALUE`.
pub fn named<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() && !value.trim().is_empty() => {
            Ok((name.trim().into(), value.trim().into()))
        }
        _ => Err("expected a name, `=` and a value".into()),
    }
}

/// Reads `NAME=VALUE`, or as a C compiler does `NAME` for `NAME=1`.
pub fn macro_definition(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        if text.contains('=') { named(text)? } else { (text.trim().into(), "1".into()) };
    match carpet_lang::source::is_identifier(&name) {
        true => Ok((name, value)),
        false => Err("the name of a macro has letters, digits and `_`".into()),
    }
}

/// Reads `NAME=WORD`.
pub fn named_word<T: DeserializeOwned>(text: &str) -> Result<(String, T), String> {
    let (name, value) = named::<String>(text)?;
    Ok((name, word(&value)?))
}

pub fn name(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("expected a name".into()) } else { Ok(text.trim().into()) }
}

pub fn clock(text: &str) -> Result<String, String> {
    text.split_once(':').map(|(_, unit)| unit.parse::<TimeUnit>()).transpose()?;
    name(text)
}

pub fn crs(text: &str) -> Result<String, String> {
    let lower = text.trim().to_lowercase();
    match lower.trim_start_matches("epsg:").trim().parse::<u32>() {
        Ok(code) => Ok(format!("EPSG:{code}")),
        Err(_) if lower.starts_with('+') || lower.contains('[') => name(text),
        Err(_) => Err("expected a code such as EPSG:32633, a PROJ string or WKT".into()),
    }
}

pub fn date(text: &str) -> Result<String, String> {
    read_date(text).and_then(|_| name(text))
}

/// A reading of the clock, or a date.
pub fn time(text: &str) -> Result<String, String> {
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => name(text),
        _ => date(text)
            .map_err(|cause| cause.replace("is not a date", "is neither a number nor a date")),
    }
}

/// The clock's reading at what [`time`] accepts. `what` names it for messages.
pub fn reading(text: &str, calendar: &Calendar, what: &str) -> crate::error::Result<f64> {
    match text.trim().parse::<f64>() {
        Ok(number) if !number.is_nan() => Ok(number),
        _ => Ok(calendar.time_of(read_date(text).map_err(crate::error::Error::Usage)?, what)?),
    }
}

pub fn size(text: &str) -> Result<Size, String> {
    let extents = text
        .split(['x', 'X', '×', ','])
        .map(|extent| several(extent.trim()).ok())
        .collect::<Option<Vec<_>>>();
    extents
        .filter(|extents| extents.len() <= 3)
        .map(Size)
        .ok_or("expected one to three whole numbers above 0, as in 512x256".into())
}

pub fn several(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number above 0".into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value > 0.0)
        .ok_or("expected a number above 0".into())
}

pub fn boundary(text: &str) -> Result<String, String> {
    let words: Vec<_> = text.split(',').collect();
    carpet_lang::ir::Boundary::per_axis(&words, words.len().min(3)).map(|_| text.into())
}

pub fn range(text: &str) -> Result<(String, [f64; 2]), String> {
    let (name, ends) = named::<String>(text)?;
    Ok((name, interval(&ends).ok_or("expected a low and a higher number, as in h=0:10")?))
}

/// Reads `LOW:HIGH`.
pub fn interval(text: &str) -> Option<[f64; 2]> {
    let (low, high) = text.split_once(':')?;
    let [low, high]: [f64; 2] = [low.parse().ok()?, high.parse().ok()?];
    (low < high && (high - low).is_finite()).then_some([low, high])
}

pub fn threshold(text: &str) -> Result<(String, f64), String> {
    let (name, size) = named::<String>(text)?;
    let size = size.parse().ok().filter(|size| (0.0..f64::INFINITY).contains(size));
    Ok((name, size.ok_or("expected a number from 0 up, as in h=0.01")?))
}

/// Reads `NAME=X,Y`.
pub fn point(text: &str) -> Result<(String, [f64; 2]), String> {
    let (name, place) = named::<String>(text)?;
    Ok((name, coordinates(&place).ok_or("expected x and y, as in bridge=5120.5,980")?))
}

/// Reads `X,Y`.
pub fn coordinates(text: &str) -> Option<[f64; 2]> {
    let number = |text: &str| text.trim().parse().ok().filter(|it: &f64| it.is_finite());
    let (x, y) = text.split_once(',')?;
    Some([number(x)?, number(y)?])
}

pub fn fraction(text: &str) -> Result<f64, String> {
    positive(text)
        .ok()
        .filter(|&value| value <= 1.0)
        .ok_or("expected a number above 0 and at most 1".into())
}

/// One of the names that a type has in files.
pub fn word<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let parsed = T::deserialize(text.trim().to_lowercase().into_deserializer());
    parsed.map_err(|error: serde::de::value::Error| {
        let message = error.to_string();
        message
            .rsplit_once(", expected")
            .map_or(message.clone(), |(_, names)| format!("expected{names}"))
    })
}

pub fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

pub fn at_least<const LEAST: i32>(text: &str) -> Result<i32, String> {
    let number: i64 = parsed(text)?;
    match i32::try_from(number) {
        Ok(number) if number >= LEAST => Ok(number),
        _ => Err(format!("{number} is not in {LEAST}..={}", i32::MAX)),
    }
}

/// An entry of `--device`. Files store its text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DeviceChoice {
    /// The processor, and a GPU too if that pays.
    Auto,
    /// A node on this device.
    Named(Device),
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<DeviceChoice, String> {
        match text.trim().eq_ignore_ascii_case("auto") {
            true => Ok(DeviceChoice::Auto),
            false => text.parse().map(DeviceChoice::Named),
        }
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = String;

    fn try_from(text: String) -> Result<DeviceChoice, String> {
        text.parse()
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> String {
        match choice {
            DeviceChoice::Auto => "auto".into(),
            DeviceChoice::Named(device) => device.to_string(),
        }
    }
}
