//! Copies that are named by a digest of their content, and so never change.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use camelot_run::{Error, Result};
use camelot_runtime::files::is_file_source;

use super::write_text;
use crate::document::{DIGEST_DIGITS, stem};

/// Keeps a model with the files that it includes in `RUN.versions/DIGEST/`, under the name that
/// `model` has. Gives its path there.
pub fn keep_version(
    run_file: &Path,
    model: &Path,
    sources: &[(String, String)],
) -> Result<PathBuf> {
    let files = || sources.iter().filter(|source| is_file_source(source));
    let texts: Vec<_> = files().map(|source| &source.1).collect();
    let digest = blake3::hash(&serde_json::to_vec(&texts)?).to_hex();
    let folder = run_file.with_extension("versions").join(&digest[..DIGEST_DIGITS]);
    let own = format!("{}.cpt", stem(model));
    for (index, (name, text)) in files().enumerate() {
        let name = Path::new(if index == 0 { &own } else { name });
        if !is_within(name) {
            return Err(Error::at(name)("only files within the model's folder can be included"));
        }
        let path = folder.join(name);
        std::fs::create_dir_all(path.with_file_name("")).map_err(Error::at(&folder))?;
        write_text(&path, text)?;
    }
    Ok(folder.join(own))
}

/// Copies `NAME.EXT` to `NAME.DIGEST.EXT`, and gives that path.
pub fn keep_copy(path: &Path) -> Result<PathBuf> {
    let mut hasher = blake3::Hasher::new();
    File::open(path).and_then(|file| hasher.update_reader(file)).map_err(Error::at(path))?;
    let copy = path.with_extension(&hasher.finalize().to_hex()[..DIGEST_DIGITS]);
    let copy = copy.with_added_extension(path.extension().unwrap_or_default());
    if !copy.exists() {
        copy_file(path, &copy)?;
    }
    Ok(copy)
}

pub fn copy_file(from: &Path, to: &Path) -> Result {
    let mut source = File::open(from).map_err(Error::at(from))?;
    Ok(camelot_rasters::write_file(to, |file| std::io::copy(&mut source, file).map(drop))?)
}

/// Whether a relative path stays within the folder that it starts from.
pub fn is_within(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
