//! Writes cells between steps, and keeps true what the node knows from earlier sweeps, so that an
//! edit costs in proportion to the cells that it touches.

use super::Node;
use crate::geometry::{PIECE, overlap};

impl Node {
    pub(super) fn edit(&mut self, field: usize, first: usize, values: &[u8]) {
        let ty = self.model.field_type(field);
        let cells = first..first + values.len() / ty.bytes();
        self.slab.write(field, first, values, ty);

        // A circling torus follows no activity: it is either all asleep or all awake.
        if self.engine.as_ref().is_some_and(|engine| engine.schedule.circles) {
            self.memory.activity = None;
        }
        if let Some(activity) = &self.memory.activity {
            for (line, cells) in self.slab.runs(cells.clone()) {
                activity.note_edit(line, &cells);
            }
        }
        for tally in self.memory.tallies.iter().filter(|tally| tally.reduction.field == field) {
            for (row, xs) in self.slab.rows_of(cells.clone()) {
                let piece = PIECE as isize;
                let pieces = xs.start / piece * piece..(xs.end + piece - 1) / piece * piece;
                self.reduce_row(tally, &overlap(&pieces, &self.slab.own[0]), row);
            }
        }
    }
}
