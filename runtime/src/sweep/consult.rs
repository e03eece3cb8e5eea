//! Runs the interpreter on a tile's cells: in place of a kernel, or to see what a kernel flagged.

use carpet_lang::interpret::{Context, Interpreter};
use carpet_lang::ir::Offset;
use carpet_lang::{Bits, Stored};

use super::tile::Tile;
use super::{Spoken, Turn, lock};
use crate::geometry::{Area, lines};
use crate::storage::get_cell;

impl Tile<'_> {
    /// Gives each cell of the area its turn, and notes what the tile's own cells say. Ends at the
    /// first fault, and gives whether that was in one of them.
    pub(super) fn interpret(
        &mut self,
        stage: usize,
        area: &Area,
        keeps_updates: bool,
    ) -> Option<bool> {
        let (sweep, frame) = (self.sweep, self.frame);
        let now = &sweep.stages[stage];
        let body = &sweep.model.routines(sweep.program.is_init)[now.process].body;
        let mut interpreter = Interpreter::new(sweep.model, sweep.world, &now.shared, now.step);
        for (row, slice) in lines(area) {
            for x in area[0].clone() {
                let at = [x, row, slice];
                let mut cell = Cell { tile: self, stage, at, keeps_updates, actions: Vec::new() };
                let fault = interpreter.run(body, &mut cell).err();
                if fault.is_none() && cell.actions.is_empty() {
                    continue;
                }
                let is_own = (0..3).all(|axis| frame.own[axis].contains(&at[axis]));
                if is_own {
                    let index =
                        sweep.slab.grid.index([0, 1, 2].map(|axis| frame.origin[axis] + at[axis]));
                    let (turn, mut outcome) = (
                        Turn { step: now.step, process: now.process, cell: index },
                        lock(&sweep.outcome),
                    );
                    outcome.spoken.extend(
                        cell.actions.into_iter().map(|(action, values)| Spoken {
                            turn,
                            action,
                            values,
                        }),
                    );
                    let faults = [outcome.fault.take(), fault.clone().map(|fault| (turn, fault))];
                    outcome.fault = faults.into_iter().flatten().min_by_key(|fault| fault.0);
                }
                if fault.is_some() {
                    return Some(is_own);
                }
            }
        }
        None
    }
}

struct Cell<'a, 't> {
    tile: &'a mut Tile<'t>,
    stage: usize,
    at: [isize; 3],
    keeps_updates: bool,
    actions: Vec<(usize, Vec<Bits>)>,
}

impl Context for Cell<'_, '_> {
    fn coordinates(&self) -> [i32; 3] {
        // The order of the axes is its own inverse.
        let Tile { sweep, frame, .. } = &*self.tile;
        sweep.model.tile_axes().map(|axis| frame.real(sweep, axis, self.at[axis]) as i32 + 1)
    }

    fn read(&self, field: usize, offset: Offset) -> Bits {
        let Tile { sweep, rings, first_planes, .. } = &*self.tile;
        let axes = sweep.model.tile_axes();
        let [x, row, slice] = [0, 1, 2].map(|axis| self.at[axis] + offset[axes[axis]] as isize);
        let plane = |position: usize| {
            let plane = first_planes[field] + position;
            let ring =
                rings.planes[plane].as_ref().expect("the footprint has what a routine reads");
            rings.row(ring, rings.table(self.stage, plane), row, slice)
        };
        get_cell(
            sweep.program.storage[field],
            plane,
            (x + rings.padding as isize) as usize,
            sweep.model.field_type(field),
        )
    }

    fn update(&mut self, field: usize, value: Bits) {
        let Tile { sweep, rings, first_planes, .. } = &mut *self.tile;
        let (plane, [x, row, slice]) = (first_planes[field], self.at);
        if let (Stored::Plain(ty), Some(ring), true) =
            (sweep.program.storage[field], rings.planes[plane], self.keeps_updates)
        {
            let start = (x as usize + rings.padding) * ty.bytes();
            ty.store(
                value,
                &mut rings.row_mut(&ring, rings.table(self.stage + 1, plane), row, slice)[start..],
            );
        }
    }

    fn act(&mut self, action: usize, values: Vec<Bits>) -> Option<()> {
        self.actions.push((action, values));
        Some(())
    }
}
