//! Settings from a command line. This is all that the crate knows of clap.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use super::keys::{Form, Key, PLACEMENTS, Store};
use super::settings::{KEYS, Settings};
use crate::error::{Error, Result};

impl Settings {
    /// From flags as `camelot run` takes them, such as `["--size", "64x64", "--set", "p=0.3"]`.
    pub fn parse(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Settings> {
        let command = Command::new("run").no_binary_name(true).disable_help_flag(true);
        let flags = flags.into_iter().map(|flag| flag.as_ref().to_owned());
        let matches = Flags::augment_args(command).try_get_matches_from(flags);
        let parsed = matches.and_then(|matches| Flags::from_arg_matches(&matches));
        parsed.map(|flags| flags.settings).map_err(|error| {
            let message = error.render().to_string();
            let first = message.lines().next().unwrap_or_default();
            Error::Usage(first.trim_start_matches("error: ").into())
        })
    }
}

/// A flag for each setting, which a command can flatten into its own arguments.
#[derive(Default)]
pub struct Flags {
    /// What the flags say.
    pub settings: Settings,
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(KEYS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Flags, clap::Error> {
        let mut flags = Flags::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let settings = &mut self.settings;
        for &Key { field, form, .. } in KEYS {
            match form {
                Form::Switch(store) if matches.get_flag(field) => store(settings),
                Form::Switch(_) => {}
                Form::Path(store) => {
                    if let Some(path) = matches.get_one::<PathBuf>(field) {
                        store(settings, path.clone());
                    }
                }
                Form::Single(store) | Form::Repeated(store) | Form::Commas(store) => {
                    for text in matches.get_many::<String>(field).into_iter().flatten() {
                        store(settings, text).expect("the flag's parser has accepted this text");
                    }
                }
            }
        }
        Ok(())
    }
}

fn flag(key: &Key) -> Arg {
    let mut flag = Arg::new(key.field).long(key.name).help(key.help);
    if let Some(heading) = key.heading {
        flag = flag.help_heading(heading);
    }
    if let Some(position) = PLACEMENTS.iter().position(|&name| name == key.name) {
        flag = flag.conflicts_with_all(&PLACEMENTS[..position]);
    }
    flag = match key.name {
        "quiet" => flag.short('q'),
        "colours" => flag.alias("colors"),
        _ => flag,
    };
    // A value is tried as clap reads it, so that clap's message names the flag.
    let tried = |store: Store| {
        move |text: &str| store(&mut Settings::default(), text).map(|()| text.to_owned())
    };
    let with_value = match key.form {
        Form::Switch(_) => return flag.action(ArgAction::SetTrue),
        Form::Path(_) => flag.value_parser(value_parser!(PathBuf)),
        Form::Single(store) => flag.value_parser(tried(store)),
        Form::Repeated(store) => flag.value_parser(tried(store)).action(ArgAction::Append),
        Form::Commas(store) => {
            flag.value_parser(tried(store)).action(ArgAction::Append).value_delimiter(',')
        }
    };
    with_value.value_name(key.value_name)
}
