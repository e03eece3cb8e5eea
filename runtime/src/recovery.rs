//! Brings the cells back when nodes are lost or replaced.
//!
//! Only cells are lost with a node: steering, records and printed text live with the
//! [`Simulation`]. So it keeps a journal of what it has asked of the nodes since the cells were
//! last on the disk, and asks that of the new ones. Nothing is printed or recorded twice.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use carpet_lang::Bits;

use crate::checkpoint::Stored;
use crate::cluster::Cluster;
use crate::command::Advance;
use crate::error::{Error, Loss, Result, refuse};
use crate::files::{Inputs, Nodata};
use crate::placement::Placement;
use crate::simulation::Simulation;

/// Beyond this many bytes, the cells are put on the disk and the journal starts afresh.
const LONGEST_JOURNAL: usize = 64 << 20;

/// Finds nodes to go on with.
pub trait RecoveryPolicy: Send {
    /// The old ones have been closed. An error ends the run.
    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)>;
    /// The new nodes are about to take so many steps again.
    fn resumes(&mut self, step: i32, repeated: usize);
}

#[derive(Default)]
pub struct Journal {
    /// `None` while nothing is to be noted.
    entries: Option<Vec<Entry>>,
    bytes: usize,
    origin: Origin,
    /// Of all that was written from there, to tell whether the files still say the same.
    digest: Option<blake3::Hash>,
    /// While that is being written.
    hasher: Option<blake3::Hasher>,
}

/// Where the cells were before the first entry.
#[derive(Clone, Default)]
pub enum Origin {
    #[default]
    Zeros,
    Files(Vec<(String, PathBuf)>, Nodata),
    Checkpoint(Stored),
}

pub enum Entry {
    Init(Arc<[Bits]>),
    Steps(Range<i32>, Vec<(i32, Arc<[Bits]>)>),
    Write { field: usize, first: usize, values: Vec<u8> },
}

impl Entry {
    fn bytes(&self) -> usize {
        100 + match self {
            Entry::Init(_) => 0,
            Entry::Steps(_, shared) => shared.iter().map(|each| 40 + 8 * each.1.len()).sum(),
            Entry::Write { values, .. } => values.len(),
        }
    }
}

impl Journal {
    pub fn add(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(hasher) = &mut self.hasher {
            if let Entry::Write { values, .. } = entry() {
                hasher.update(&values);
            }
        } else if let Some(entries) = &mut self.entries {
            self.bytes += entries.push_mut(entry()).bytes();
        }
    }

    /// The cells are zeros again.
    pub fn clear(&mut self) {
        *self =
            Journal { entries: self.entries.as_ref().map(|_| Vec::new()), ..Journal::default() };
    }

    pub fn length(&self) -> usize {
        self.entries.as_ref().map_or(0, Vec::len)
    }

    /// Drops the last entry, and gives its number of steps.
    pub fn take_back(&mut self) -> Option<usize> {
        let entry = self.entries.as_mut()?.pop()?;
        self.bytes -= entry.bytes();
        if let Entry::Steps(steps, _) = entry { Some(steps.len()) } else { None }
    }

    /// The checkpoint has the outcome of so many of the entries.
    pub fn restart(&mut self, checkpoint: Stored, covered: usize) {
        (self.origin, self.digest) = (Origin::Checkpoint(checkpoint), None);
        if let Some(entries) = &mut self.entries {
            self.bytes -= entries.drain(..covered).map(|entry| entry.bytes()).sum::<usize>();
        }
    }
}

impl Simulation {
    /// From now on the loss of a node is made good. To be called before anything is loaded.
    pub fn heal_with(&mut self, healer: Box<dyn RecoveryPolicy>) {
        (self.healer, self.journal.entries) = (Some(healer), Some(Vec::new()));
    }

    /// Goes on with other nodes if the error is a loss and there is a healer. Else gives it back.
    pub fn heal(&mut self, mut error: Error) -> Result<()> {
        let Some(mut healer) = self.healer.take() else { return Err(error) };
        let outcome = loop {
            let Error::Lost(loss) = &error else { break Err(error) };
            self.cluster.close();
            let rebuilt = healer.replace(loss, self.step()).and_then(|(cluster, placement)| {
                self.cluster = cluster;
                let entries = self.journal.entries.iter().flatten();
                let steps = entries
                    .map(|entry| if let Entry::Steps(steps, _) = entry { steps.len() } else { 0 });
                healer.resumes(self.step(), steps.sum());
                self.rebuild(&placement)
            });
            match rebuilt {
                Ok(()) => break Ok(()),
                Err(next) => error = next,
            }
        };
        self.healer = Some(healer);
        outcome
    }

    /// Ends the nodes, and goes on with those that `launch` starts. No checkpoint may be in hand.
    /// A loss is for the caller to [`Self::heal`].
    pub fn relocate(
        &mut self,
        launch: impl FnOnce() -> Result<(Cluster, Placement)>,
    ) -> Result<()> {
        self.unhealed(Simulation::save_scratch)?;
        self.cluster.close();
        let placement;
        (self.cluster, placement) = launch()?;
        self.unhealed(|this| this.rebuild(&placement))
    }

    /// Tries again after each loss that can be healed.
    pub(crate) fn healing<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match self.unhealed(&mut attempt) {
                Err(error) => self.heal(error)?,
                done => return done,
            }
        }
    }

    /// For work that must start over if the nodes change.
    pub(crate) fn unhealed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let healer = self.healer.take();
        let outcome = work(self);
        self.healer = healer;
        outcome
    }

    /// Writes the first cells, which the journal can get from `origin` again.
    pub(crate) fn fill<T>(
        &mut self,
        origin: Origin,
        mut write: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outcome, digest) = self.healing(|this| this.digesting(&mut write))?;
        (self.journal.origin, self.journal.digest) = (origin, digest);
        Ok(outcome)
    }

    fn digesting<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Option<blake3::Hash>)> {
        self.journal.hasher = self.journal.entries.is_some().then(blake3::Hasher::new);
        let outcome = write(self);
        let digest = self.journal.hasher.take().map(|hasher| hasher.finalize());
        Ok((outcome?, digest))
    }

    pub(crate) fn trim_journal(&mut self) -> Result<()> {
        match self.journal.bytes > LONGEST_JOURNAL && !self.is_checkpointing() {
            true => self.save_scratch(),
            false => Ok(()),
        }
    }

    /// Starts the nodes afresh, and takes them to where the run is.
    pub(crate) fn rebuild(&mut self, placement: &Placement) -> Result<()> {
        self.saver.abandon();
        self.begin(placement)?;
        let (_, digest) = self.digesting(|this| match this.journal.origin.clone() {
            Origin::Zeros => Ok(()),
            Origin::Files(files, nodata) => {
                Inputs::reopen(&this.model, &files)?.copy(this, &nodata).map(drop)
            }
            Origin::Checkpoint(stored) => stored.load(this),
        })?;
        if self.journal.digest.is_some_and(|first| Some(first) != digest) {
            return refuse("the run cannot be taken up again, since its inputs have changed");
        }
        let entries = self.journal.entries.take();
        let replayed = entries.iter().flatten().try_for_each(|entry| match entry {
            Entry::Init(values) => self.run_init(values.clone()).map(drop),
            Entry::Steps(steps, shared) => {
                let (steps, shared) = (steps.clone(), shared.clone());
                self.run_nodes(&Advance { steps, shared, ..Advance::default() }).map(drop)
            }
            Entry::Write { field, first, values } => self.write(*field, *first, values.clone()),
        });
        self.journal.entries = entries;
        self.take_period();
        replayed
    }
}
