//! Some evenly spaced cells of a field, as a window shows them.

use camelot_codegen::Stored;
use carpet_lang::{FieldId, Ty};

use super::{Slab, decode, get_cell};
use crate::geometry::{Stride, strides_within};

/// The slab's own cells among these. The axes are those of a tile.
pub fn sample(slab: &Slab, field: FieldId, axes: [Stride; 3], ty: Ty) -> Vec<u8> {
    let [xs, rows, slices] = strides_within(&slab.own, axes);
    let mut values = vec![0; xs.count * rows.count * slices.count * ty.bytes()];
    let lines =
        slices.coordinates().flat_map(|slice| rows.coordinates().map(move |row| (row, slice)));
    let (first, field) = (slab.position(0, xs.first as isize), &slab.fields[field]);
    for (target, (row, slice)) in values.chunks_mut((xs.count * ty.bytes()).max(1)).zip(lines) {
        let line = slab.line(row as isize, slice as isize);
        let planes: Vec<_> = field.planes.iter().map(|plane| plane.row(line)).collect();
        match field.stored {
            stored if xs.step == 1 => decode(stored, &planes, first..first + xs.count, ty, target),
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
