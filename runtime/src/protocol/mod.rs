//! All that the coordinator can ask of its workers, and all that it hears back.
//!
//! A command goes to the nodes that it concerns, and each does its own part. Cells are numbered in
//! the order of a plain loop.

mod backup;
mod nodes;
mod partition;
mod reply;
pub mod runs;

use std::ops::Range;
use std::sync::Arc;

use camelot_engine::geometry::Stride;
use camelot_engine::{Advance, Bins, CellQuery, Code, Plan};
use carpet_lang::action::Reduction;
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, World};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::backup::{BackedUpBox, BackupCommand, BackupId, BackupPlan, HeldCopy, Transfer};
pub use self::nodes::{NodeConfig, NodeInfo, Usage};
pub use self::partition::Partition;
pub use self::reply::{EffectBatch, Replies, Reply, Stepped};
use crate::checkpoint::Packing;
use crate::steering::ReplicaPlan;

/// Up to so many nodes give their [`Usage`] with every batch of steps. More wait to be asked.
pub const MOST_HEARD_ALWAYS: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Takes the configuration of this node's rank, and says what the node is.
    Greet(Vec<NodeConfig>),
    /// The first node sends messages of these lengths to the second, and times each one's receipt.
    Ping {
        pair: [usize; 2],
        lengths: Vec<usize>,
    },
    /// Gives the load that was last measured, and measures again in the background.
    Sense {
        #[serde(with = "runs")]
        threads: Vec<usize>,
        waits: bool,
    },
    /// Starts a run, with a slab of zeros.
    Begin(Box<Beginning>),
    Work(Work),
    Backup(BackupCommand),
    /// Says how many messages the node has handled.
    Traffic,
}

impl Command {
    /// What its messages are counted as, and whether it begins an occasion of that.
    #[cfg(feature = "mpi")]
    pub fn purpose(&self) -> Option<(crate::transport::Purpose, bool)> {
        use crate::transport::Purpose;

        Some(match self {
            Command::Work(Work::Advance { .. } | Work::Steer { .. }) => (Purpose::Batch, true),
            Command::Work(Work::Usage) => (Purpose::Batch, false),
            Command::Sense { .. } => (Purpose::Sensing, true),
            Command::Work(Work::Arrange(_)) => (Purpose::Rebalance, true),
            Command::Work(Work::Pack(_)) => (Purpose::Checkpoint, true),
            Command::Backup(BackupCommand::Begin(_)) => (Purpose::Backup, true),
            Command::Backup(BackupCommand::Finish) => (Purpose::Backup, false),
            _ => return None,
        })
    }
}

/// What a node does within a run.
#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// Sets the node's own among these cells to values of the field's declared type, which its
    /// stored form can hold.
    Write {
        field: FieldId,
        cells: Range<usize>,
        #[serde(with = "serde_bytes")]
        values: Vec<u8>,
        /// Whether cells may be asleep. Those that keep their value then stay so.
        is_running: bool,
    },
    Read {
        field: FieldId,
        cells: Range<usize>,
    },
    /// Along the axes of a tile.
    View {
        field: FieldId,
        axes: [Stride; 3],
    },
    /// Of the cells that a `View` would give.
    Distribution {
        field: FieldId,
        axes: [Stride; 3],
        bins: Option<Bins>,
        is_masked: bool,
    },
    /// The code for the next `Arrange` or `Time`.
    Load(Code),
    Arrange(Box<Arrangement>),
    Advance {
        advance: Advance,
        /// Whether any node's cells have been written since the last steps.
        follows_edit: bool,
    },
    /// Takes single steps, and steers between them.
    Steer {
        plan: ReplicaPlan,
        follows_edit: bool,
    },
    /// Says where the node's time has gone since it last said so.
    Usage,
    /// Hands over more of what the cells asked for in the last `Advance`.
    FetchEffects,
    /// Makes ready to take back the next `Advance`, even if it fuses no steps.
    AllowRewind,
    /// Takes back the last `Advance`, which must have been one sweep.
    Rewind,
    Reduce {
        reductions: Vec<Reduction>,
        is_masked: bool,
    },
    ReduceCells {
        query: CellQuery,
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
    #[serde(with = "crate::source::as_sources")]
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
    /// The plans that differ for their nodes. All fuse as many steps.
    plans: Vec<Plan>,
    /// For each rank, the number of its plan from 1, or 0 if it has no cells afterwards.
    #[serde(with = "runs")]
    choices: Vec<usize>,
}

impl Arrangement {
    /// `of_ranks` has the plan of each rank that has cells afterwards.
    pub fn new(world: World, [before, after]: [Partition; 2], of_ranks: &[Option<Plan>]) -> Self {
        let mut plans = Vec::<Plan>::new();
        let mut number = |plan: Plan| {
            1 + plans.iter().position(|it| it.tiling == plan.tiling).unwrap_or_else(|| {
                plans.push(plan);
                plans.len() - 1
            })
        };
        let choices = of_ranks.iter().map(|plan| plan.map_or(0, &mut number)).collect();
        Arrangement { world, before, after, plans, choices }
    }

    pub fn plan(&self, rank: usize) -> Option<&Plan> {
        Some(&self.plans[self.choices[rank].checked_sub(1)?])
    }
}

/// A small grid on which a node times the loaded code.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    /// With the size of the small grid.
    pub world: World,
    /// For each field, some cells that are repeated to fill it.
    pub cells: Vec<ByteBuf>,
    /// One sweep.
    pub advance: Advance,
    /// For how long to repeat that.
    pub seconds: f64,
}
