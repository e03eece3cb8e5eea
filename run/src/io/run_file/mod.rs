//! Reads and writes run files.

mod edit;
mod extra_keys;
mod keys;
mod merge;

use std::path::{Component, Path, PathBuf};

use camelot_rasters::Slice;
use camelot_runtime::files::{read_text, real_path};
use carpet_lang::diagnostic::did_you_mean;
use serde::Deserialize;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use self::edit::Entry;
use self::extra_keys::EXTRA_KEYS;
pub use self::extra_keys::ExtraKeys;
use self::keys::Reader;
pub use self::merge::Merged;
use crate::config::{KEYS, Settings};
use crate::error::{Error, Result};

/// The keys whose entries are `NAME=...`.
const BY_NAME: [&str; 10] = [
    "load",
    "save",
    "set",
    "define",
    "nodata",
    "series",
    "range",
    "resample",
    "gauge-at",
    "threshold",
];

impl Settings {
    /// The model and the settings that a model or a run file and these flags come to.
    pub fn resolve(self, given: &Path) -> Result<(PathBuf, Settings)> {
        if !is_run_file(given) {
            return Ok((given.into(), self));
        }
        let (model, base) = parse(given, &read_text(given)?)?;
        Ok((model, self.over(base)))
    }

    /// Writes the run file that gives this model and these settings back.
    pub fn write_run_file(&self, path: &Path, model: &Path) -> Result {
        self.write_run_file_from("", path, model, &ExtraKeys::default())
    }

    /// As [`Self::write_run_file`], but as an edit of `template`, the text of a sound run file
    /// or one with no entries. Its comments stay, and so do the entries that are still right.
    pub fn write_run_file_from(
        &self,
        template: &str,
        path: &Path,
        model: &Path,
        extra: &ExtraKeys,
    ) -> Result {
        let folder = real_path(path).with_file_name("");
        let mut before = match DeTable::parse(template).is_ok_and(|it| it.get_ref().is_empty()) {
            true => Vec::new(),
            false => parse(path, template).and_then(|(model, old)| old.entries(&model, &folder))?,
        };
        before.extend(ExtraKeys::parse(path, template).entries(&folder));
        let mut after = self.entries(model, &folder)?;
        after.extend(extra.entries(&folder));
        let normalise = |flag: &str, argument: &str| {
            let mut reader = Reader::default();
            reader.read(keys::find(flag)?, &[argument.into()]).ok()?;
            let mut only = reader.settings;
            only.map_paths(|file| folder.join(file), |file| folder.join(file));
            match only.entries(model, &folder).ok()?.pop()? {
                (_, Entry::List(mut arguments)) => arguments.pop(),
                _ => None,
            }
        };
        let text = edit::edited(template, &before, &after, &normalise).map_err(Error::at(path))?;
        Ok(camelot_rasters::write_file(path, |file| file.write_all(text.as_bytes()))?)
    }

    /// The keys and values of a run file in this folder.
    fn entries(&self, model: &Path, folder: &Path) -> Result<Vec<(String, Entry)>> {
        let mut settings = self.clone();
        let seen_from_there = |file: &Path| relative(&real_path(file), folder);
        settings.map_paths(seen_from_there, seen_from_there);
        let model = Entry::Single(quoted(&seen_from_there(model).to_string_lossy()));
        let mut entries = vec![("model".into(), model)];
        for (key, value) in
            settings.given()?.as_object().into_iter().flatten().filter(|it| it.1 != false)
        {
            entries.push((key.clone(), entry(key, value)));
        }
        Ok(entries)
    }
}

fn is_run_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// Both are absolute. A file that shares less than two folders with the run file is not moved
/// along with it.
fn relative(file: &Path, folder: &Path) -> PathBuf {
    let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let ups = folder.components().skip(shared).map(|_| Component::ParentDir);
    match shared >= 3 || file.starts_with(folder) {
        true => Some(ups.chain(file.components().skip(shared)).collect::<PathBuf>())
            .filter(|path| !path.as_os_str().is_empty())
            .unwrap_or(".".into()),
        false => file.into(),
    }
}

