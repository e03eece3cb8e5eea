//! How a checkpoint's header stores types that are defined elsewhere. These names are those of the file. A
//! field that is renamed there no longer compiles here, so the file cannot change unnoticed.

use std::path::PathBuf;

use camelot_rasters::{GeoKeys, Georef, Progress};
use carpet_lang::World;
use carpet_lang::ir::{Boundary, Squares};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::steering::FileJournal;

#[derive(Serialize, Deserialize)]
#[serde(remote = "World")]
pub struct WorldFormat {
    size: [usize; 3],
    #[serde(with = "boundaries")]
    boundary: [Boundary; 3],
    seed: u64,
    masked: bool,
    loaded: Vec<bool>,
    map_edge: [f64; 2],
    map_stride: [f64; 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    squares: Option<Squares>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Georef")]
struct GeorefFormat {
    west: f64,
    north: f64,
    cell_width: f64,
    cell_height: f64,
    crs: Option<String>,
    #[serde(default, with = "optional_keys")]
    geo_keys: Option<GeoKeys>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredGeoref(#[serde(with = "GeorefFormat")] pub Georef);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Progress")]
pub struct ProgressFormat {
    frames: u64,
    last_frame: u64,
    length: u64,
    checksum: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileJournal")]
struct JournalFormat {
    path: PathBuf,
    run: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredJournal(#[serde(with = "JournalFormat")] pub FileJournal);

// serde's `remote` does not reach into an array or an `Option`, so these modules unwrap them.

mod boundaries {
    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "Boundary")]
    enum Format {
        Torus,
        Fixed,
        Clamp,
    }

    #[derive(Serialize, Deserialize)]
    struct Stored(#[serde(with = "Format")] Boundary);

    pub fn serialize<S: Serializer>(axes: &[Boundary; 3], to: S) -> Result<S::Ok, S::Error> {
        axes.map(Stored).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<[Boundary; 3], D::Error> {
        Ok(<[Stored; 3]>::deserialize(from)?.map(|stored| stored.0))
    }
}

mod optional_keys {
    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "GeoKeys")]
    struct Format {
        directory: Vec<u16>,
        doubles: Vec<f64>,
        text: String,
    }

    #[derive(Serialize, Deserialize)]
    struct Stored(#[serde(with = "Format")] GeoKeys);

    pub fn serialize<S: Serializer>(keys: &Option<GeoKeys>, to: S) -> Result<S::Ok, S::Error> {
        keys.clone().map(Stored).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<GeoKeys>, D::Error> {
        Ok(Option::<Stored>::deserialize(from)?.map(|stored| stored.0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::{AnimationState, Checkpoint, ROOT};
    use super::StoredJournal;

    /// The sample has GeoTIFF keys, a series with a clock, and an open file.
    #[test]
    fn the_parts_of_a_released_header_are_written_back_unchanged() {
        let sample = "../tests/camelot/samples/released/printing.ckpt";
        let checkpoint = Checkpoint::open(sample.as_ref()).unwrap();
        let released = checkpoint.stored.blocks.read(0, &mut { ROOT }).unwrap();
        let released: Value = serde_json::from_slice(&released).unwrap();
        let written = serde_json::to_value(&checkpoint.header).unwrap();
        for part in ["/world", "/georef", "/logbook/series", "/logbook/open", "/logbook/files"] {
            let text = |header: &Value| header.pointer(part).unwrap().to_string();
            assert_eq!(text(&written), text(&released));
        }
    }

    #[test]
    fn the_parts_that_format_2_added_keep_their_names() {
        let stored = r#"[{"path":"j","run":"r"},{"path":"a.gif","last_step":1,"substates":["h"],"progress":{"frames":1,"last_frame":2,"length":3,"checksum":4}}]"#;
        let parts: (StoredJournal, AnimationState) = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&parts).unwrap(), stored);
    }
}
