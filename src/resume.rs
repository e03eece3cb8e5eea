//! `camelot resume`.

use std::path::PathBuf;

use camelot_run::{FIXED, Flags, Project, Result};
use camelot_scheduler::OwnJob;

use crate::slurm::Slurm;

/// Go on from a checkpoint, to the planned end, or to --steps or --until
#[derive(clap::Args)]
#[command(after_help = "The outputs of the first run are kept, unless flags name others.\n\n\
    Example:\n  camelot resume landslide.ckpt --steps 8000 --nodes 2")]
#[command(mut_args = |flag| if FIXED.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag })]
pub struct Arguments {
    #[arg(value_name = "CHECKPOINT")]
    file: PathBuf,
    #[command(flatten)]
    slurm: Slurm,
    #[command(flatten)]
    pub flags: Flags,
}

pub fn resume(Arguments { file, slurm, flags }: Arguments, job: Option<OwnJob>) -> Result {
    crate::run::run_project(Project::of_checkpoint(&file, flags.settings)?, &slurm, job)
}
