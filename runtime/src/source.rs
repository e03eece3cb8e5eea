//! Reads a model from its file, or from the texts in which it is stored and sent.

use std::io::Read;
use std::path::{Component, Path};
use std::sync::Arc;

use carpet_lang::Rejected;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::ir::{Extension, Model};

use crate::error::{Error, Result, at, refuse};

const LONGEST_TEXT: u64 = 64 << 20;
/// The name under which a model's extension follows its files. No included file can have it.
const EXTENSION: &str = "/extension";

/// The outer error is about the file, the inner one about the model in it.
pub fn read_model(path: &Path) -> Result<Result<(Model, Vec<Diagnostic>), Rejected>> {
    Ok(check_model(path, &read_source(path)?))
}

/// Checks a text as if it were in this file.
pub fn check_model(path: &Path, text: &str) -> Result<(Model, Vec<Diagnostic>), Rejected> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let include = |name: &str| {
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
    };
    carpet_lang::check(&path.to_string_lossy(), text, &include)
}

/// The name and text of a model and of each file that it includes, and then any extension.
pub fn sources_of(model: &Model) -> Vec<(String, String)> {
    let files = model.sources.files.iter().map(|file| (file.name.clone(), file.text.clone()));
    let mut sources: Vec<_> = files.collect();
    if model.extension != Extension::default() {
        let text = serde_json::to_string(&model.extension).expect("it has only names and numbers");
        sources.push((EXTENSION.into(), text));
    }
    sources
}

pub fn model_of(sources: &[(String, String)]) -> Option<Model> {
    let text_of = |name: &str| sources[1..].iter().find(|it| it.0 == name).map(|it| it.1.clone());
    let (name, text) = sources.first()?;
    let include = |name: &str| {
        let found = sources.iter().find(|source| source.0 == name);
        found.map(|source| source.1.clone()).ok_or_else(String::new)
    };
    let (model, _) = carpet_lang::check(name, text, &include).ok()?;
    match text_of(EXTENSION) {
        Some(extension) => model.extended(serde_json::from_str(&extension).ok()?),
        None => Some(model),
    }
}

/// The model with this extension in place of any that it has.
pub fn with_extension(model: &Arc<Model>, extension: Extension) -> Result<Arc<Model>> {
    if model.extension == extension {
        return Ok(model.clone());
    }
    let plain = model_of(&sources_of(model)[..model.sources.files.len()]);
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
