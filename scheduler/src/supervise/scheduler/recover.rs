//! After a loss: goes on with the nodes that are left.

use std::sync::{Arc, Mutex};

use camelot_runtime::{Cluster, Loss, Placement, RecoveryPolicy, Result};

use super::Supervisor;
use crate::error::nodes_failed;
use crate::policy::event_log::Kind;
use crate::supervise::request::Balance;
use crate::sync::lock;

/// So many more losses than there are nodes, with no step between them, end the run.
const SPARE_TRIES: usize = 2;

/// The recovery policy that the scheduler gives its simulation.
pub struct Recovery(pub(super) Arc<Mutex<Supervisor>>);

#[derive(Default)]
pub struct LossHistory {
    last_step: Option<i32>,
    /// The number of losses at `last_step`.
    count: usize,
    /// Whether there has been a loss that no backup made good.
    pub has_needed_disk: bool,
}

impl RecoveryPolicy for Recovery {
    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)> {
        lock(&self.0).replace(loss, step)
    }

    fn resumes(&mut self, step: i32, repeated: usize, is_from_backup: bool) {
        let mut supervisor = lock(&self.0);
        supervisor.losses.has_needed_disk |= !is_from_backup;
        let manager = supervisor.manager();
        let names = manager
            .plan
            .blocks
            .iter()
            .map(|block| format!("`{}`", manager.monitor.nodes[block.node].name));
        let nodes = if names.len() > 6 {
            format!("{} nodes", names.len())
        } else {
            names.collect::<Vec<_>>().join(", ")
        };
        let from = step - repeated as i32;
        let source = if is_from_backup { ", with the cells that were kept in memory" } else { "" };
        supervisor.log(
            step,
            Kind::Recovery,
            format!("the run goes on from step {from} on {nodes}{source}"),
        );
    }
}

impl Supervisor {
    /// Logs a loss, and fails if there have been too many at this step.
    pub(super) fn count_loss(&mut self, loss: &Loss, step: i32) -> Result<()> {
        self.log(step, Kind::Failure, loss.cause.clone());
        let count = if self.losses.last_step == Some(step) { self.losses.count + 1 } else { 1 };
        (self.losses.last_step, self.losses.count) = (Some(step), count);
        if count > self.inventory.entries.len().min(8) + SPARE_TRIES {
            return Err(nodes_failed(format!(
                "the nodes failed {count} times at step {step}; the last time, {}",
                loss.cause
            )));
        }
        Ok(())
    }

    fn replace(&mut self, loss: &Loss, step: i32) -> Result<(Cluster, Placement)> {
        self.count_loss(loss, step)?;
        self.inventory.mark_lost(loss)?;
        self.sync_nodes();
        // If the others are not enough, the lost ones get another chance at once.
        let remaining = self.remaining(step);
        if self.manager().best(remaining, true).is_none() {
            self.inventory.stage_all()?;
        }
        let cluster = self.inventory.start()?;
        self.log_warnings(step);
        self.sync_nodes();
        let plan = match self.request.balance {
            Balance::Auto => self.best_plan(step).unwrap_or_else(|_| self.fixed_plan()),
            _ => self.fixed_plan(),
        };
        let placement = self.placement(&plan);
        self.manager().plan = plan;
        Ok((cluster, placement))
    }
}
