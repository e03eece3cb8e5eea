//! How unsaved work is stored. These names are those of the file. A field of [`Document`] that is
//! renamed no longer compiles here, so the file cannot change unnoticed.

use std::path::PathBuf;

use camelot_run::{ExtraKeys, Intervention, Settings};
use serde::{Deserialize, Serialize};

use super::{Document, Origin};

#[derive(Serialize, Deserialize)]
pub struct Draft(#[serde(with = "DocumentFormat")] pub Document);

/// Settings and interventions have frozen forms of their own. A new field needs a default.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Document")]
struct DocumentFormat {
    id: u128,
    #[serde(with = "OriginFormat")]
    origin: Origin,
    model: PathBuf,
    run_file: Option<PathBuf>,
    text: String,
    settings: Settings,
    saved: (String, Settings),
    history: Option<(String, Vec<Intervention>)>,
    #[serde(default)]
    first_includes: Vec<(String, String)>,
    #[serde(default)]
    on_disk: Option<(PathBuf, Settings)>,
    #[serde(default)]
    rule_files: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "ExtraKeys::is_empty")]
    keys: ExtraKeys,
    #[serde(default, skip_serializing_if = "ExtraKeys::is_empty")]
    saved_keys: ExtraKeys,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
enum OriginFormat {
    Files,
    Example,
    Checkpoint,
    Frames(Vec<(u64, PathBuf)>),
}

#[cfg(test)]
mod tests {
    use super::Draft;

    #[test]
    fn a_stored_draft_is_written_back_unchanged() {
        let settings = serde_json::to_string(&camelot_run::Settings::default()).unwrap();
        for origin in
            [r#""Files""#, r#""Example""#, r#""Checkpoint""#, r#"{"Frames":[[3,"h3.tif"]]}"#]
        {
            let stored = format!(
                r#"{{"id":1,"origin":{origin},"model":"m.cpt","run_file":"m.toml","text":"b","settings":{settings},"saved":["a",{settings}],"history":["a",[]],"first_includes":[["i.h","c"]],"on_disk":["m.cpt",{settings}],"rule_files":["r.cpt"]}}"#
            );
            let draft: Draft = serde_json::from_str(&stored).unwrap();
            assert_eq!(serde_json::to_string(&draft).unwrap(), stored);
        }
    }
}
