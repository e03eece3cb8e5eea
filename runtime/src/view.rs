//! Some evenly spaced cells of a field, as a window shows them. Only those leave the nodes.

use camelot_codegen::Stored;
use carpet_lang::Ty;
use serde::{Deserialize, Serialize};

use crate::command::{Reply, Work};
use crate::error::{Result, refuse};
use crate::simulation::Simulation;
use crate::storage::{Slab, get_cell};

/// Coordinates along one axis, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stride {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Stride {
    pub fn one(coordinate: usize) -> Stride {
        Stride { first: coordinate, step: 1, count: 1 }
    }

    pub fn all(count: usize) -> Stride {
        Stride { first: 0, step: 1, count }
    }

    pub fn coordinates(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }

    fn last(self) -> usize {
        self.first + (self.count - 1) * self.step
    }

    /// Those from `start` up to `end`.
    fn within(self, start: usize, end: usize) -> Stride {
        let [from, to] = [start, end]
            .map(|at| at.saturating_sub(self.first).div_ceil(self.step).min(self.count));
        Stride { first: self.first + from * self.step, count: to - from, ..self }
    }
}

impl Simulation {
    /// The cells at these x, y and z, with x fastest, in the field's declared type.
    pub fn view(&mut self, field: usize, axes: [Stride; 3]) -> Result<Vec<u8>> {
        Ok(self.call_viewed(axes, |axes| Work::View { field, axes })?.values)
    }

    /// Gives work to the nodes that have some of these cells. `work` gets the axes of a tile.
    pub(crate) fn call_viewed(
        &mut self,
        axes: [Stride; 3],
        work: impl Fn([Stride; 3]) -> Work,
    ) -> Result<Reply> {
        let size = self.world.size;
        if axes.iter().zip(size).any(|(it, end)| it.step * it.count == 0 || it.last() >= end) {
            return refuse("the view reaches beyond the grid");
        }
        let index = |[x, y, z]: [usize; 3]| x + size[0] * (y + size[1] * z);
        let cells = index(axes.map(|axis| axis.first))..index(axes.map(Stride::last)) + 1;
        let axes = self.model.tile_axes().map(|axis| axes[axis]);
        self.healing(|this| this.call(this.owners(cells.clone()), work(axes)))
    }
}

/// Those of the cells that this node has. The axes are those of a tile.
pub fn own_part(slab: &Slab, axes: [Stride; 3]) -> [Stride; 3] {
    [0, 1, 2]
        .map(|axis| axes[axis].within(slab.own[axis].start as usize, slab.own[axis].end as usize))
}

/// This node's part. The axes are those of a tile.
pub fn sample(slab: &Slab, field: usize, axes: [Stride; 3], ty: Ty) -> Vec<u8> {
    let [xs, rows, slices] = own_part(slab, axes);
    let mut values = vec![0; xs.count * rows.count * slices.count * ty.bytes()];
    let lines =
        slices.coordinates().flat_map(|slice| rows.coordinates().map(move |row| (row, slice)));
    let (first, field) = (slab.position(0, xs.first as isize), &slab.fields[field]);
    for (target, (row, slice)) in values.chunks_mut((xs.count * ty.bytes()).max(1)).zip(lines) {
        let line = slab.line(row as isize, slice as isize);
        let planes: Vec<_> = field.planes.iter().map(|plane| plane.row(line)).collect();
        match field.stored {
            stored if xs.step == 1 => {
                crate::storage::decode(stored, &planes, first..first + xs.count, ty, target)
            }
            Stored::Plain(own) if own == ty && ty.bytes() == 4 => {
                let cells = planes[0].as_chunks::<4>().0[first..].iter().step_by(xs.step);
                target.as_chunks_mut().0.iter_mut().zip(cells).for_each(|(to, from)| *to = *from)
            }
            stored => {
                for (slot, x) in target.chunks_mut(ty.bytes()).zip((first..).step_by(xs.step)) {
                    ty.store(get_cell(stored, |plane| planes[plane], x, ty), slot);
                }
            }
        }
    }
    values
}
