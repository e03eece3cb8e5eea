//! The keys of a run file that only `sweep` and `fit` read.

use std::path::Path;

use camelot_runtime::files::read_text;
use toml::de::{DeTable, DeValue};

use super::{arguments, flag_name, is_run_file};

/// Each with whether its value ends in a file.
pub const STUDY_KEYS: [(&str, bool); 15] = [
    ("vary", false),
    ("samples", false),
    ("replicates", false),
    ("score", false),
    ("target", false),
    ("evaluations", false),
    ("members", true),
    ("probability", true),
    ("mean", true),
    ("std", true),
    ("min", true),
    ("max", true),
    ("percentile", true),
    ("match", true),
    ("observed", true),
];

/// The flags of a study that a run file has, each with its value, and with paths as seen from the
/// current folder. Any other file has none, and its faults are reported when it is opened.
pub fn study_flags(path: &Path) -> Vec<(&'static str, String)> {
    let text = if is_run_file(path) { read_text(path).unwrap_or_default() } else { String::new() };
    let Ok(table) = DeTable::parse(&text) else { return Vec::new() };
    let (folder, mut flags) = (path.parent().unwrap_or(Path::new("")), Vec::new());
    for (written, value) in table.get_ref() {
        let name = flag_name(written.get_ref());
        let Some(&(key, has_file)) = STUDY_KEYS.iter().find(|key| key.0 == name) else { continue };
        let values = match value.get_ref() {
            DeValue::Array(items) => {
                items.iter().flat_map(|it| arguments(key, it.get_ref())).collect()
            }
            other => arguments(key, other),
        };
        flags.extend(values.into_iter().map(|value| {
            let start = if key == "members" { 0 } else { value.rfind('=').map_or(0, |at| at + 1) };
            let (subject, file) = value.split_at(start);
            (
                key,
                if has_file {
                    format!("{subject}{}", folder.join(file.trim()).display())
                } else {
                    value
                },
            )
        }));
    }
    flags
}
