//! After a loss: goes on with the nodes that are left.

use std::sync::{Arc, Mutex};

use camelot_runtime::{Cluster, Error, Loss, Placement, RecoveryPolicy, Result};

use super::Core;
use crate::policy::event_log::Kind;
use crate::supervise::request::Balance;
use crate::sync::lock;

/// So many more losses than there are nodes, with no step between them, end the run.
const SPARE_TRIES: usize = 2;

pub struct Handle(pub(super) Arc<Mutex<Core>>);

#[derive(Default)]
pub struct Healing {
    /// The step of the last loss, and how many there have been at that step.
    last: Option<(i32, usize)>,
}

impl Healing {
    pub fn has_failed(&self) -> bool {
        self.last.is_some()
    }
}

impl RecoveryPolicy for Handle {
    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)> {
        lock(&self.0).replace(loss, step)
    }

    fn resumes(&mut self, step: i32, repeated: usize) {
        let mut core = lock(&self.0);
        let manager = core.manager();
        let names = manager
            .plan
            .slabs
            .iter()
            .map(|slab| format!("`{}`", manager.monitor.nodes[slab.node].name));
        let nodes = if names.len() > 6 {
            format!("{} nodes", names.len())
        } else {
            names.collect::<Vec<_>>().join(", ")
        };
        let from = step - repeated as i32;
        core.log(step, Kind::Recovery, format!("the run goes on from step {from} on {nodes}"));
    }
}

impl Core {
    /// Logs a loss, and fails if there have been too many at this step.
    pub(super) fn count_loss(&mut self, loss: &Loss, step: i32) -> Result<()> {
        self.log(step, Kind::Failure, loss.cause.clone());
        let count = self.healing.last.filter(|last| last.0 == step).map_or(1, |last| last.1 + 1);
        self.healing.last = Some((step, count));
        if count > self.fleet.entries.len().min(8) + SPARE_TRIES {
            return Err(Error::Node(format!(
                "the nodes failed {count} times at step {step}; the last time, {}",
                loss.cause
            )));
        }
        Ok(())
    }

    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)> {
        self.count_loss(loss, step)?;
        self.fleet.lose(loss)?;
        self.enlist();
        // If the others are not enough, the lost ones get another chance at once.
        let outlook = self.outlook(step);
        if self.manager().best(outlook, true).is_none() {
            self.fleet.examine_all()?;
        }
        let cluster = self.fleet.start()?;
        self.pass_on_warnings(step);
        self.enlist();
        let best = (self.request.balance == Balance::Auto).then(|| self.best_plan(step).ok());
        let plan = best.flatten().unwrap_or_else(|| self.fixed_plan());
        let placement = self.placement(&plan);
        self.manager().plan = plan;
        Ok((cluster, placement))
    }
}
