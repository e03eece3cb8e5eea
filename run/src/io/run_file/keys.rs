//! Reads the keys of a run file. A key takes the same values as the flag of its name, and its
//! mistakes are worded as clap words that flag's; a test holds the two together.

use crate::config::keys::{Form, Key, PLACEMENTS};
use crate::config::{KEYS, Settings};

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
            Form::Switch(_) => self.store(key, ""),
            _ => Err(lacks_value(key)),
        }
    }

    /// Reads the values of a key, each of which is written as the argument of its flag would be.
    pub fn read(&mut self, key: &'static Key, values: &[String]) -> Result<(), String> {
        values.iter().try_for_each(|value| match key.form {
            Form::Switch(_) => {
                Err(format!("unexpected value '{value}' for '{key}' found; no more were expected"))
            }
            Form::Commas(_) => value.split(',').try_for_each(|part| self.store(key, part)),
            Form::Path(_) | Form::Single(_) | Form::Repeated(_) => self.store(key, value),
        })
    }

    fn store(&mut self, key: &'static Key, value: &str) -> Result<(), String> {
        if !self.seen.iter().any(|seen| seen.name == key.name) {
            self.seen.push(key);
        } else if !matches!(key.form, Form::Repeated(_) | Form::Commas(_)) {
            return Err(format!("the argument '{key}' cannot be used multiple times"));
        }
        match key.form {
            Form::Switch(store) => store(&mut self.settings),
            Form::Path(_) if value.is_empty() => return Err(lacks_value(key)),
            Form::Path(store) => store(&mut self.settings, value.into()),
            Form::Single(store) | Form::Repeated(store) | Form::Commas(store) => {
                store(&mut self.settings, value).map_err(|cause| {
                    let message = format!("invalid value '{value}' for '{key}': {cause}");
                    message.lines().next().unwrap_or_default().to_owned()
                })?
            }
        }
        let mut placements = self.seen.iter().filter(|seen| PLACEMENTS.contains(&seen.name));
        match (placements.next(), placements.next()) {
            (Some(first), Some(second)) => {
                Err(format!("the argument '{first}' cannot be used with '{second}'"))
            }
            _ => Ok(()),
        }
    }
}

fn lacks_value(key: &Key) -> String {
    format!("a value is required for '{key}' but none was supplied")
}
