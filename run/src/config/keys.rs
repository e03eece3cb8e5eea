//! A setting as text: its name, and how its value is read. Flags and run files both go by this.

use std::fmt;
use std::path::PathBuf;

use super::Settings;

pub struct Key {
    /// The key in a run file, and the long flag.
    pub name: &'static str,
    pub field: &'static str,
    pub help: &'static str,
    /// The section of `--help`, unless that is the first.
    pub heading: Option<&'static str>,
    /// What messages call the value.
    pub value_name: &'static str,
    pub form: Form,
}

/// How a key takes its values, with the function that puts one into the settings.
#[derive(Clone, Copy)]
pub enum Form {
    /// It has no value, and is on or off.
    Switch(fn(&mut Settings)),
    /// One path, which need not be UTF-8.
    Path(fn(&mut Settings, PathBuf)),
    Single(Store),
    /// Each value adds to a list.
    Repeated(Store),
    /// Each value is split at its commas, and the parts add to a list.
    Commas(Store),
}

pub type Store = fn(&mut Settings, &str) -> Result<(), String>;

/// Each of these keys says which nodes to use, so only one of them can be given.
pub const PLACEMENTS: [&str; 3] = ["nodes", "shares", "grid"];

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.form {
            Form::Switch(_) => write!(f, "--{}", self.name),
            _ => write!(f, "--{} <{}>", self.name, self.value_name),
        }
    }
}

/// Declares [`Settings`], and `KEYS` with a [`Key`] for each setting.
macro_rules! settings {
    ($($heading:expr => {$(
        #[doc = $help:literal]
        $field:ident: $ty:ty = $name:literal $form:ident($($value_name:literal $(, $parse:expr)?)?),
    )+})+) => {
        /// The flags of `camelot run`, each under its own name.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(from = "StoredSettings", into = "StoredSettings")]
        pub struct Settings {
            $($(#[doc = $help] pub $field: $ty,)+)+
            /// The entries of `--at` that have a time, and not a step.
            pub at_times: Vec<TimedIntervention>,
            /// The digest by which a restart file is known to belong to this run.
            #[doc(hidden)]
            pub digest: Option<String>,
        }

        pub const KEYS: &[Key] = &[$($(Key {
            name: $name,
            field: stringify!($field),
            help: $help.trim_ascii(),
            heading: $heading,
            value_name: concat!($($value_name)?),
            form: Form::$form(settings!(@$form $field $($($parse)?)?)),
        },)+)+];
    };
    (@Switch $field:ident) => { |to| to.$field = true };
    (@Path $field:ident) => { |to, path| to.$field = Some(path) };
    (@Single $field:ident $parse:expr) => { |to, text| $parse(text).map(|it| to.$field = Some(it)) };
    // `--at` fills two lists, so its function stores the value too.
    (@Repeated at $store:expr) => { $store };
    (@$list:ident $field:ident $parse:expr) => { |to, text| $parse(text).map(|it| to.$field.push(it)) };
}
pub(super) use settings;
