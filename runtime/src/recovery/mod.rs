//! Brings the cells back when nodes are lost or replaced.
//!
//! Only cells are lost with a node: steering, records and printed text live with the simulation. So
//! a journal is kept of what has been asked of the nodes, and new nodes are asked the same. Nothing
//! is printed or recorded twice. They start from the latest backup in the nodes' memory, or else from
//! the disk.
//!
//! Work that is retried sees only the [`Coordinator`], which cannot heal. So no step of it can find
//! the nodes changed under it.

mod journal;

use std::sync::Arc;

use camelot_engine::Advance;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, World};

use self::journal::{Entry, Journal};
pub use self::journal::{Origin, origin_in};
use crate::checkpoint::writer::Destination;
use crate::checkpoint::{Header, Label};
use crate::cluster::Cluster;
use crate::coordinator::{Coordinator, Finished, Outcome, Placement};
use crate::error::{Error, Loss, Result};
use crate::steering::ReplicaPlan;

/// Beyond this many bytes, the cells should be put on the disk, so that the journal starts afresh.
const LONGEST_JOURNAL: usize = 64 << 20;

/// Finds nodes to go on with.
pub trait RecoveryPolicy: Send {
    /// The old ones have been closed. An error ends the run.
    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)>;
    /// The new nodes are about to take so many steps again, from a backup or else from the disk.
    fn resumes(&mut self, step: i32, repeated: usize, is_from_backup: bool);
}

/// A coordinator whose calls outlast the loss of a node, if there is a policy.
pub struct Recoverable {
    pub coordinator: Coordinator,
    /// The steps that the cells have taken.
    pub step: i32,
    /// Without one, the journal gets no entries.
    policy: Option<Box<dyn RecoveryPolicy>>,
    journal: Journal,
}

impl Recoverable {
    pub fn new(coordinator: Coordinator) -> Recoverable {
        Recoverable { coordinator, step: 0, policy: None, journal: Journal::default() }
    }

    pub fn heal_with(&mut self, policy: Box<dyn RecoveryPolicy>) {
        self.policy = Some(policy);
    }

    pub fn can_heal(&self) -> bool {
        self.policy.is_some()
    }

    /// Goes on with other nodes if the error is a loss and there is a policy. Else gives it back.
    pub fn heal(&mut self, mut error: Error) -> Result<()> {
        loop {
            let (Error::Lost(loss), Some(policy)) = (&error, &mut self.policy) else {
                return Err(error);
            };
            self.coordinator.cluster.close();
            let replaced = policy.replace(loss, self.step);
            match replaced.and_then(|(cluster, placement)| self.move_to(cluster, &placement, true))
            {
                Ok(()) => return Ok(()),
                Err(next) => error = next,
            }
        }
    }

    /// Starts `work` over after each loss that can be healed. It must leave the cells as they are;
    /// the calls below change them, and keep the journal.
    pub fn retry<T>(&mut self, mut work: impl FnMut(&mut Coordinator) -> Result<T>) -> Result<T> {
        loop {
            match work(&mut self.coordinator) {
                Err(error) => self.heal(error)?,
                done => return done,
            }
        }
    }

    pub fn clear(&mut self, model: Arc<Model>, world: World) -> Result<()> {
        (self.journal, self.step) = (Journal::default(), 0);
        self.coordinator.clear(model, world).or_else(|error| self.heal(error))
    }

    /// Writes the first cells, which `origin` can write again.
    pub fn fill<T>(
        &mut self,
        origin: Option<Origin>,
        mut write: impl FnMut(&mut Coordinator) -> Result<T>,
    ) -> Result<T> {
        let (outcome, digest) = match self.can_heal() {
            true => {
                self.retry(|it| it.digesting(&mut write)).map(|(it, digest)| (it, Some(digest)))?
            }
            false => (write(&mut self.coordinator)?, None),
        };
        self.journal.start_from(origin, digest);
        Ok(outcome)
    }

    pub fn write(&mut self, field: FieldId, first: usize, values: &[u8]) -> Result<()> {
        self.retry(|coordinator| coordinator.write(field, first, values))?;
        self.log(|| Entry::Write { field, first, values: values.into() });
        Ok(())
    }

    pub fn run_init(&mut self, values: Arc<[Bits]>) -> Result<Outcome> {
        let outcome = self.retry(|coordinator| coordinator.run_init(values.clone()))?;
        self.log(|| Entry::Init(values));
        Ok(outcome)
    }

