//! Other runs on the same nodes: a new one, an earlier step of this one, or this one under
//! another rule.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use carpet_lang::World;
use carpet_lang::ir::Model;

use crate::checkpoint::{Saver, Snapshot};
use crate::error::{Result, refuse};
use crate::recovery::Origin;
use crate::simulation::Simulation;
use crate::timing::Timing;

impl Simulation {
    /// Leaves a grid of zeros, as [`Self::on`] does. Kernels that still fit are not compiled again.
    pub fn reset(&mut self, model: Arc<Model>, world: World, out: PathBuf) -> Result<()> {
        self.helm.move_to(out.clone());
        self.options.out = out;
        self.clear(model, world)
    }

    /// As [`Self::reset`], within one run, whose files stay known.
    fn clear(&mut self, model: Arc<Model>, world: World) -> Result<()> {
        crate::capacity::check_size(&world)?;
        let placement = self.placement();
        if !Arc::ptr_eq(&model, &self.model) {
            self.compiled.clear();
        }
        (self.saver, self.timing) = (Saver::default(), Timing::default());
        self.journal.clear();
        self.helm.renew(&model);
        self.grid = crate::geometry::Grid::new(&model, &world);
        (self.model, self.world) = (model, world);
        self.begin(&placement).or_else(|error| self.heal(error))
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
        let old = self.model.clone();
        if model.dimension != old.dimension {
            return refuse(format!(
                "a grid of dimension {} cannot go on under a rule of dimension {}",
                old.dimension, model.dimension
            ));
        }
        let (cells, logbook) = self.snapshot(folder)?.open()?.into_parts()?;
        let mut targets = vec![None; old.field_count()];
        for substate in &old.substates {
            let heirs = model.substate(&substate.name).map(|it| model.substates[it].fields.clone());
            let pairs = substate.fields.clone().zip(heirs.into_iter().flatten());
            pairs.for_each(|(field, heir)| targets[field] = Some(heir));
        }
        let has_new = targets.iter().flatten().count() < model.field_count();
        targets.push(Some(model.field_count()));
        let carry_over = |this: &mut Simulation| {
            cells.each_block(&old, |field, first, values| {
                let Some(heir) = targets[field] else { return Ok(()) };
                let (from, to) = (old.field_type(field), model.field_type(heir));
                let mut converted = vec![0; values.len() / from.bytes() * to.bytes()];
                for (slot, value) in
                    converted.chunks_mut(to.bytes()).zip(values.chunks(from.bytes()))
                {
                    to.store(to.convert(from, from.load(value)), slot);
                }
                this.write(heir, first, converted)
            })
        };
        let timing = self.timing.clone();
        self.clear(model.clone(), world)?;
        let restored = self.helm.restore(&model, logbook.carried_over(&old, &model));
        restored.expect("it has been made to fit");
        self.timing = timing;
        self.fill(Origin::Zeros, |this| {
            carry_over(this)?;
            if has_new {
                this.refresh_regions()?;
                this.run_init(this.values().into())?;
                carry_over(this)?;
            }
            Ok(())
        })?;
        self.reopen_files()?;
        self.refresh_regions()?;
        // No file has these cells, so a lost node could not get them back.
        if self.healer.is_some() { self.save_scratch() } else { Ok(()) }
    }
}
