//! Reads a model from its file, or from the texts in which it is stored and sent.

use std::io::Read;
use std::path::{Component, Path};

use carpet_lang::Rejected;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::ir::Model;

use crate::error::{Error, Result, at, refuse};

const LONGEST_TEXT: u64 = 64 << 20;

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

/// The name and text of a model, and of each file that it includes.
pub fn sources_of(model: &Model) -> Vec<(String, String)> {
    model.sources.files.iter().map(|file| (file.name.clone(), file.text.clone())).collect()
}

pub fn model_of(sources: &[(String, String)]) -> Option<Model> {
    let include = |name: &str| {
        let found = sources.iter().find(|source| source.0 == name);
        found.map(|source| source.1.clone()).ok_or_else(String::new)
    };
    let (name, text) = sources.first()?;
    carpet_lang::check(name, text, &include).ok().map(|(model, _)| model)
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
