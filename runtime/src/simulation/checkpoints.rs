//! Writes a run into a checkpoint, and reads it back.

use std::path::Path;

use super::Simulation;
use crate::checkpoint::writer::Destination;
use crate::checkpoint::{Checkpoint, Header, Label, Snapshot};
use crate::coordinator::Saved;
use crate::error::Result;
use crate::recovery::origin_in;

impl Simulation {
    /// Replaces the file whole or not at all. The one that it replaces gets `.previous` added.
    /// None may be in hand.
    pub fn save_checkpoint(&mut self, path: &Path, label: &Label) -> Result<Saved> {
        self.sync_files()?;
        let header = self.header(label)?;
        Ok(self.nodes.save(&Destination::Named(path.into()), &header, label)?.saved)
    }

    /// As [`Self::save_checkpoint`], but it is written during the next steps. If the nodes have no
    /// room for a copy of their cells, it is done at once.
    pub fn begin_checkpoint(&mut self, path: &Path, label: &Label) -> Result<Option<Saved>> {
        if !self.nodes.coordinator.has_room_for_copy() {
            return self.save_checkpoint(path, label).map(Some);
        }
        self.sync_files()?;
        let header = self.header(label)?;
        self.nodes.begin_saving(&Destination::Named(path.into()), &header, label).map(|()| None)
    }

    /// The checkpoint in hand, if it is whole by now.
    pub fn poll_checkpoint(&mut self) -> Result<Option<Saved>> {
        Ok(self.nodes.finish_saving(false)?.map(|finished| finished.saved))
    }

    pub fn is_checkpointing(&self) -> bool {
        self.nodes.coordinator.is_saving()
    }

    /// Waits for the checkpoint in hand. There is none to give if a node was lost meanwhile.
    pub fn finish_checkpoint(&mut self) -> Result<Option<Saved>> {
        Ok(self.nodes.finish_saving(true)?.map(|finished| finished.saved))
    }

    /// What [`Self::return_to`] takes, in a file in this folder. No checkpoint may be in hand.
    pub fn snapshot(&mut self, folder: &Path) -> Result<Snapshot> {
        let label = Label::default();
        let header = self.header(&label)?;
        let finished = self.nodes.save(&Destination::Scratch(folder.into()), &header, &label)?;
        Ok(Snapshot::new(&finished.cells, self.model().clone()))
    }

    /// Keeps the cells where new nodes find them, so that the journal starts afresh.
    pub(super) fn save_scratch(&mut self) -> Result<()> {
        self.snapshot(&self.nodes.coordinator.options.out.clone()).map(drop)
    }

    pub(super) fn header(&mut self, label: &Label) -> Result<Header> {
        let steering = self.steering.stored(&self.nodes.coordinator.model)?;
        Ok(Header::new(self.model(), self.world(), steering, label))
    }
}

impl Checkpoint {
    /// Makes a new simulation of its model and world the run that it was. No file is touched until
    /// [`Simulation::reopen_files`].
    pub fn restore(self, Simulation { nodes, steering, .. }: &mut Simulation) -> Result<()> {
        let (cells, stored) = self.into_parts()?;
        let origin = origin_in(cells.clone());
        nodes.fill(Some(origin.clone()), &*origin)?;
        steering.restore(&nodes.coordinator.model, stored).ok_or_else(|| cells.damaged_header())?;
        (nodes.step, nodes.coordinator.timing.first_step) = (steering.step(), steering.step());
        Ok(())
    }
}
