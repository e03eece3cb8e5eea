//! All that a [`crate::Simulation`] can ask of its nodes, and all that it hears back.
//!
//! A command goes to the nodes that it concerns, and each does its own part. Cells are numbered in
//! the order of a plain loop, so each node's are consecutive.

use std::ops::Range;
use std::sync::Arc;

use camelot_codegen::Program;
use carpet_lang::action::Reduction;
use carpet_lang::interpret::Fault;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Packing, Piece};
use crate::cluster::{LoadSample, NodeConfig, NodeInfo};
use crate::distribution::{Bins, Distribution};
use crate::effects::CellEffect;
use crate::geometry::Partition;
use crate::kernel::Library;
use crate::node::{Sample, Usage};
use crate::reduce::Partial;
use crate::schedule::Schedule;
use crate::sweep::Turn;
use crate::view::Stride;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Takes the seat of this node's rank, and says what the node is.
    Greet(Vec<NodeConfig>),
    /// The first node sends letters of these lengths to the second, and times each one's receipt.
    Ping {
        pair: [usize; 2],
        lengths: Vec<usize>,
    },
    /// Gives the vitals that were last measured, and measures again in the background.
    Sense {
        threads: Vec<usize>,
        waits: bool,
    },
    /// Starts a run, with a slab of zeros.
    Begin(Box<Beginning>),
    Work(Work),
}

/// What a node does within a run.
#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// Sets cells to values of the field's declared type, which its stored form can hold.
    Write {
        field: usize,
        first: usize,
        #[serde(with = "serde_bytes")]
        values: Vec<u8>,
    },
    Read {
        field: usize,
        cells: Range<usize>,
    },
    /// Along the axes of a tile.
    View {
        field: usize,
        axes: [Stride; 3],
    },
    /// Of the cells that a `View` would give.
    Distribution {
        field: usize,
        axes: [Stride; 3],
        bins: Option<Bins>,
        is_masked: bool,
    },
    /// The code for the next `Arrange` or `Time`. Without a library the interpreter runs it.
    Load(Box<Program>, Option<Library>),
    Arrange(Box<Arrangement>),
    Advance(Advance),
    /// Hands over more of what the cells asked for in the last `Advance`.
    FetchEffects,
    /// Takes back the last `Advance`, which must have been one sweep.
    Rewind,
    Reduce {
        reductions: Vec<Reduction>,
        is_masked: bool,
    },
    /// Runs the code on a grid of its own, to see how fast the node is.
    Time(Box<Sample>),
    /// Makes this node's pieces of a checkpoint, and keeps them.
    Pack(Packing),
    /// Hands over the pieces of these blocks.
    Fetch(Range<usize>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Beginning {
    #[serde(with = "crate::files::as_sources")]
    pub model: Arc<Model>,
    pub world: World,
    pub partition: Partition,
    /// For each rank.
    pub threads: Vec<usize>,
}

/// Where the cells are to be, in the form that the loaded code wants.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arrangement {
    pub world: World,
    pub before: Partition,
    pub after: Partition,
    /// For each rank that has cells afterwards. All fuse as many steps.
    pub schedules: Vec<Option<Schedule>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advance {
    pub steps: Range<i32>,
    /// The parameters and steering variables from each of these steps on, the first included.
    pub shared: Vec<(i32, Arc<[Bits]>)>,
    /// What to reduce after which step, in order.
    pub reductions: Vec<(i32, Reduction)>,
    /// Whether any node's cells have been written since the last steps.
    pub follows_edit: bool,
}

/// What one or more nodes have to say. Only what the command asked for is filled in.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    #[serde(with = "serde_bytes")]
    pub values: Vec<u8>,
    pub reduced: Vec<Partial>,
    pub effects: Vec<CellEffect>,
    pub ranks_with_more_effects: Vec<usize>,
    pub distributions: Vec<Distribution>,
    /// The first. All that came before it has been done.
    pub fault: Option<(Turn, Fault)>,
    pub usage: Vec<Usage>,
    pub pieces: Vec<Piece>,
    pub members: Vec<NodeInfo>,
    pub vitals: Vec<(usize, LoadSample)>,
    pub seconds: Vec<f64>,
}

impl Reply {
    /// Adds what the nodes with the next cells said.
    pub fn join(&mut self, next: Reply) {
        fn append<T>(list: &mut Vec<T>, more: Vec<T>) {
            if list.is_empty() { *list = more } else { list.extend(more) }
        }
        // A node that has faulted has fewer, but it has all that are still of use.
        let mut partials = next.reduced.into_iter();
        self.reduced.iter_mut().zip(&mut partials).for_each(|(own, next)| own.join(next));
        self.reduced.extend(partials);
        self.fault = self.fault.take().into_iter().chain(next.fault).min_by_key(|fault| fault.0);
        append(&mut self.values, next.values);
        append(&mut self.effects, next.effects);
        append(&mut self.ranks_with_more_effects, next.ranks_with_more_effects);
        append(&mut self.distributions, next.distributions);
        append(&mut self.usage, next.usage);
        append(&mut self.pieces, next.pieces);
        append(&mut self.members, next.members);
        append(&mut self.vitals, next.vitals);
        append(&mut self.seconds, next.seconds);
    }
}
