//! Run files. Each key becomes the flag of its name, so the two cannot drift apart.

use std::path::{Path, PathBuf};

use camelot_runtime::files::read_text;
use carpet_lang::diagnostic::did_you_mean;
use clap::{CommandFactory, Parser};
use toml::de::{DeTable, DeValue};

use super::settings::Settings;
use crate::messages::{Failure, Outcome};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
}

/// The model and the settings that a model or a run file and these flags come to.
pub fn resolve(given: &Path, flags: Settings) -> Outcome<(PathBuf, Settings)> {
    match given.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("toml") => {
            read(given).map(|(model, base)| (model, flags.over(base)))
        }
        _ => Ok((given.into(), flags)),
    }
}

/// The model and the settings, with paths as seen from the current folder.
fn read(path: &Path) -> Outcome<(PathBuf, Settings)> {
    let text = read_text(path)?;
    let fault = |at: usize, cause: &str| {
        let line =
            text.as_bytes()[..at.min(text.len())].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Failure::Fault(format!("{}:{line}: {cause}", path.display()))
    };
    let table = DeTable::parse(&text)
        .map_err(|error| fault(error.span().map_or(0, |span| span.start), error.message()))?;
    let command = Flags::command();
    let (mut model, mut all) = (None, Vec::new());
    for (key, value) in table.get_ref() {
        let (name, at) = (key.get_ref().to_lowercase().replace('_', "-"), key.span().start);
        let flag = command.get_arguments().find(|flag| flag.get_long() == Some(&name));
        let words = match (flag, value.get_ref()) {
            (None, DeValue::String(file)) if name == "model" => {
                model = Some(PathBuf::from(&**file));
                continue;
            }
            (None, _) if name == "model" => {
                return Err(fault(at, "`model` is the name of a file, in quotes"));
            }
            (None, _) => {
                let known =
                    command.get_arguments().filter_map(|flag| flag.get_long()).chain(["model"]);
                let help = did_you_mean(&name, known)
                    .unwrap_or("the keys are `model` and the flags of `camelot run`".into());
                return Err(fault(at, &format!("unknown key `{key}`; {help}")));
            }
            (_, DeValue::Boolean(true)) => vec![format!("--{name}")],
            (_, DeValue::Boolean(false)) => vec![],
            (_, value) => arguments(&name, value)
                .into_iter()
                .map(|value| format!("--{name}={value}"))
                .collect(),
        };
        // Parsing as the keys come lets an error name its line.
        all.extend(words);
        if let Err(error) = Flags::try_parse_from(&all) {
            let message = error.render().to_string();
            return Err(fault(
                at,
                message.lines().next().unwrap_or_default().trim_start_matches("error: "),
            ));
        }
    }
    let model = model.ok_or_else(|| fault(0, "the run file has no `model = \"FILE.cpt\"`"))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    Ok((folder.join(model), beside(folder, Flags::try_parse_from(&all)?.settings)))
}

/// `save = ["h=a.png"]`, `save = { h = "a.png" }` and `save.h = ["a.png"]` all say the same.
fn arguments(flag: &str, value: &DeValue) -> Vec<String> {
    let is_repeated = ["load", "save", "set", "nodata", "series", "range"].contains(&flag);
    match value {
        DeValue::Table(entries) => {
            let kind = match flag {
                "set" => "",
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

fn beside(folder: &Path, mut settings: Settings) -> Settings {
    let files = settings.load.iter_mut().chain(&mut settings.save).map(|(_, file)| file);
    for file in files.chain(
        [
            &mut settings.records,
            &mut settings.report,
            &mut settings.out,
            &mut settings.checkpoint,
            &mut settings.grid,
        ]
        .into_iter()
        .flatten(),
    ) {
        *file = folder.join(&file);
    }
    for (_, table) in &mut settings.series {
        *table = folder.join(&table).display().to_string();
    }
    for (_, value) in &mut settings.set {
        if let Some(table) = value.strip_prefix('@') {
            *value = format!("@{}", folder.join(table).display());
        }
    }
    settings
}
