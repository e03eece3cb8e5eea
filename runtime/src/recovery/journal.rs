//! What has been asked of the nodes since their cells were last on the disk.

use std::sync::Arc;

use camelot_engine::Advance;
use carpet_lang::{Bits, FieldId};

use crate::checkpoint::Stored;
use crate::coordinator::Coordinator;
use crate::error::{Result, refuse};
use crate::steering::ReplicaPlan;

/// Writes the cells as they were before the journal's first entry.
pub type Origin = Arc<dyn Fn(&mut Coordinator) -> Result<()> + Send + Sync>;

#[derive(Default)]
pub struct Journal {
    /// Without one the cells were zeros.
    origin: Option<Origin>,
    /// Of all that the origin wrote, to tell whether its files still say the same.
    digest: Option<blake3::Hash>,
    entries: Vec<Entry>,
    bytes: usize,
    /// How many entries the checkpoint in hand makes needless.
    covered: usize,
    /// The generations of the latest backups, each with the number of entries before it.
    backups: Vec<(u64, usize)>,
}

pub enum Entry {
    Init(Arc<[Bits]>),
    Steps(Advance),
    Replicas(ReplicaPlan),
    Write { field: FieldId, first: usize, values: Vec<u8> },
}

impl Entry {
    fn bytes(&self) -> usize {
        100 + match self {
            Entry::Init(_) => 0,
            Entry::Steps(advance) => advance.shared.iter().map(|each| 40 + 8 * each.1.len()).sum(),
            Entry::Replicas(plan) => plan.bytes(),
            Entry::Write { values, .. } => values.len(),
        }
    }

    fn steps(&self) -> usize {
        match self {
            Entry::Steps(Advance { steps, .. }) | Entry::Replicas(ReplicaPlan { steps, .. }) => {
                steps.len()
            }
            _ => 0,
        }
    }
}

pub fn origin_in(checkpoint: Stored) -> Origin {
    Arc::new(move |to| {
        checkpoint
            .each_block(&to.model.clone(), |field, first, values| to.write(field, first, &values))
    })
}

impl Journal {
    pub fn start_from(&mut self, origin: Option<Origin>, digest: Option<blake3::Hash>) {
        (self.origin, self.digest) = (origin, digest);
    }

    pub fn add(&mut self, entry: Entry) {
        self.bytes += self.entries.push_mut(entry).bytes();
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The steps in the entries from `first` on.
    pub fn steps(&self, first: usize) -> usize {
        self.entries[first..].iter().map(Entry::steps).sum()
    }

    /// A backup is being taken of the cells as they are now. Only that which is `whole` stays.
    pub fn mark_backup(&mut self, generation: u64, whole: Option<u64>) {
        self.backups.retain(|&(each, _)| Some(each) == whole);
        self.backups.push((generation, self.entries.len()));
    }

    /// The first entry after a backup, unless the cells have been on the disk since.
    pub fn after_backup(&self, generation: u64) -> Option<usize> {
        self.backups.iter().find(|it| it.0 == generation).map(|it| it.1)
    }

    /// Drops the last entry, and gives its number of steps.
    pub fn take_back(&mut self) -> usize {
        let Some(entry) = self.entries.pop() else { return 0 };
        self.bytes -= entry.bytes();
        entry.steps()
    }

    /// A checkpoint is being taken of the cells as they are now.
    pub fn mark(&mut self) {
        self.covered = self.entries.len();
    }

    /// The checkpoint of the last [`Self::mark`] is whole.
    pub fn restart(&mut self, checkpoint: Stored) {
        self.start_from(Some(origin_in(checkpoint)), None);
        self.backups.retain(|&(_, entries)| entries >= self.covered);
        self.backups.iter_mut().for_each(|(_, entries)| *entries -= self.covered);
        let covered = self.entries.drain(..std::mem::take(&mut self.covered));
        self.bytes -= covered.map(|entry| entry.bytes()).sum::<usize>();
    }

    /// Takes a grid of zeros to where the first entry found it.
    pub fn write_origin(&self, coordinator: &mut Coordinator) -> Result<()> {
        let ((), digest) =
            coordinator.digesting(|to| self.origin.as_ref().map_or(Ok(()), |origin| origin(to)))?;
        if self.digest.is_some_and(|first| first != digest) {
            return refuse("the run cannot be taken up again, since its inputs have changed");
        }
        Ok(())
    }

    /// Takes the grid from where the entry `first` found it to where the run is.
    pub fn replay(&self, first: usize, coordinator: &mut Coordinator) -> Result<()> {
        self.entries[first..].iter().try_for_each(|entry| match entry {
            Entry::Init(values) => coordinator.run_init(values.clone()).map(drop),
            Entry::Steps(advance) => coordinator.run_steps(advance).map(drop),
            Entry::Replicas(plan) => coordinator.run_replicas(plan).map(drop),
            Entry::Write { field, first, values } => coordinator.write(*field, *first, values),
        })
    }
}
