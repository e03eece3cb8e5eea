//! Reads a TOML file, with the line in every complaint.

use std::path::Path;

use camelot_runtime::files::read_text;
use camelot_runtime::{Error, Result};
use serde::de::DeserializeOwned;

use crate::error::refused;

pub struct TomlFile<'a> {
    path: &'a Path,
    text: String,
}

impl TomlFile<'_> {
    pub fn read(path: &Path) -> Result<TomlFile<'_>> {
        Ok(TomlFile { path, text: read_text(path)? })
    }

    /// Deserialises the file, whose keys may be in any letter case.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let complaint = |error: toml::de::Error| {
            self.fault(error.span().map_or(0, |span| span.start), error.message())
        };
        let mut table = toml::de::DeTable::parse(&self.text).map_err(complaint)?;
        lower_keys(table.get_mut());
        T::deserialize(toml::Deserializer::from(table)).map_err(complaint)
    }

    /// An error that names the file, and the line that holds byte `at`.
    pub fn fault(&self, at: usize, cause: &str) -> Error {
        let line = self.text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
        refused(format!("{}:{line}: {cause}", self.path.display()))
    }
}

fn lower_keys(table: &mut toml::de::DeTable) {
    use toml::de::DeValue;
    for (mut key, mut value) in std::mem::take(table) {
        // Two spellings of one key are left for the reader to refuse.
        let lower = key.get_ref().to_lowercase();
        if !table.contains_key(&*lower) {
            *key.get_mut() = lower.into();
        }
        match value.get_mut() {
            DeValue::Table(inner) => lower_keys(inner),
            DeValue::Array(items) => items.iter_mut().for_each(|item| {
                if let DeValue::Table(inner) = item.get_mut() {
                    lower_keys(inner)
                }
            }),
            _ => {}
        }
        table.insert(key, value);
    }
}
