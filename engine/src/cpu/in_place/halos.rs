//! Packs halos, and takes them in.

use std::ops::Range;
use std::time::Duration;

use super::InPlaceExecutor;
use crate::error::Result;
use crate::executor::HaloSource;
use crate::geometry::{Area, lines, overlap};
use crate::storage::HaloFields;

impl InPlaceExecutor {
    pub(super) fn halo_of(&self, area: &Area, fields: HaloFields) -> Vec<u8> {
        let (cells, width) = (self.kernels.program.vector_cells, area[0].len());
        let awake: Option<Vec<Vec<_>>> = self.awake().map(|awake| {
            let runs_in = |(row, slice)| awake.runs_in(self.slab.line(row, slice)).into_iter();
            let in_cells = |run: Range<usize>| run.start * cells..width.min(run.end * cells);
            lines(area).map(|line| runs_in(line).map(in_cells).collect()).collect()
        });
        let slices = self.slices_of(area);
        let has_changed = awake.as_ref().is_none_or(|rows| rows.iter().any(|it| !it.is_empty()))
            || self.changed.iter().any(|changed| !overlap(changed, &slices).is_empty());
        let is_sent =
            |field| fields == HaloFields::All || has_changed && self.kernels.program.writes(field);
        self.slab.pack_halo(area, is_sent, awake)
    }

    /// Cells that changed early in a sweep may be asleep at its end, and must still be sent.
    pub(super) fn note_changed_slices(&mut self) {
        match &self.following {
            Some(following) => self.changed.extend(following.todo[0].runs()),
            None => self.changed.push(0..self.layout.counts[2]),
        }
    }

    pub(super) fn receive(&mut self, halos: &mut dyn HaloSource) -> Result<()> {
        halos.wait(Duration::MAX);
        while let Some((area, message)) = halos.receive()? {
            let unpacked = self.slab.unpack_halo(&area, &message)?;
            let index = self.halos.iter().position(|last| last.0 == area).unwrap_or_else(|| {
                self.halos.push((area.clone(), Vec::new()));
                self.halos.len() - 1
            });
            if unpacked.fields.is_empty() && !self.halos[index].1.is_empty() {
                self.slab.unpack_halo(&area, &self.halos[index].1)?;
            } else {
                self.halos[index].1 = message;
            }
            self.mend_ghosts(self.all_fields(), &area);
            // A cell of the margin that sleeps is not computed, so its twin must have its value too.
            if self.following.is_some() && self.has_margins() {
                self.swap_with_twins();
                self.slab.unpack_halo(&area, &self.halos[index].1)?;
                self.mend_ghosts(self.all_fields(), &area);
                self.swap_with_twins();
            }
            let all = 0..area[0].len();
            for (index, line) in lines(&area).enumerate() {
                let runs =
                    unpacked.awake.as_ref().map_or(std::slice::from_ref(&all), |it| &it[index]);
                runs.iter().for_each(|run| self.wake(line, run.clone()));
            }
        }
        Ok(())
    }

    /// Whether the halo is deeper than one step reaches.
    fn has_margins(&self) -> bool {
        let (own, held) = (&self.slab.own[2], &self.slab.held[2]);
        (own.start - held.start).max(held.end - own.end) as usize > self.step_reach
    }

    /// Only while nothing slides.
    fn swap_with_twins(&mut self) {
        let planes = self.slab.planes_mut().filter_map(|plane| plane.padded.as_mut());
        planes.filter(|it| it.positions.len() > 1).for_each(|padded| padded.position ^= 1);
    }
}
