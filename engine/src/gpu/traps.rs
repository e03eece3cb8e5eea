//! A kernel flags the cells that fault, print or need a function that only the host has. The
//! interpreter gives those their turn, on the stage's input, and its values replace the kernel's.

use std::ops::Range;

use camelot_codegen::Stencil;
use carpet_lang::interpret::Interpreter;
use carpet_lang::ir::Boundary;
use carpet_lang::{Bits, FieldId};

use super::launches::Queue;
use crate::effects::{Report, Turn};
use crate::error::Result;
use crate::executor::Environment;
use crate::geometry::overlap;
use crate::stages::Stage;
use crate::storage::{Slab, get_cell};
use crate::turn::take_turn;

pub struct Interpretation<'a> {
    pub queue: &'a Queue<'a>,
    pub stage: &'a Stage,
    /// For each field, the address of the copy that the stage has read.
    pub inputs: &'a [usize],
}

impl Interpretation<'_> {
    /// Takes the flagged cells of these held slices, and says whether one has faulted.
    pub fn run(
        &self,
        slices: Range<usize>,
        scratch: &mut Slab,
        report: &mut Report,
    ) -> Result<bool> {
        let Queue { environment: Environment { model, world, .. }, kernels, planes, .. } =
            self.queue;
        let (&Stage { step, process, ref shared, .. }, program) =
            (self.stage, &kernels.program.program);
        let (routine, writes) =
            (&model.routines(program.is_init)[process], &program.kernels[process].stencil.writes);
        let (cells, grid) = (self.flagged(slices)?, scratch.grid);
        let Some((first, last)) = cells.first().zip(cells.last()) else { return Ok(false) };
        let (stencil, held) =
            (Stencil::of_routine(model, world, routine), scratch.held[grid.cut].clone());
        let part = first[grid.cut]..last[grid.cut] + 1;
        let reach = stencil.reach[grid.cut] as isize;
        // On a torus, the reach may come round to the other end.
        let around = [-1, 0, 1]
            .map(|lap| lap * held.len() as isize)
            .map(|by| part.start - reach + by..part.end + reach + by);
        for &field in &stencil.reads {
            for part in
                around.iter().map(|part| overlap(part, &held)).filter(|part| !part.is_empty())
            {
                planes.download_copy(scratch, field, self.inputs[field], &grid.slab(part))?;
            }
        }

        let mut interpreter = Interpreter::new(model, world, shared, step);
        let (mut values, mut has_faulted) = (Vec::new(), false);
        for &at in &cells {
            let is_own = scratch.own[grid.cut].contains(&at[grid.cut]);
            // After a fault in the halo, an own cell may still have an earlier one.
            if has_faulted && !is_own {
                continue;
            }
            let read = |field, at| read(self.queue.environment, scratch, field, at);
            let taken = take_turn(&mut interpreter, (model, &grid), &routine.body, at, &read);
            for &field in writes {
                let update = taken.updates.iter().rfind(|update| update.0 == field);
                values.push((at, field, update.map_or_else(|| read(field, at), |update| update.1)));
            }
            let ends_all = is_own && taken.fault.is_some();
            has_faulted |= taken.fault.is_some();
            if is_own {
                report.add(Turn::new(step, process, grid.index(at)), taken.actions, taken.fault);
            }
            if ends_all {
                break;
            }
        }

        let part = grid.slab(part);
        writes.iter().try_for_each(|&field| planes.download(scratch, field, &part))?;
        for (at, field, bits) in values {
            let (ty, mut bytes) = (model.field_type(field), [0; 8]);
            ty.store(bits, &mut bytes);
            scratch.write(field, &at.map(|at| at..at + 1), &bytes[..ty.bytes()], ty);
        }
        writes.iter().try_for_each(|&field| planes.upload(scratch, field, &part))?;
        Ok(has_faulted)
    }

    /// Takes the flags down, and gives their cells in order.
    fn flagged(&self, slices: Range<usize>) -> Result<Vec<[isize; 3]>> {
        let (held, planes) = (&self.queue.slab.held, &self.queue.planes);
        let (width, rows) = (held[0].len(), held[1].len());
        let bytes = slices.start * width * rows / 8..(slices.end * width * rows).div_ceil(8);
        let (mut flags, address) = (vec![0u8; bytes.len()], planes.traps.start + bytes.start);
        let mut buffer = planes.allocation.buffer();
        buffer.read(address, &mut flags)?;
        buffer.clear(address..address + bytes.len())?;
        let set = flags.into_iter().zip(bytes).filter(|(byte, _)| *byte != 0);
        let cells = set.flat_map(|(byte, index)| {
            (0..8).filter(move |bit| byte >> bit & 1 == 1).map(move |bit| 8 * index + bit)
        });
        let positions = cells.map(|cell| [cell % width, cell / width % rows, cell / width / rows]);
        Ok(positions
            .map(|position| [0, 1, 2].map(|axis| held[axis].start + position[axis] as isize))
            .collect())
    }
}

/// As a kernel does, this takes the held cells for a whole grid.
fn read(environment: &Environment, slab: &Slab, field: FieldId, at: [isize; 3]) -> Bits {
    let position = [0, 1, 2].map(|axis| {
        let (position, length) = (at[axis] - slab.held[axis].start, slab.held[axis].len() as isize);
        match slab.grid.boundary[axis] {
            Boundary::Torus => Some(position.rem_euclid(length) as usize),
            Boundary::Clamp => Some(position.clamp(0, length - 1) as usize),
            Boundary::Fixed => (0..length).contains(&position).then_some(position as usize),
        }
    });
    let [Some(x), Some(row), Some(slice)] = position else { return 0 };
    let (cells, line) = (&slab.fields[field], slice * slab.held[1].len() + row);
    get_cell(
        cells.stored,
        |plane| cells.planes[plane].row(line),
        x,
        environment.model.field_type(field),
    )
}