fn flag_name(key: &str) -> String {
    key.to_lowercase().replace('_', "-")
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn entry(key: &str, value: &Value) -> Entry {
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let joined = |value: &Value, separator: &str| match value.as_array() {
        Some(items) => items.iter().map(plain).collect::<Vec<_>>().join(separator),
        None => plain(value),
    };
    Entry::Single(match value {
        Value::Array(items) if key == "at" || BY_NAME.contains(&key) => {
            let separator = if key == "range" { ":" } else { "," };
            let argument = |item: &Value| match item {
                Value::Array(pair) => {
                    format!("{}={}", plain(&pair[0]), joined(&pair[1], separator))
                }
                _ => plain(item),
            };
            return Entry::List(items.iter().map(argument).collect());
        }
        Value::Array(_) => quoted(&joined(
            value,
            if ["size", "tile", "blocks"].contains(&key) { "x" } else { "," },
        )),
        Value::Object(_) => {
            quoted(&Slice::deserialize(value).map(|it| it.to_string()).unwrap_or_default())
        }
        Value::String(text) => quoted(text),
        // TOML's integers are signed.
        Value::Number(number) if number.is_u64() && !number.is_i64() => quoted(&number.to_string()),
        _ => value.to_string(),
    })
}

/// The model and the settings, with paths as seen from the current folder.
fn parse(path: &Path, text: &str) -> Result<(PathBuf, Settings)> {
    let fault = |at: usize, cause: &str| {
        let line =
            text.as_bytes()[..at.min(text.len())].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::Fault(format!("{}:{line}: {cause}", path.display()))
    };
    let table = DeTable::parse(text)
        .map_err(|error| fault(error.span().map_or(0, |span| span.start), error.message()))?;
    let (mut model, mut reader) = (None, Reader::default());
    for (written, value) in table.get_ref() {
        let (name, at) = (flag_name(written.get_ref()), written.span().start);
        let read = match (keys::find(&name), value.get_ref()) {
            (None, DeValue::String(file)) if name == "model" => {
                model = Some(PathBuf::from(&**file));
                Ok(())
            }
            (None, _) if name == "model" => Err("`model` is the name of a file, in quotes".into()),
            (None, _) if EXTRA_KEYS.iter().any(|key| key.0 == name) => Ok(()),
            (None, _) => {
                let known = KEYS.iter().map(|key| key.name).chain(EXTRA_KEYS.map(|key| key.0));
                let help = did_you_mean(&name, known.chain(["model"]))
                    .unwrap_or("the keys are `model` and the flags of `camelot run`".into());
                Err(format!("unknown key `{written}`; {help}"))
            }
            (Some(key), DeValue::Boolean(true)) => reader.switch_on(key),
            (Some(_), DeValue::Boolean(false)) => Ok(()),
            (Some(key), value) => reader.read(key, &arguments(&name, value)),
        };
        read.map_err(|cause| fault(at, &cause))?;
    }
    let model = model.ok_or_else(|| fault(0, "the run file has no `model = \"FILE.cpt\"`"))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut settings = reader.settings;
    settings.map_paths(|file| folder.join(file), |file| folder.join(file));
    Ok((folder.join(model), settings))
}

/// `save = ["h=a.png"]`, `save = { h = "a.png" }` and `save.h = ["a.png"]` all say the same.
fn arguments(flag: &str, value: &DeValue) -> Vec<String> {
    let is_repeated = flag == "at" || BY_NAME.contains(&flag);
    match value {
        DeValue::Table(entries) => {
            let kind = match flag {
                "set" | "gauge-at" => "",
                "range" => ":",
                _ => flag,
            };
            let named = entries.iter().flat_map(|(name, value)| {
                arguments(kind, value.get_ref())
                    .into_iter()
                    .map(move |value| format!("{name}={value}"))
            });
            named.collect()
        }
        DeValue::Array(items) => {
            let items: Vec<_> =
                items.iter().flat_map(|item| arguments(flag, item.get_ref())).collect();
            if is_repeated { items } else { vec![items.join(if flag == ":" { flag } else { "," })] }
        }
        DeValue::String(text) => vec![text.to_string()],
        DeValue::Integer(number) => vec![
            i128::from_str_radix(number.as_str(), number.radix())
                .map_or(number.to_string(), |n| n.to_string()),
        ],
        DeValue::Float(number) => vec![number.as_str().into()],
        DeValue::Boolean(truth) => vec![u8::from(*truth).to_string()],
        DeValue::Datetime(time) => vec![time.to_string()],
    }
}
