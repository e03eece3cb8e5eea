//! Has the nodes take steps that steering has planned.

use std::sync::Arc;
use std::time::Instant;

use carpet_lang::Bits;

use crate::cluster::Order;
use crate::command::{Advance, Command, Reply, Work};
use crate::effects::Effects;
use crate::error::Result;
use crate::recovery::Entry;
use crate::simulation::Simulation;

impl Simulation {
    pub(crate) fn run_init(&mut self, values: Arc<[Bits]>) -> Result<(Reply, Effects)> {
        let plan = Advance { steps: 0..1, shared: vec![(0, values.clone())], ..Advance::default() };
        let outcome = self.healing(|this| {
            let mut reply = Reply::default();
            if this.unhealed(Simulation::install_init)? {
                reply = this.call(this.workers(), Work::Advance(plan.clone()))?;
            }
            this.with_effects(reply)
        })?;
        self.journal.add(|| Entry::Init(values));
        Ok(outcome)
    }

    pub(crate) fn run_nodes(&mut self, plan: &Advance) -> Result<(Reply, Effects)> {
        let (start, (mut reply, effects)) = self.healing(|this| {
            let (start, reply) = (Instant::now(), this.step_nodes(plan)?);
            Ok((start, this.with_effects(reply)?))
        })?;
        self.timing.count_usage(std::mem::take(&mut reply.usage), start.elapsed().as_secs_f64());
        let Advance { steps, shared, .. } = plan;
        self.journal.add(|| Entry::Steps(steps.clone(), shared.clone()));
        let program = self.installed.as_ref().expect("steps have been taken").program();
        let written = program.kernels.iter().flat_map(|kernel| &kernel.stencil.writes);
        written.for_each(|&field| self.saver.touch(field));
        Ok((reply, effects))
    }

    /// Fetches what the cells asked for, of which a reply has only so much.
    fn with_effects(&mut self, mut reply: Reply) -> Result<(Reply, Effects)> {
        let mut effects = Effects::default();
        effects.extend(std::mem::take(&mut reply.effects));
        let mut ranks = std::mem::take(&mut reply.ranks_with_more_effects);
        while let Some(rank) = ranks.pop() {
            let more = self.call(vec![rank], Work::FetchEffects)?;
            effects.extend(more.effects);
            ranks.extend(more.ranks_with_more_effects);
        }
        Ok((reply, effects))
    }

    /// With whatever else is to be fetched from the nodes meanwhile.
    pub(crate) fn step_nodes(&mut self, plan: &Advance) -> Result<Reply> {
        self.prepare()?;
        let plan = Advance { follows_edit: std::mem::take(&mut self.is_edited), ..plan.clone() };
        let (fetch, blocks) = self.next_fetch(self.moment()).unzip();
        let errands = fetch.into_iter().chain(self.cluster.take_sensing()).collect();
        let order = Order::new(self.workers(), Command::Work(Work::Advance(plan)));
        let mut reply = self.cluster.call(order, errands)?;
        if let Some(blocks) = blocks {
            self.deliver(blocks, std::mem::take(&mut reply.pieces));
        }
        Ok(reply)
    }

    /// Takes back the last steps, which were planned as one sweep.
    pub(crate) fn rewind(&mut self) -> Result<()> {
        let steps = self.journal.take_back();
        let fused = self.schedule().map_or(1, |schedule| schedule.fused);
        // Nodes that have replaced lost ones may have taken several.
        let rewound = match steps.is_some_and(|steps| steps > fused) {
            true => self.unhealed(|this| this.rebuild(&this.placement())),
            false => self.call(self.workers(), Work::Rewind).map(drop),
        };
        rewound.or_else(|error| self.heal(error))
    }
}
