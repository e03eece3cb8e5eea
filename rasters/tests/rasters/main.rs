//! The public interface, on files in temporary folders.

mod asc;
mod gdal;
mod npy;
mod picture;
mod saving;

use std::fs;
use std::path::{Path, PathBuf};

use camelot_rasters::{Band, Error, Header, Kind, Layout, Summary, create, open};
use tempfile::TempDir;

/// A path in a folder that lasts as long as the first value.
fn scratch(name: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

fn read_all(path: &Path, kind: Kind) -> Result<(Header, Band), Error> {
    let mut reader = open(path)?;
    let band = reader.read(reader.header().shape.iter().product(), kind)?;
    Ok((reader.header().clone(), band))
}

/// Reads `contents` as the file `name`. An error must start with the path, which is taken off.
fn load(name: &str, contents: impl AsRef<[u8]>, kind: Kind) -> Result<(Header, Band), String> {
    let (_folder, path) = scratch(name);
    fs::write(&path, contents).unwrap();
    let prefix = format!("{}: ", path.display());
    read_all(&path, kind).map_err(|error| error.to_string().strip_prefix(&prefix).unwrap().into())
}

fn layout(shape: &[usize], kind: Kind) -> Layout {
    Layout { shape: shape.to_vec(), components: None, kind, georef: None }
}

/// Writes bands of two values, so that they straddle rows.
fn save(path: &Path, layout: &Layout, [min, max]: [f64; 2], values: &[u8], missing: &[usize]) {
    let summary = Summary { min, max, any_missing: !missing.is_empty() };
    let mut writer = create(path, layout, &summary).unwrap();
    let size = layout.kind.bytes();
    for (band, values) in values.chunks(2 * size).enumerate() {
        let missing = (0..values.len() / size).map(|i| missing.contains(&(2 * band + i))).collect();
        writer.write(&Band { values: values.to_vec(), missing }).unwrap();
    }
    writer.finish().unwrap();
}

fn bytes<T: bytemuck::Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}
