//! The digest by which a restart file or a study folder is known to belong to a run.

use carpet_lang::ir::Model;

use crate::config::Settings;
use crate::error::Result;

/// Hashes the model's texts and the stored form of the settings that decide each step's result.
/// Users' files hold this digest, so what goes into it must not change.
pub fn digest(model: &Model, settings: &Settings) -> Result<String> {
    let (steps, until, compress, out, colours, range, shade, slice, backend, digest) =
        Default::default();
    let rest = settings.clone().without_outputs(model).on_this_machine();
    let mut settings = Settings {
        steps,
        until,
        compress,
        out,
        colours,
        range,
        threshold: Vec::new(),
        log_scale: Vec::new(),
        shade,
        slice,
        backend,
        digest,
        quiet: false,
        ..rest
    };
    settings.at.iter_mut().try_for_each(|each| each.action.read_files(model))?;
    let texts: Vec<_> = model.sources.files.iter().map(|file| &file.text).collect();
    let mut hasher = std::io::BufWriter::new(blake3::Hasher::new());
    serde_json::to_writer(&mut hasher, &(texts, settings.given()?, &settings.at))?;
    Ok(hasher.into_inner().map_err(|it| it.into_error())?.finalize().to_string())
}
