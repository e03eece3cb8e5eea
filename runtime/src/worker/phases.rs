//! Takes one step of a model that has a process which repeats until stable.

use camelot_engine::effects::{CellFault, Turn};
use camelot_engine::geometry::{batches, volume};
use camelot_engine::{Advance, Readings, Results};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::interpret::{Cause, Fault};
use carpet_lang::{Bits, FieldId};

use super::node::Node;
use crate::error::Result;
use crate::transport::Endpoint;

/// The cells that are searched at a time.
const BATCH: usize = 1 << 16;

impl Node {
    /// All nodes take as many sweeps, whichever have faulted. The first halos have been sent.
    pub(super) fn step_in_phases(
        &mut self,
        advance: &Advance,
        step: i32,
        endpoint: &mut Endpoint,
        results: &mut Results,
    ) -> Result<()> {
        let (model, size) = (self.environment.model.clone(), self.environment.world.size);
        let phases = model.phases.as_ref().expect("a process repeats");
        let changed = model.substates[phases.changed].fields.first;
        let changes = Reduction { reducer: Reducer::Count, region: 0, field: changed };
        let mut readings = Readings::default();
        for (process, routine) in model.processes.iter().enumerate() {
            let mut shared = advance.shared_at(step).to_vec();
            shared[model.variables[phases.variable].slot] = process as Bits;
            let mut phase = Advance::plain(step..step + 1, shared.into());
            phase.reductions.extend(routine.until_stable.map(|_| (step, changes)));
            for repetition in 0.. {
                if (process, repetition) != (0, 0) {
                    self.send_halos(endpoint);
                }
                let mut own = Results::default();
                match results.report.fault {
                    None => self.sweep_once(&phase, step..step + 1, endpoint, &mut own)?,
                    Some(_) => self.sweep_once(&phase, step..step + 1, endpoint, results)?,
                }
                results.report.add_phase(own.report, process, repetition)?;
                readings = own.readings;
                let Some(until) = routine.until_stable else { break };
                let (parts, mut known) =
                    (results.report.fault.is_none().then_some(own.reduced), Vec::new());
                self.combine(&[changes], parts, &mut known, endpoint)?;
                let [(_, cells @ 1..)] = known[..] else { break };
                if repetition + 1 == until.limit_for(size) {
                    let cause = Cause::Unsettled { cells, repetitions: repetition + 1 };
                    let turn =
                        Turn { step, process, repetition, cell: self.first_flagged(changed) };
                    results.report.fault =
                        Some(CellFault { turn, fault: Fault { span: until.span, cause } });
                    break;
                }
            }
        }
        let is_masked = self.environment.world.masked;
        results.readings.join(readings);
        results
            .reduced
            .extend(advance.reductions_after(step).map(|it| self.executor().reduce(it, is_masked)));
        Ok(())
    }

    /// The first of its cells in which this `char` is not 0, or else a number beyond all cells.
    fn first_flagged(&self, field: FieldId) -> usize {
        let found = batches(&self.own, BATCH).find_map(|area| {
            let mut flags = vec![0; volume(&area)];
            self.executor().read(field, &area, &mut flags);
            let place = flags.iter().position(|&flag| flag != 0)?;
            let [width, rows] = [area[0].len(), area[1].len()];
            let within = [place % width, place / width % rows, place / width / rows];
            Some(self.grid.index([0, 1, 2].map(|axis| area[axis].start + within[axis] as isize)))
        });
        found.unwrap_or(usize::MAX)
    }
}
