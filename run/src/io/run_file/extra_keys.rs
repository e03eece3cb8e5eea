//! The keys of a run file that `run` passes over: those of `sweep`, `fit` and the window.

use std::path::{Path, PathBuf};

use camelot_runtime::files::{read_text, real_path};
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use super::edit::Entry;
use super::{arguments, flag_name, is_run_file, quoted, relative};

/// Whether a key can have several values.
#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    One,
    Many,
}

/// Which part of a key's value is a file.
#[derive(Clone, Copy, PartialEq)]
pub enum File {
    None,
    /// All of it names an input.
    Whole,
    /// What follows its last `=` names an input, or an output.
    Input,
    Output,
}

pub const EXTRA_KEYS: [(&str, Count, File); 24] = [
    ("vary", Count::Many, File::None),
    ("samples", Count::One, File::None),
    ("replicates", Count::One, File::None),
    ("score", Count::One, File::None),
    ("target", Count::Many, File::None),
    ("evaluations", Count::One, File::None),
    ("members", Count::One, File::Whole),
    ("probability", Count::Many, File::Output),
    ("mean", Count::Many, File::Output),
    ("std", Count::Many, File::Output),
    ("min", Count::Many, File::Output),
    ("max", Count::Many, File::Output),
    ("percentile", Count::Many, File::Output),
    ("match", Count::One, File::Input),
    ("observed", Count::Many, File::Input),
    ("pane", Count::Many, File::None),
    ("terrain", Count::One, File::None),
    ("relief", Count::One, File::None),
    ("overlay", Count::Many, File::Whole),
    ("style", Count::Many, File::Input),
    ("difference", Count::Many, File::Input),
    ("arrows", Count::One, File::None),
    ("profile", Count::One, File::None),
    ("region", Count::One, File::None),
];

/// The keys of a run file for studies and the window, each with one value as its flag would take it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExtraKeys(Vec<(String, String)>);

impl ExtraKeys {
    /// With paths as seen from the current folder. Any other file has none, and the faults of a run
    /// file are reported when it is opened.
    pub fn read(path: &Path) -> ExtraKeys {
        let text =
            if is_run_file(path) { read_text(path).unwrap_or_default() } else { String::new() };
        ExtraKeys::parse(path, &text)
    }

    pub(super) fn parse(path: &Path, text: &str) -> ExtraKeys {
        let mut keys = ExtraKeys::default();
        let Ok(table) = DeTable::parse(text) else { return keys };
        for (written, value) in table.get_ref() {
            let key = flag_name(written.get_ref());
            if EXTRA_KEYS.iter().any(|known| known.0 == key) {
                let values = match value.get_ref() {
                    DeValue::Array(items) => {
                        items.iter().flat_map(|it| arguments(&key, it.get_ref())).collect()
                    }
                    other => arguments(&key, other),
                };
                keys.set(&key, values);
            }
        }
        let from_here = |file: &Path| path.parent().unwrap_or(Path::new("")).join(file);
        keys.map_paths(from_here, from_here);
        keys
    }

    /// Each key with one of its values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The values of a key.
    pub fn all(&self, key: &str) -> Vec<&str> {
        self.iter().filter(|entry| entry.0 == key).map(|entry| entry.1).collect()
    }

    /// The last value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    /// Replaces the values of a key.
    pub fn set(&mut self, key: &str, values: impl IntoIterator<Item = String>) {
        self.0.retain(|entry| entry.0 != key);
        self.0.extend(values.into_iter().map(|value| (key.into(), value)));
        self.0.sort_by_key(|entry| EXTRA_KEYS.iter().position(|known| known.0 == entry.0));
    }

    /// Gives each file that is read, and each that is written, another name.
    pub fn map_paths(
        &mut self,
        mut input: impl FnMut(&Path) -> PathBuf,
        mut output: impl FnMut(&Path) -> PathBuf,
    ) {
        for (key, value) in &mut self.0 {
            let kind = EXTRA_KEYS.iter().find(|known| known.0 == key).map_or(File::None, |it| it.2);
            let start = match kind {
                File::None => continue,
                File::Whole => 0,
                File::Input | File::Output => value.rfind('=').map_or(0, |at| at + 1),
            };
            let (subject, file) = (&value[..start], Path::new(value[start..].trim()));
            let file = if kind == File::Output { output(file) } else { input(file) };
            *value = format!("{subject}{}", file.display());
        }
    }

    /// Takes the keys that `theirs` has changed since both were `base`. Gives those that the two
    /// have changed in different ways, which keep their values here.
    pub fn merge(&mut self, base: &ExtraKeys, theirs: &ExtraKeys) -> Vec<String> {
        let mut conflicts = Vec::new();
        for (key, ..) in EXTRA_KEYS {
            let (own, old, new) = (self.all(key), base.all(key), theirs.all(key));
            if own == old {
                self.set(key, new.into_iter().map(String::from));
            } else if new != old && new != own {
                conflicts.push(key.into());
            }
        }
        conflicts
    }

    /// The keys and values of a run file in this folder.
    pub(super) fn entries(&self, folder: &Path) -> Vec<(String, Entry)> {
        let (mut keys, seen_from_there) =
            (self.clone(), |it: &Path| relative(&real_path(it), folder));
        keys.map_paths(seen_from_there, seen_from_there);
        let entries = EXTRA_KEYS.iter().filter_map(|&(key, count, _)| {
            let last = keys.get(key)?;
            let entry = match count {
                Count::Many => Entry::List(keys.all(key).into_iter().map(String::from).collect()),
                Count::One if last.parse::<u32>().is_ok() => Entry::Single(last.into()),
                Count::One => Entry::Single(quoted(last)),
            };
            Some((key.into(), entry))
        });
        entries.collect()
    }
}
