//! Reads a model from its file, or from the texts in which it is stored and sent.

use std::io::Read;
use std::path::{Component, Path};
use std::sync::Arc;

use carpet_lang::Rejected;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::ir::{Extension, Model};
use carpet_lang::source::Overrides;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, at, refuse};

const LONGEST_TEXT: u64 = 64 << 20;
/// The names under which these follow a model's files. No included file can have them.
const OVERRIDES: &str = "/overrides";
const EXTENSION: &str = "/extension";

/// Checks a text as if it were in this file, with the macros of `--define`.
pub fn check_model(
    path: &Path,
    text: &str,
    macros: &[(String, String)],
) -> Result<(Model, Vec<Diagnostic>), Rejected> {
    let overrides = Overrides { macros: macros.into(), lengths: Vec::new() };
    carpet_lang::check_with(&path.to_string_lossy(), text, &includes_beside(path), &overrides)
}

/// Reads the files that a model in this file includes.
pub fn includes_beside(path: &Path) -> impl Fn(&str) -> Result<String, String> + Sync {
    let folder = path.parent().unwrap_or(Path::new(""));
    move |name: &str| {
        let is_within = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        match is_within {
            true => read_source(&folder.join(name)).map_err(|error| match error {
                Error::File { cause, .. } => cause.to_string(),
                other => other.to_string(),
            }),
            false => Err("only files within the model's folder can be included".into()),
        }
    }
}

/// The name and text of a model and of each file that it includes, and then what a run has added.
pub fn sources_of(model: &Model) -> Vec<(String, String)> {
    fn stored<T: Default + PartialEq + Serialize>(
        name: &str,
        part: &T,
    ) -> Option<(String, String)> {
        let text = || serde_json::to_string(part).expect("it has only names and numbers");
        (*part != T::default()).then(|| (name.into(), text()))
    }
    let files = model.sources.files.iter().map(|file| (file.name.clone(), file.text.clone()));
    files
        .chain(stored(OVERRIDES, &model.overrides))
        .chain(stored(EXTENSION, &model.extension))
        .collect()
}

/// Whether one of a model's sources is a file, and not what a run has added.
pub fn is_file_source((name, _): &(String, String)) -> bool {
    ![OVERRIDES, EXTENSION].contains(&&**name)
}

pub fn model_of(sources: &[(String, String)]) -> Option<Model> {
    fn stored<T: Default + DeserializeOwned>(
        sources: &[(String, String)],
        name: &str,
    ) -> Option<T> {
        let found = sources.get(1..)?.iter().find(|it| it.0 == name);
        found.map_or(Some(T::default()), |it| serde_json::from_str(&it.1).ok())
    }
    check_sources(sources, &stored(sources, OVERRIDES)?).ok()?.extended(stored(sources, EXTENSION)?)
}

/// The first of the names and texts is the model, and the others are the files that it includes.
pub fn check_sources(
    sources: &[(String, String)],
    overrides: &Overrides,
) -> Result<Model, Rejected> {
    let include = |name: &str| {
        let found = sources.iter().find(|source| source.0 == name);
        found
            .map(|source| source.1.clone())
            .ok_or_else(|| "the model did not include it when it was read".into())
    };
    Ok(carpet_lang::check_with(&sources[0].0, &sources[0].1, &include, overrides)?.0)
}

/// The model with these overrides in place of any that it has. If that is another, it has no extension.
pub fn with_overrides(model: &Arc<Model>, overrides: &Overrides) -> Result<Arc<Model>, Rejected> {
    match model.overrides == *overrides {
        true => Ok(model.clone()),
        false => check_sources(&sources_of(model), overrides).map(Arc::new),
    }
}

/// The model with this extension in place of any that it has.
pub fn with_extension(model: &Arc<Model>, extension: Extension) -> Result<Arc<Model>> {
    if model.extension == extension {
        return Ok(model.clone());
    }
    let plain = check_sources(&sources_of(model), &model.overrides).ok();
    match plain.and_then(|plain| plain.extended(extension)) {
        Some(extended) => Ok(extended.into()),
        None => refuse("the model lacks a substate that is gauged or interpolated"),
    }
}

/// A model travels as its text.
pub mod as_sources {
    use std::sync::Arc;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::source::{Model, model_of, sources_of};

    pub fn serialize<S: Serializer>(model: &Model, to: S) -> Result<S::Ok, S::Error> {
        sources_of(model).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Arc<Model>, D::Error> {
        let model = model_of(&Vec::deserialize(from)?);
        model.map(Arc::new).ok_or_else(|| Error::custom("the model has errors"))
    }
}

pub fn read_source(path: &Path) -> Result<String> {
    Ok(carpet_lang::source::text_of(&read_bytes(path)?))
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path)?).0.into_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(at(path))?;
    if file.take(LONGEST_TEXT + 1).read_to_end(&mut bytes).map_err(at(path))? as u64 > LONGEST_TEXT
    {
        return refuse(format!(
            "{}: a text file may have at most {} MB",
            path.display(),
            LONGEST_TEXT >> 20
        ));
    }
    Ok(bytes)
}
