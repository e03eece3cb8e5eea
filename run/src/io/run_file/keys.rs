//! The keys of a run file, and how the value of each is read.
//!
//! The names are frozen, since users have files that use them. A key takes the same values as the
//! flag of its name, and gives the same messages; a test holds the two together.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use crate::config::Settings;
use crate::values::{boundary, fraction, named, positive, range, several, size, word};

pub struct Key {
    pub name: &'static str,
    /// What messages call the value.
    value_name: &'static str,
    form: Form,
    store: fn(&mut Settings, &str) -> Result<(), String>,
}

#[derive(PartialEq)]
enum Form {
    /// `true` or `false`.
    Switch,
    Single,
    /// Each value adds to a list.
    Repeated,
    /// Each value is split at its commas, and the parts add to a list.
    Commas,
}

macro_rules! key {
    ($name:literal, $value_name:literal, $form:ident, $field:ident, $parse:expr) => {
        Key {
            name: $name,
            value_name: $value_name,
            form: Form::$form,
            store: |to, text| $parse(text).map(|value| key!(@$form to.$field, value)),
        }
    };
    (@Single $place:expr, $value:expr) => { $place = Some($value) };
    (@$list:ident $place:expr, $value:expr) => { $place.push($value) };
}

pub const KEYS: &[Key] = &[
    key!("size", "XxYxZ", Single, size, size),
    key!("cell-size", "LENGTH", Single, cell_size, positive),
    key!("map-unit", "UNIT", Single, map_unit, word),
    key!("steps", "N", Single, steps, at_least::<0>),
    key!("set", "NAME=VALUE", Repeated, set, named),
    key!("seed", "N", Single, seed, parsed),
    key!("boundary", "BOUNDARY", Single, boundary, boundary),
    key!("at", "'STEP ACTION'", Repeated, at, parsed),
    key!("load", "NAME=FILE[:BAND]", Repeated, load, named),
    key!("domain", "NAME", Single, domain, parsed),
    key!("nodata", "NAME=VALUE", Repeated, nodata, named),
    key!("series", "NAME=FILE[:COLUMN]", Repeated, series, named),
    key!("series-every", "T", Single, series_every, positive),
    key!("clock", "NAME", Single, clock, parsed),
    key!("save", "NAME=FILE", Repeated, save, named),
    key!("every", "N", Single, every, positive),
    key!("records", "FILE", Single, records, path),
    key!("report", "FILE", Single, report, path),
    key!("out", "DIR", Single, out, path),
    key!("checkpoint", "FILE", Single, checkpoint, path),
    key!("checkpoint-every", "N", Single, checkpoint_every, at_least::<1>),
    key!("restart-file", "FILE", Single, restart_file, path),
    Key {
        name: "quiet",
        value_name: "",
        form: Form::Switch,
        store: |to, _| {
            to.quiet = true;
            Ok(())
        },
    },
    key!("colours", "MAP", Single, colours, parsed),
    key!("range", "NAME=LOW:HIGH", Repeated, range, range),
    key!("shade", "NAME", Single, shade, parsed),
    key!("slice", "SLICE", Single, slice, parsed),
    key!("threads", "N", Single, threads, several),
    key!("nodes", "N", Single, nodes, several),
    key!("shares", "LIST", Commas, shares, parsed),
    key!("grid", "GRID.toml", Single, grid, path),
    key!("transport", "TRANSPORT", Single, transport, word),
    key!("balance", "BALANCE", Single, balance, word),
    key!("efficiency", "E", Single, efficiency, fraction),
    key!("minimum-efficiency", "E", Single, minimum_efficiency, fraction),
    key!("check-every", "N", Single, check_every, at_least::<1>),
    key!("deadline", "SECONDS", Single, deadline, positive),
    key!("backend", "BACKEND", Single, backend, word),
    key!("vectors", "VECTORS", Single, vectors, parsed),
    key!("without", "LIST", Commas, without, parsed),
    key!("fuse", "N", Single, fuse, several),
    key!("tile", "WxH", Single, tile, size),
];

/// Each of these keys says which nodes to use, so a file can have only one of them.
const PLACEMENTS: [&str; 3] = ["nodes", "shares", "grid"];

pub fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// Collects settings one key at a time, so that an error can name its line.
#[derive(Default)]
pub struct Reader {
    pub settings: Settings,
    seen: Vec<&'static Key>,
}

impl Reader {
    /// Reads `KEY = true`.
    pub fn switch_on(&mut self, key: &'static Key) -> Result<(), String> {
        match key.form {
            Form::Switch => self.store(key, ""),
            _ => Err(key.lacks_value()),
        }
    }

    /// Reads the values of a key, each of which is written as the argument of its flag would be.
    pub fn read(&mut self, key: &'static Key, values: &[String]) -> Result<(), String> {
        values.iter().try_for_each(|value| match key.form {
            Form::Switch => {
                Err(format!("unexpected value '{value}' for '{key}' found; no more were expected"))
            }
            Form::Commas => value.split(',').try_for_each(|part| self.store(key, part)),
            Form::Single | Form::Repeated => self.store(key, value),
        })
    }

    fn store(&mut self, key: &'static Key, value: &str) -> Result<(), String> {
        if !self.seen.iter().any(|seen| seen.name == key.name) {
            self.seen.push(key);
        } else if matches!(key.form, Form::Switch | Form::Single) {
            return Err(format!("the argument '{key}' cannot be used multiple times"));
        }
        (key.store)(&mut self.settings, value).map_err(|cause| {
            if cause == NO_PATH {
                return key.lacks_value();
            }
            let message = format!("invalid value '{value}' for '{key}': {cause}");
            message.lines().next().unwrap_or_default().into()
        })?;
        let mut placements = self.seen.iter().filter(|seen| PLACEMENTS.contains(&seen.name));
        match (placements.next(), placements.next()) {
            (Some(first), Some(second)) => {
                Err(format!("the argument '{first}' cannot be used with '{second}'"))
            }
            _ => Ok(()),
        }
    }
}

impl Key {
    fn lacks_value(&self) -> String {
        format!("a value is required for '{self}' but none was supplied")
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.form {
            Form::Switch => write!(f, "--{}", self.name),
            _ => write!(f, "--{} <{}>", self.name, self.value_name),
        }
    }
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn at_least<const LEAST: i32>(text: &str) -> Result<i32, String> {
    let number: i64 = parsed(text)?;
    match i32::try_from(number) {
        Ok(number) if number >= LEAST => Ok(number),
        _ => Err(format!("{number} is not in {LEAST}..={}", i32::MAX)),
    }
}

const NO_PATH: &str = "the path is empty";

fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err(NO_PATH.into()) } else { Ok(text.into()) }
}
