//! Other runs on the same nodes: a new one, an earlier step of this one, or this one under
//! another rule.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Simulation;
use super::advance::Batching;
use crate::checkpoint::Snapshot;
use crate::coordinator::Coordinator;
use crate::error::{Result, refuse};

impl Simulation {
    /// Leaves a grid of zeros, as [`Self::on`] does. Kernels that still fit are not compiled again.
    pub fn reset(&mut self, model: Arc<Model>, world: World, out: PathBuf) -> Result<()> {
        self.steering.move_to(out.clone());
        self.nodes.coordinator.options.out = out;
        self.clear(model, world)
    }

    /// As [`Self::reset`], within one run, whose files stay known.
    fn clear(&mut self, model: Arc<Model>, world: World) -> Result<()> {
        self.steering.renew(&model);
        self.batching = Batching::new(&model);
        self.nodes.clear(model, world)
    }

    /// Takes the run to where it was when the snapshot was made.
    pub fn return_to(&mut self, snapshot: &Snapshot) -> Result<()> {
        let checkpoint = snapshot.open()?;
        self.clear(snapshot.model.clone(), checkpoint.world().clone())?;
        checkpoint.restore(self)?;
        self.reopen_files()
    }

    /// Goes on under another model. Substates, variables and records are kept by name, and new
    /// substates get what `init` gives them. The old cells wait in `folder` meanwhile.
    pub fn replace_model(&mut self, model: Arc<Model>, world: World, folder: &Path) -> Result<()> {
        let old = self.model().clone();
        if model.dimension != old.dimension {
            return refuse(format!(
                "a grid of dimension {} cannot go on under a rule of dimension {}",
                old.dimension, model.dimension
            ));
        }
        if model.lattice != old.lattice {
            return refuse("a grid cannot go on under a rule with another `lattice`");
        }
        let (cells, stored) = self.snapshot(folder)?.open()?.into_parts()?;
        let mut targets = vec![None; old.fields().count];
        for substate in &old.substates {
            let heirs = model.substate(&substate.name).map(|it| model.substates[it].fields);
            let pairs = substate.fields.iter().zip(heirs.into_iter().flatten());
            pairs.for_each(|(field, heir)| targets[field] = Some(heir));
        }
        let has_new = targets.iter().flatten().count() < model.fields().count;
        targets.push(Some(model.mask_field()));
        let carry_over = |coordinator: &mut Coordinator| {
            cells.each_block(&old, |field, first, values| {
                let Some(heir) = targets[field] else { return Ok(()) };
                let (from, to) = (old.field_type(field), model.field_type(heir));
                let mut converted = vec![0; values.len() / from.bytes() * to.bytes()];
                for (slot, value) in
                    converted.chunks_mut(to.bytes()).zip(values.chunks(from.bytes()))
                {
                    to.store(to.convert(from, from.load(value)), slot);
                }
                coordinator.write(heir, first, &converted)
            })
        };
        let timing = self.timing().clone();
        self.clear(model.clone(), world)?;
        let restored = self.steering.restore(&model, stored.carried_over(&old, &model));
        restored.expect("it has been made to fit");
        let Simulation { nodes, steering, .. } = self;
        (nodes.coordinator.timing, nodes.step) = (timing, steering.step());
        nodes.fill(None, |coordinator| {
            carry_over(coordinator)?;
            if has_new {
                if !model.preamble.is_empty() {
                    let (world, steps) = (coordinator.world.clone(), [steering.step(); 2]);
                    steering.steer((&model, &world), (&[], steps), HashMap::new(), coordinator)?;
                }
                coordinator.run_init(steering.values().clone())?;
                carry_over(coordinator)?;
            }
            Ok(())
        })?;
        self.reopen_files()?;
        self.refresh_regions()?;
        // No file has these cells, so a lost node could not get them back.
        if self.nodes.can_heal() { self.save_scratch() } else { Ok(()) }
    }
}