    pub fn run_steps(&mut self, advance: &Advance) -> Result<Outcome> {
        let Advance { steps, shared, .. } = advance;
        self.step = steps.start;
        let outcome = self.retry(|coordinator| coordinator.run_steps(advance))?;
        self.step = steps.end;
        self.log(|| {
            Entry::Steps(Advance {
                steps: steps.clone(),
                shared: shared.clone(),
                reductions: vec![],
            })
        });
        Ok(outcome)
    }

    pub fn run_replicas(&mut self, mut plan: ReplicaPlan) -> Result<Outcome> {
        self.step = plan.steps.start;
        let outcome = self.retry(|coordinator| coordinator.run_replicas(&plan))?;
        plan.steps.end = outcome.replicated.as_ref().map_or(plan.steps.end, |it| it.last_step + 1);
        self.step = plan.steps.end;
        self.log(|| Entry::Replicas(plan));
        Ok(outcome)
    }

    /// Takes back the last steps, which were planned as one sweep.
    pub fn rewind(&mut self) -> Result<()> {
        let steps = self.journal.take_back();
        self.step -= steps as i32;
        // Nodes that have replaced lost ones may have taken them in several.
        let rewound = match steps > self.coordinator.plan().map_or(1, |plan| plan.fused()) {
            true => self.rebuild(&self.coordinator.placement(), false),
            false => self.coordinator.rewind(),
        };
        rewound.or_else(|error| self.heal(error))
    }

    fn log(&mut self, entry: impl FnOnce() -> Entry) {
        if self.can_heal() {
            self.journal.add(entry());
        }
    }

    /// To be called between batches of steps, of which none can be taken back any more.
    pub fn back_up_if_due(&mut self) -> Result<()> {
        if self.can_heal()
            && let Some(generation) = self.retry(Coordinator::back_up_if_due)?
        {
            self.journal.mark_backup(generation, self.coordinator.backups.whole_generation());
        }
        Ok(())
    }

    pub fn has_long_journal(&self) -> bool {
        self.journal.bytes() > LONGEST_JOURNAL
    }

    pub fn save(&mut self, to: &Destination, header: &Header, label: &Label) -> Result<Finished> {
        self.journal.mark();
        let finished = self.retry(|coordinator| coordinator.save(to, header, label))?;
        self.journal.restart(finished.cells.clone());
        Ok(finished)
    }

    pub fn begin_saving(&mut self, to: &Destination, header: &Header, label: &Label) -> Result<()> {
        self.journal.mark();
        self.retry(|coordinator| coordinator.begin_saving(to, header, label))
    }

    /// The checkpoint in hand, if it is whole by now or if this `waits` for it.
    pub fn finish_saving(&mut self, waits: bool) -> Result<Option<Finished>> {
        let finish = if waits { Coordinator::finish_saving } else { Coordinator::poll_saving };
        let finished = self.retry(finish)?;
        if let Some(Finished { cells, .. }) = &finished {
            self.journal.restart(cells.clone());
        }
        Ok(finished)
    }

    /// Saves the cells, ends the nodes, and goes on with those that `launch` starts.
    pub fn relocate(
        &mut self,
        (scratch, header): (&Destination, &Header),
        launch: impl FnOnce() -> Result<(Cluster, Placement)>,
    ) -> Result<()> {
        self.journal.mark();
        let finished = self.coordinator.save(scratch, header, &Label::default())?;
        self.journal.restart(finished.cells);
        self.coordinator.cluster.close();
        let (cluster, placement) = launch()?;
        self.move_to(cluster, &placement, false)
    }

    fn move_to(&mut self, cluster: Cluster, placement: &Placement, is_loss: bool) -> Result<()> {
        self.coordinator.cluster = cluster;
        self.coordinator.backups.forget_nodes();
        self.rebuild(placement, is_loss)
    }

    /// Starts the nodes afresh, and takes them to where the run is.
    fn rebuild(&mut self, placement: &Placement, is_loss: bool) -> Result<()> {
        let Recoverable { coordinator, journal, .. } = self;
        coordinator.begin(placement)?;
        let backup = coordinator.backups.whole_generation().and_then(|it| journal.after_backup(it));
        let is_from_backup = backup.is_some() && coordinator.restore_backup()?;
        let first = backup.filter(|_| is_from_backup).unwrap_or(0);
        if let Some(policy) = self.policy.as_mut().filter(|_| is_loss) {
            policy.resumes(self.step, journal.steps(first), is_from_backup);
        }
        if !is_from_backup {
            journal.write_origin(coordinator)?;
        }
        let replayed = journal.replay(first, coordinator);
        let replayed = replayed.and_then(|()| coordinator.collect_usage());
        coordinator.timing.period = Default::default();
        replayed
    }
}
