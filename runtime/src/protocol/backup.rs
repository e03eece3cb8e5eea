//! What is asked of nodes for a checkpoint in memory, called a backup.
//!
//! Each node keeps a copy of its box, and its buddy on another machine keeps a second.

use std::path::PathBuf;

use camelot_engine::geometry::Area;
use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum BackupCommand {
    /// Copies the cells, and starts to send them to the buddy along with the next steps.
    Begin(BackupPlan),
    /// Waits until the buddies' copies are whole.
    Finish,
    /// Takes over the copies that earlier processes have left on this machine.
    Adopt(BackupId),
    /// Writes copies into the cells of a run that has just begun.
    Restore { transfers: Vec<Transfer>, field_bytes: Vec<usize> },
    /// Frees all copies.
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupId {
    /// Tells this run from others on the same machines.
    pub run: u64,
    pub generation: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BackupPlan {
    pub id: BackupId,
    /// The backup that must stay until this one is whole.
    pub kept: Option<BackupId>,
    /// An older one, whose memory is written over.
    pub recycled: Option<BackupId>,
    /// Every box, unless they are as in the plan that the node last got.
    pub boxes: Option<Vec<BackedUpBox>>,
    /// The bytes of a value of each field.
    pub field_bytes: Vec<usize>,
    /// The fields to copy. The others are in the recycled backup already.
    pub fields: Vec<FieldId>,
    /// The bytes a second at which cells may go to a buddy.
    pub rate: f64,
    /// The most bytes that it takes on one machine.
    pub machine_bytes: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackedUpBox {
    pub owner: usize,
    /// A node on the launching machine needs none, since the run ends with that machine.
    pub buddy: Option<usize>,
    pub area: Area,
}

/// A node's copy of the box that some rank had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldCopy {
    pub holder: usize,
    pub owner: usize,
    pub path: PathBuf,
    pub bytes: usize,
}

/// Brings `part` of a copy of the box `whole` to the node that now owns it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Transfer {
    /// The node that reads the file.
    pub from: usize,
    pub to: usize,
    pub path: PathBuf,
    pub whole: Area,
    pub part: Area,
}
