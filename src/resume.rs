//! `camelot resume`.

use std::path::PathBuf;
use std::time::Instant;

use camelot_scheduler::OwnJob;

use crate::messages::Outcome;
use crate::run::{self, Settings};

/// Go on from a checkpoint, to the planned last step or to --steps
#[derive(clap::Args)]
#[command(after_help = "The outputs of the first run are kept, unless flags name others.\n\n\
    Example:\n  camelot resume landslide.ckpt --steps 8000 --nodes 2")]
#[command(mut_args = |flag| if FIXED.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag })]
pub struct Arguments {
    #[arg(value_name = "CHECKPOINT")]
    file: PathBuf,
    #[command(flatten)]
    pub settings: Settings,
}

/// The flags of `run` that a checkpoint has settled.
pub const FIXED: [&str; 9] =
    ["size", "seed", "boundary", "load", "domain", "nodata", "series", "series_every", "clock"];

pub fn resume(arguments: Arguments, job: Option<OwnJob>) -> Outcome {
    let began = Instant::now();
    run::finish(run::restore(&arguments.file, arguments.settings, job)?, began)
}
