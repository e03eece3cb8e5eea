//! What a run is asked to do.
//!
//! Users give the flat [`Settings`]. A launch sorts them once into the groups of [`Config`], and
//! each part of the crate takes only the group that it needs.

pub mod extension;
mod flags;
mod groups;
pub mod keys;
pub mod nodes;
pub mod parameters;
mod settings;
mod stored;
pub mod world;

pub use self::flags::Flags;
pub use self::groups::{
    CheckpointConfig, Config, InputConfig, OutputConfig, ParameterConfig, PlacementConfig,
    TuningConfig,
};
pub use self::settings::{FIXED, KEYS, Settings};
