//! Has the nodes take steps that steering has planned.

use std::sync::Arc;
use std::time::Instant;

use camelot_engine::effects::{CellFault, Effects};
use camelot_engine::reduce::Partial;
use camelot_engine::{Advance, Readings};
use carpet_lang::Bits;

use super::Coordinator;
use crate::cluster::Order;
use crate::error::Result;
use crate::protocol::{Command, EffectBatch, Stepped, Work};
use crate::steering::{ReplicaPlan, Replicated};

/// What some steps have given on all nodes together.
#[derive(Default)]
pub struct Outcome {
    /// For each reduction that was planned, as far as no fault came before it.
    pub reduced: Vec<Partial>,
    pub readings: Readings,
    pub replicated: Option<Replicated>,
    pub fault: Option<CellFault>,
    pub effects: Effects,
}

impl Coordinator {
    pub fn run_init(&mut self, values: Arc<[Bits]>) -> Result<Outcome> {
        if !self.install_init()? {
            return Ok(Outcome::default());
        }
        let work = Work::Advance { advance: Advance::plain(0..1, values), follows_edit: false };
        let stepped = self.ask(self.workers(), work)?;
        self.with_effects(stepped)
    }

    pub fn run_steps(&mut self, advance: &Advance) -> Result<Outcome> {
        self.run(|follows_edit| Work::Advance { advance: advance.clone(), follows_edit })
    }

    pub fn run_replicas(&mut self, plan: &ReplicaPlan) -> Result<Outcome> {
        self.run(|follows_edit| Work::Steer { plan: plan.clone(), follows_edit })
    }

    fn run(&mut self, work: impl FnOnce(bool) -> Work) -> Result<Outcome> {
        let start = Instant::now();
        let mut stepped = self.step_nodes(work)?;
        let usage = std::mem::take(&mut stepped.usage);
        self.is_usage_unheard = usage.is_empty();
        let outcome = self.with_effects(stepped)?;
        self.timing.count_usage(usage, start.elapsed().as_secs_f64());
        let code = self.installed.as_ref().expect("steps have been taken").code();
        code.written().collect::<Vec<_>>().into_iter().for_each(|field| self.touch(field));
        Ok(outcome)
    }

    /// Brings the nodes' times up to date, if they are too many to give them with every batch.
    pub fn collect_usage(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_usage_unheard) {
            let usage = self.ask(self.workers(), Work::Usage)?;
            self.timing.count_usage(usage, 0.0);
        }
        Ok(())
    }

    /// Takes back the last steps, which were one sweep.
    pub fn rewind(&mut self) -> Result<()> {
        self.tell(self.workers(), Work::Rewind)
    }

    /// Fetches what the cells asked for, of which a reply has only so much.
    fn with_effects(
        &mut self,
        Stepped { reduced, readings, replicated, fault, effects: first, .. }: Stepped,
    ) -> Result<Outcome> {
        let (mut effects, mut ranks) = (Effects::default(), first.ranks_with_more);
        effects.extend(first.effects);
        while let Some(rank) = ranks.pop() {
            let more: EffectBatch = self.ask(vec![rank], Work::FetchEffects)?;
            effects.extend(more.effects);
            ranks.extend(more.ranks_with_more);
        }
        Ok(Outcome { reduced, readings, replicated: replicated.map(|it| *it), fault, effects })
    }

    /// The next blocks of a checkpoint are fetched meanwhile. `work` is told whether cells have
    /// been written since the last steps.
    pub(super) fn step_nodes(&mut self, work: impl FnOnce(bool) -> Work) -> Result<Stepped> {
        self.prepare()?;
        let work = work(std::mem::take(&mut self.is_edited));
        let (fetch, blocks) = self.next_fetch(self.moment()).unzip();
        let order = Order::new(self.workers(), Command::Work(work));
        let mut replies = self.cluster.call_with(order, Vec::from_iter(fetch))?;
        if let Some((blocks, pieces)) = blocks.zip(replies.piggybacked.pop()) {
            self.deliver(blocks, pieces.try_into()?);
        }
        replies.own.try_into()
    }
}
