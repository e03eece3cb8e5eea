//! The cells that input files gave one run, kept so that the next need not parse them again.

use carpet_lang::FieldId;

use super::LoadReport;
use crate::error::Result;
use crate::simulation::Simulation;

/// A grid with more bytes than this is read from its files each time.
const MOST_BYTES: usize = 128 << 20;

pub struct Preloaded {
    fields: Vec<(FieldId, Vec<u8>)>,
    is_masked: bool,
    report: LoadReport,
}

impl Preloaded {
    /// Of a run that has just been loaded. `None` if it is too large, or may have to be healed.
    pub fn of(simulation: &mut Simulation, report: &LoadReport) -> Result<Option<Preloaded>> {
        let (model, world) = (simulation.model().clone(), simulation.world().clone());
        let loaded = model.substates.iter().zip(&world.loaded).filter(|each| *each.1);
        let fields = loaded.flat_map(|(substate, _)| substate.fields);
        let fields: Vec<_> = fields.chain(world.masked.then(|| model.mask_field())).collect();
        let cells = simulation.cell_count();
        let bytes: usize =
            fields.iter().map(|&field| model.field_type(field).bytes() * cells).sum();
        if bytes > MOST_BYTES || simulation.nodes.can_heal() {
            return Ok(None);
        }
        let fields = fields.into_iter().map(|field| Ok((field, simulation.read(field, 0..cells)?)));
        let fields = fields.collect::<Result<_>>()?;
        Ok(Some(Preloaded { fields, is_masked: world.masked, report: report.clone() }))
    }

    pub fn load(&self, simulation: &mut Simulation) -> Result<LoadReport> {
        simulation.nodes.coordinator.world.masked = self.is_masked;
        for (field, values) in &self.fields {
            simulation.write(*field, 0, values)?;
        }
        Ok(self.report.clone())
    }
}
