//! Many runs of one model: a [`ParameterSweep`] over parameters, inputs and seeds, or a [`Fit`] to what was
//! observed.
//!
//! A member's result depends only on its settings, and results are taken in the order of their
//! numbers. So nothing depends on where members ran, or on how often the study was stopped.

mod design;
mod fit;
mod ledger;
mod maps;
mod measure;
mod member;
mod observed;
mod pool;
mod sweep;
mod tally;
mod teams;
mod vary;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camelot_run::{Message, Project};

pub use design::Design;
pub use fit::{Fit, Fitted, Target};
pub use measure::{MapRequest, Measure};
pub use member::Member;
pub use sweep::{ParameterSweep, Swept, coverage};
pub use vary::Varied;

/// What both kinds of study go by.
#[derive(Clone)]
pub struct Study {
    /// Its outputs are written for each member.
    pub project: Project,
    pub folder: PathBuf,
    /// Whether another study in the folder is to make way.
    pub overwrites: bool,
    /// Raising it stops the study where it can go on.
    pub stop: Arc<AtomicBool>,
    /// It hears the members.
    pub listener: Arc<dyn Fn(Message) + Send + Sync>,
    pub reporter: Arc<dyn Fn(News) + Send + Sync>,
}

/// How a study is getting on.
pub enum News<'a> {
    /// So many members run at once, each on so many cores.
    Packed {
        teams: usize,
        cores: usize,
    },
    /// So many were done before.
    Resumed(usize),
    Done(usize),
    Failed {
        member: usize,
        cause: &'a str,
    },
    /// Nodes have failed, and their member goes to others.
    TeamLost(&'a str),
}
