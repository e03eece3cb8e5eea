//! Runs the interpreter on a tile's cells: in place of a kernel, or to see what a kernel flagged.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::Bits;
use carpet_lang::interpret::{Context, Interpreter};
use carpet_lang::ir::Offset;

use super::frame::Block;
use super::tile::Tile;
use super::{Turn, lock};
use crate::effects::CellEffect;
use crate::geometry::{Area, lines, overlap};
use crate::storage::{copy_cells, get_cell};

impl Tile<'_> {
    pub(super) fn run_interpreter(&mut self, stage: usize, block: &Block) {
        let area = [self.frame.areas[stage][0].clone(), block[0].clone(), block[1].clone()];
        let cells =
            self.rings.padding + area[0].start as usize..self.rings.padding + area[0].end as usize;
        for index in 0..self.planes.len() {
            let (before, after) =
                (self.rings.table(stage, index), self.rings.table(stage + 1, index));
            let Some(ring) = self.rings.planes[index].filter(|_| before != after) else { continue };
            for (row, slice) in lines(&area) {
                let values = self.rings.row(&ring, before, row, slice).to_vec();
                copy_cells(
                    self.rings.row_mut(&ring, after, row, slice),
                    cells.start,
                    &values,
                    cells.clone(),
                    ring.cell_bits,
                );
            }
        }
        self.interpret(stage, &area, true);
    }

    /// Interprets the tile's own cells among these, for their faults and what they print.
    pub(super) fn search(&mut self, stage: usize, cells: &Range<isize>, [rows, slices]: &Block) {
        let own = &self.frame.own;
        self.interpret(
            stage,
            &[overlap(cells, &own[0]), overlap(rows, &own[1]), overlap(slices, &own[2])],
            false,
        );
    }

    pub(super) fn fail(&mut self, stage: usize) {
        (self.stages, self.has_failed) = (stage + 1, true);
    }

    /// Gives each cell of the area its turn, and notes what the tile's own cells say. After a
    /// fault, only own cells that come before the first known one still get theirs.
    fn interpret(&mut self, stage: usize, area: &Area, keeps_updates: bool) {
        let (sweep, frame) = (self.sweep, self.frame);
        let now = &sweep.stages[stage];
        let body = &sweep.model.routines(sweep.program.is_init)[now.process].body;
        let mut interpreter = Interpreter::new(sweep.model, sweep.world, &now.shared, now.step);
        for (row, slice) in lines(area) {
            for x in area[0].clone() {
                let at = [x, row, slice];
                let turn = (0..3).all(|axis| frame.own[axis].contains(&at[axis])).then(|| {
                    let cell =
                        sweep.slab.grid.index([0, 1, 2].map(|axis| frame.origin[axis] + at[axis]));
                    Turn { step: now.step, process: now.process, cell }
                });
                if self.has_failed && stage + 1 == self.stages {
                    let Some(turn) = turn else { continue };
                    if lock(&sweep.outcome).fault.as_ref().is_some_and(|first| first.0 <= turn) {
                        return;
                    }
                }
                let mut cell = Cell { tile: self, stage, at, keeps_updates, actions: Vec::new() };
                let fault = interpreter.run(body, &mut cell).err();
                if let Some(turn) = turn.filter(|_| fault.is_some() || !cell.actions.is_empty()) {
                    let mut outcome = lock(&sweep.outcome);
                    outcome.effects.extend(
                        cell.actions.into_iter().map(|(action, values)| CellEffect {
                            turn,
                            action,
                            values,
                        }),
                    );
                    let faults = [outcome.fault.take(), fault.clone().map(|fault| (turn, fault))];
                    outcome.fault = faults.into_iter().flatten().min_by_key(|fault| fault.0);
                }
                if fault.is_some() {
                    self.fail(stage);
                }
            }
        }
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
