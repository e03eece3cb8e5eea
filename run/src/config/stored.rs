//! The JSON form of the settings, as checkpoints, reports, digests and the window's drafts have it.
//!
//! The keys and their order are frozen, because users' restart files and study folders hold digests
//! of this form. A new setting goes at the end, and must be `null` or `[]` when it is not given.

use std::path::PathBuf;

use camelot_codegen::{Technique, Vectors};
use camelot_rasters::align::Resampling;
use camelot_rasters::{ColourMap, Compression, Slice};
use camelot_runtime::Backend;
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::MapUnit;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::Settings;
use crate::error::Result;
use crate::interventions::{Intervention, TimedIntervention};
use crate::values::{DeviceChoice, Size};

/// Declares the stored struct, and its conversions from and to [`Settings`].
macro_rules! stored_settings {
    ($($key:literal => $field:ident: $ty:ty,)+) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct StoredSettings {
            $(#[serde(rename = $key)] $field: $ty,)+
        }

        impl From<Settings> for StoredSettings {
            fn from(settings: Settings) -> StoredSettings {
                StoredSettings { $($field: settings.$field,)+ }
            }
        }

        impl From<StoredSettings> for Settings {
            fn from(stored: StoredSettings) -> Settings {
                Settings { $($field: stored.$field,)+ }
            }
        }
    };
}

stored_settings! {
    "size" => size: Option<Size>,
    "cell-size" => cell_size: Option<f64>,
    "map-unit" => map_unit: Option<MapUnit>,
    "steps" => steps: Option<i32>,
    "set" => set: Vec<(String, String)>,
    "seed" => seed: Option<u64>,
    "boundary" => boundary: Option<String>,
    "at" => at: Vec<Intervention>,
    "load" => load: Vec<(String, PathBuf)>,
    "domain" => domain: Option<String>,
    "nodata" => nodata: Vec<(String, String)>,
    "series" => series: Vec<(String, String)>,
    "series-every" => series_every: Option<f64>,
    "clock" => clock: Option<String>,
    "save" => save: Vec<(String, PathBuf)>,
    "every" => every: Option<f64>,
    "records" => records: Option<PathBuf>,
    "report" => report: Option<PathBuf>,
    "out" => out: Option<PathBuf>,
    "checkpoint" => checkpoint: Option<PathBuf>,
    "checkpoint-every" => checkpoint_every: Option<i32>,
    "restart-file" => restart_file: Option<PathBuf>,
    "digest" => digest: Option<String>,
    "quiet" => quiet: bool,
    "colours" => colours: Option<ColourMap>,
    "range" => range: Vec<(String, [f64; 2])>,
    "shade" => shade: Option<String>,
    "slice" => slice: Option<Slice>,
    "threads" => threads: Option<usize>,
    "nodes" => nodes: Option<usize>,
    "shares" => shares: Vec<f64>,
    "grid" => grid: Option<PathBuf>,
    "transport" => transport: Option<Transport>,
    "balance" => balance: Option<Balance>,
    "efficiency" => efficiency: Option<f64>,
    "minimum-efficiency" => minimum_efficiency: Option<f64>,
    "check-every" => check_every: Option<i32>,
    "deadline" => deadline: Option<f64>,
    "backend" => backend: Option<Backend>,
    "vectors" => vectors: Option<Vectors>,
    "without" => without: Vec<Technique>,
    "fuse" => fuse: Option<usize>,
    "tile" => tile: Option<Size>,
    "until" => until: Option<String>,
    "at-times" => at_times: Vec<TimedIntervention>,
    "like" => like: Option<PathBuf>,
    "crs" => crs: Option<String>,
    "resample" => resample: Vec<(String, Resampling)>,
    "interpolate" => interpolate: Vec<String>,
    "hold" => hold: Vec<String>,
    "start" => start: Option<String>,
    "compress" => compress: Option<Compression>,
    "gauges" => gauges: Option<PathBuf>,
    "gauge" => gauge: Vec<String>,
    "gauge-every" => gauge_every: Option<f64>,
    "device" => device: Vec<DeviceChoice>,
    "blocks" => blocks: Option<Size>,
    "define" => define: Vec<(String, String)>,
    "gauge-at" => gauge_at: Vec<(String, [f64; 2])>,
    "threshold" => threshold: Vec<(String, f64)>,
    "log-scale" => log_scale: Vec<String>,
}

impl Settings {
    /// The settings that have a value, as JSON, with the interventions as text.
    pub fn given(&self) -> Result<Value> {
        let mut given = serde_json::to_value(Settings {
            at: Vec::new(),
            at_times: Vec::new(),
            ..self.clone()
        })?;
        let timed = self.at_times.iter().map(ToString::to_string);
        given["at"] = Intervention::texts(&self.at).into_iter().chain(timed).collect();
        given["digest"] = Value::Null;
        let is_silent =
            |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        given.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !is_silent(value)));
        Ok(given)
    }
}
