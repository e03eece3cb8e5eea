//! Runs CARPET models from Rust. The command line, the desktop program and studies all drive
//! [`Run`], so each gives the same bits.
//!
//! ```
//! use camelot_run::{Run, Settings};
//!
//! # fn main() -> camelot_run::Result {
//! let source = "
//!     cadef { dimension 1; state (float water); parameter (rain 2); }
//!     { update(cell_water, cell_water + rain); }
//!     steering { record(\"total\", region_sum(All, water)); }";
//! let mut run = Run::of_source("rain.cpt", source, Settings::parse(["--size", "4"])?)?;
//! run.run_to(10)?;
//! run.intervene("set rain=0.5".parse()?)?;
//! run.run_to(12)?;
//! assert_eq!(run.cells("water")?, [21.0; 4]);
//! assert_eq!(run.record("total")?.last(), Some(&(11, 84.0)));
//! run.finish()?;
//! # Ok(())
//! # }
//! ```
//!
//! A model near the language's limits of nesting needs a thread with [`STACK`] bytes of stack.

#![warn(missing_docs)]

mod config;
mod context;
mod error;
pub mod examples;
mod interventions;
mod io;
mod project;
mod run;
mod span;
mod timeline;
mod values;
pub mod words;

pub use carpet_lang::ir::MapUnit;
pub use carpet_lang::limits::STACK;
pub use config::nodes::{options, request};
pub use config::world::Geometry;
pub use config::{FIXED, Flags, Settings};
pub use context::{Context, Message, WarmCluster};
pub use error::{Error, Result};
pub use interventions::{Action, Intervention, Pattern, TimedIntervention, Values};
pub use io::clashes::check_sidecars;
pub use io::label::settings_of;
pub use io::run_file::{ExtraKeys, Merged};
pub use project::{Project, files_read};
pub use run::report::add_scheduling;
pub use run::{Block, CellValue, Mark, Run, series};
pub use values::{DeviceChoice, Size, coordinates, interval, macro_definition, named, word};
