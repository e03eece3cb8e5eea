//! All that a [`crate::Simulation`] can ask of a node, and all that it hears back.
//!
//! Every node gets every command, and does its own part. Cells are numbered in the order of a
//! plain loop, so each node's are consecutive.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use carpet_lang::action::Reduction;
use carpet_lang::interpret::Fault;
use carpet_lang::{Bits, Program, World};
use serde::{Deserialize, Serialize};

use crate::reduce::Subtree;
use crate::schedule::Schedule;
use crate::sweep::{Spoken, Turn};

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Sets cells to values of the field's declared type, which its stored form can hold.
    Write {
        field: usize,
        first: usize,
        values: Vec<u8>,
    },
    Read {
        field: usize,
        cells: Range<usize>,
    },
    Install(Box<Installation>),
    Advance(Advance),
    /// Takes back the last `Advance`, which must have been one sweep.
    Rewind,
    Reduce(Vec<Reduction>),
}

/// The code to run from now on, and with it the form in which to store the cells.
#[derive(Debug, Serialize, Deserialize)]
pub struct Installation {
    pub world: World,
    pub program: Program,
    /// Without it the interpreter runs.
    pub library: Option<PathBuf>,
    pub schedule: Schedule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    pub steps: Range<i32>,
    /// The parameters and steering variables from each of these steps on, the first included.
    pub shared: Vec<(i32, Arc<[Bits]>)>,
    /// What to reduce after which step, in order.
    pub reductions: Vec<(i32, Reduction)>,
}

/// Only what the command asked for is filled in.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub values: Vec<u8>,
    /// This node's part of each reduction.
    pub reduced: Vec<Vec<Subtree>>,
    pub spoken: Vec<Spoken>,
    /// This node's first. It has done all that came before.
    pub fault: Option<(Turn, Fault)>,
    pub computing_seconds: f64,
    pub waiting_seconds: f64,
}
