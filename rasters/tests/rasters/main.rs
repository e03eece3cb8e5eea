//! The public interface, on files in temporary folders.

mod asc;
mod damage;
mod expected;
mod geotiff;
mod npy;
mod pattern;
mod picture;
mod saving;
mod table;
mod vtk;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use camelot_rasters::{
    Animation, Band, Error, Georef, Header, Kind, Layout, Look, Summary, create, open,
};
use tempfile::TempDir;

/// A path in a folder that lasts as long as the first value.
fn scratch(name: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

fn read_all(path: &Path, kind: Kind) -> Result<(Header, Band), Error> {
    let mut reader = open(path)?;
    reader.first_band();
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
    Layout {
        shape: shape.to_vec(),
        components: None,
        kind,
        georef: None,
        look: Look::default(),
        description: None,
        compression: Default::default(),
    }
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

/// NaN where missing.
fn reals(band: &Band) -> Vec<f64> {
    let values = band.values.chunks_exact(8).map(bytemuck::pod_read_unaligned).enumerate();
    values
        .map(|(i, value)| if band.missing.get(i) == Some(&true) { f64::NAN } else { value })
        .collect()
}

/// The shape and the values, as in `[1, 2] [5.0, NaN]`, or the error.
fn shown(name: &str, contents: impl AsRef<[u8]>) -> String {
    let loaded = load(name, contents, Kind::F64);
    loaded.map_or_else(
        |error| error,
        |(header, band)| format!("{:?} {:?}", header.shape, reals(&band)),
    )
}

/// Two rows of cells 10 wide and 20 high, from (500, 960) to the north-east.
fn map(kind: Kind, crs: Option<&str>) -> Layout {
    let crs = crs.map(String::from);
    let georef = Georef {
        west: 500.0,
        north: 1000.0,
        cell_width: 10.0,
        cell_height: 20.0,
        crs,
        geo_keys: None,
    };
    Layout { georef: Some(georef), ..layout(&[2, 3], kind) }
}

/// The real files, which are kept outside the repository.
fn shared_data() -> Option<PathBuf> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data");
    if !data.is_dir() {
        eprintln!("skipped: {} is absent", data.display());
    }
    data.is_dir().then_some(data)
}

fn has_gdal() -> bool {
    let is_found = Command::new("gdalinfo").arg("--version").output().is_ok();
    if !is_found {
        eprintln!("skipped: GDAL is absent");
    }
    is_found
}

/// Runs a command line of GDAL in `folder`, and gives its output.
fn gdal(folder: &TempDir, line: &str) -> String {
    let words: Vec<_> = line.split_whitespace().collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn bytes<T: bytemuck::Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}
