//! What the user writes for the scheduler: grid files and rules.

pub mod grid_file;
pub mod rules;
pub mod toml_file;
