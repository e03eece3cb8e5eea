//! Carries an intervention out on the nodes.

use std::ops::Range;
use std::sync::Arc;

use camelot_rasters::align::files_of;
use camelot_runtime::files::{Clock, Extent, Inputs, Layer, model_of};

use carpet_lang::ir::{Model, is_internal};

use super::Run;
use crate::config::extension::carried_over;
use crate::config::world::{check_wrapping, needs_metres};
use crate::error::{Error, Result};
use crate::interventions::{Action, bits, shapes};

impl Run {
    pub(crate) fn apply_action(&mut self, action: &Action) -> Result {
        let (model, size) = (self.simulation.model().clone(), self.size());
        let written = match action {
            Action::Set { name, value } => {
                if self.simulation.is_driven(name) {
                    self.warn(format!(
                        "`{action}` lasts for one step, since a series drives `{name}`"
                    ));
                }
                return Ok(self.simulation.set(name, &value.split(',').collect::<Vec<_>>())?);
            }
            Action::Rule { .. } => {
                self.check_gpus_can_take(action)?;
                return action.check(&model)?.map_or(Ok(()), |next| self.change_rule(next));
            }
            Action::Stamp { name, corner, pattern } => {
                let (layer, mut written) = (Layer::find(&model, name)?, 0);
                for (first, places) in shapes::stamp(size, corner, pattern) {
                    let values =
                        places.map(|at| pattern.values.converted(at, layer.ty).unwrap_or(0));
                    written += layer.write(&mut self.simulation, first, values)?;
                }
                written
            }
            Action::Load { name, file } => {
                files_of(file).iter().try_for_each(|it| self.timeline.file_stamps.check(it))?;
                let size = self.world().file_size();
                let grid = Extent { name: "the grid", size, georef: self.georef.as_ref() };
                Inputs::open_on(&model, (name, file), &self.config.inputs.files, grid)?
                    .overlay(&mut self.simulation)?
            }
            Action::Brush { name, value, radius, path } => {
                self.paint(name, value, shapes::stroke(size, path, *radius))?
            }
            Action::Fill { name, value, ranges } => {
                self.paint(name, value, shapes::block(size, ranges))?
            }
        };
        if written == 0 {
            let (text, size) = (action.to_string(), model.show_size(size));
            let place = if self.simulation.world().masked { "domain" } else { "grid" };
            let step = self.step();
            self.warn(format!(
                "`--at '{step} {text:.60}'` touches no cell of the {place} of {size}"
            ));
        }
        Ok(self.simulation.refresh_regions()?)
    }

    /// Refuses a rule that would leave the run without a node.
    pub(crate) fn check_gpus_can_take(&self, action: &Action) -> Result {
        let Action::Rule { file, sources } = action else { return Ok(()) };
        match model_of(sources).and_then(|model| self.simulation.why_unfit_for(&model)) {
            Some(why) => Err(Error::at(file)(format!("{why}; add `cpu` to `--device`"))),
            None => Ok(()),
        }
    }

    /// Gives the number of cells that it has set.
    fn paint(&mut self, name: &str, value: &str, runs: Vec<Range<usize>>) -> Result<usize> {
        let layer = Layer::find(self.simulation.model(), name)?;
        let (value, mut written) = (bits(name, layer.ty, value)?, 0);
        for cells in runs {
            written += layer.write(&mut self.simulation, cells.start, cells.map(|_| value))?;
        }
        Ok(written)
    }

    fn change_rule(&mut self, model: Arc<Model>) -> Result {
        let clock = self.calendar().clock.setting().unwrap_or("step".into());
        let model = carried_over(self.model(), &model, &Clock::new(&model, Some(&clock))?)?;
        if let Some(refusal) = &self.unit_refusal
            && needs_metres(&model, &self.config.world)
        {
            return Err(Error::Fault(refusal.clone()));
        }
        for name in self.simulation.series_unfit_for(&model).iter().filter(|it| !is_internal(it)) {
            self.warn(format!("the series of `{name}` ends here, since the new rule lacks that parameter or changes its type"));
        }
        let (old, mut world) = (self.simulation.model().clone(), self.simulation.world().clone());
        let was_loaded = |name: &str| old.substate(name).is_some_and(|index| world.loaded[index]);
        let loaded = model.substates.iter().map(|substate| was_loaded(&substate.name)).collect();
        world.loaded = loaded;
        if self.config.world.boundary.is_none() && model.boundary != old.boundary {
            world.boundary = carpet_lang::World::new(&model, world.size).boundary;
        }
        check_wrapping(&model, &world)?;

        self.finish_checkpoint()?;
        self.simulation.replace_model(model, world, &std::env::temp_dir())?;
        self.drop_unfit_stacks();
        self.set_timetable()?;
        // The speeds and the plan were those of the old rule.
        if self.is_planned {
            self.scheduler.choose_plan(&mut self.simulation, false)?;
        }
        Ok(())
    }
}
