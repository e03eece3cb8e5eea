//! Sets the ghost cells round a slice, which stand for the cells beyond the grid's edges.

use std::ops::Range;

use carpet_lang::ir::Boundary;

use super::layout::Layout;
use crate::storage::Plane;

/// Sets the ghost cells of these slices of a plane, in its current position.
///
/// # Safety
/// No other thread may use the slices meanwhile.
pub unsafe fn set_ghosts(layout: &Layout, plane: &Plane, slices: Range<usize>) {
    let Some(padded) = &plane.padded else { return };
    let bytes = plane.cell_bits / 8;
    let (before, length) = (layout.first_cell() * bytes, layout.slice_cells() * bytes);
    let slices = padded.positions[padded.position][slices].iter().map(|first| {
        // SAFETY: slices do not overlap, and the caller has these alone.
        unsafe { plane.current.part_mut(first - before..first - before + length) }
    });
    match bytes {
        1 => of_size::<1>(layout, slices),
        2 => of_size::<2>(layout, slices),
        4 => of_size::<4>(layout, slices),
        _ => of_size::<8>(layout, slices),
    }
}

fn of_size<'a, const N: usize>(layout: &Layout, slices: impl Iterator<Item = &'a mut [u8]>) {
    // The usual cases get loops of their own, in which nothing is left to decide.
    macro_rules! for_boundary {
        ($boundary:expr) => {
            match (layout.reach, layout.counts[1]) {
                ([1, 0, _], 1) => each::<N>(layout, slices, $boundary, [1, 0], 1),
                ([1, by_rows, _], rows) => each::<N>(layout, slices, $boundary, [1, by_rows], rows),
                ([by_x, by_rows, _], rows) => {
                    each::<N>(layout, slices, $boundary, [by_x, by_rows], rows)
                }
            }
        };
    }
    match layout.boundary[0] {
        Boundary::Fixed => for_boundary!(Boundary::Fixed),
        Boundary::Clamp => for_boundary!(Boundary::Clamp),
        Boundary::Torus => for_boundary!(Boundary::Torus),
    }
}

#[inline(always)]
fn each<'a, const N: usize>(
    layout: &Layout,
    slices: impl Iterator<Item = &'a mut [u8]>,
    boundary: Boundary,
    [reach, rows_reach]: [usize; 2],
    rows: usize,
) {
    let (width, pitch, first) = (layout.counts[0], layout.pitch, layout.first_cell());
    let ghost_rows = if layout.boundary[1] == Boundary::Fixed { 0 } else { rows_reach };
    for slice in slices {
        let cells = slice.as_chunks_mut::<N>().0;
        let start_of = |row: isize| (first - reach).wrapping_add_signed(row * pitch as isize);
        for row in 0..rows {
            let row = &mut cells[start_of(row as isize)..][..width + 2 * reach];
            // On a torus narrower than the reach, the further ghosts copy the nearer ones.
            for distance in 0..reach {
                let (left, right) = (reach - 1 - distance, reach + width + distance);
                match boundary {
                    // Kernels write whole vectors, so only the right end needs mending.
                    Boundary::Fixed => row[right] = [0; N],
                    Boundary::Clamp => (row[left], row[right]) = (row[left + 1], row[right - 1]),
                    Boundary::Torus => {
                        (row[left], row[right]) = (row[left + width], row[right - width])
                    }
                }
            }
        }
        let back = if layout.boundary[1] == Boundary::Torus { rows as isize } else { 1 };
        for distance in 0..ghost_rows as isize {
            for (ghost, back) in [(-1 - distance, back), (rows as isize + distance, -back)] {
                let source = start_of(ghost + back);
                cells.copy_within(source..source + width + 2 * reach, start_of(ghost));
            }
        }
    }
}
