//! One array of a slab: a field, or one binary digit of it.

use std::ops::Range;

use super::Memory;
use super::cells::copy_cells;

pub struct Plane {
    pub cell_bits: usize,
    pub row_bytes: usize,
    pub current: Memory,
    /// Where a sweep writes, if it writes this plane. It then holds the sweep's input.
    pub spare: Option<Memory>,
    /// Without it the rows lie end to end.
    pub padded: Option<Padded>,
}

/// Where the rows of a plane lie if there is room between them. Places are in bytes.
pub struct Padded {
    pub rows_per_slice: usize,
    /// From one row of a slice to the next.
    pub pitch: usize,
    /// For each of the ways in which the slices can lie, the place of each one's first cell.
    pub positions: Vec<Vec<usize>>,
    /// The way in which they lie now.
    pub position: usize,
}

impl Plane {
    #[inline]
    pub fn row(&self, line: usize) -> &[u8] {
        self.current.part(self.bytes_of(line))
    }

    /// The same as [`Self::row`], and quicker where the slice is known.
    #[inline(always)]
    pub fn row_in(&self, slice: usize, row: usize, rows_per_slice: usize) -> &[u8] {
        let start = match &self.padded {
            Some(padded) => padded.positions[padded.position][slice] + row * padded.pitch,
            None => (slice * rows_per_slice + row) * self.row_bytes,
        };
        self.current.part(start..start + self.row_bytes)
    }

    #[inline]
    fn bytes_of(&self, line: usize) -> Range<usize> {
        let start = match &self.padded {
            Some(Padded { rows_per_slice, pitch, positions, position }) => {
                positions[*position][line / rows_per_slice] + line % rows_per_slice * pitch
            }
            None => line * self.row_bytes,
        };
        start..start + self.row_bytes
    }

    /// Moves its `lines` rows into other memory, in which they lie as `padded` says.
    pub fn move_to(&mut self, current: Memory, padded: Option<Padded>, lines: usize) {
        let old = std::mem::replace(self, Plane { current, spare: None, padded, ..*self });
        (0..lines).for_each(|line| self.row_mut(line).copy_from_slice(old.row(line)));
    }

    /// Gives cells of a row the values that they had before the last sweep.
    pub fn take_back(&mut self, line: usize, cells: Range<usize>) {
        let row = line * self.row_bytes..(line + 1) * self.row_bytes;
        if let Some(spare) = &self.spare {
            copy_cells(
                &mut self.current[row.clone()],
                cells.start,
                &spare[row],
                cells,
                self.cell_bits,
            );
        }
    }

    pub fn row_mut(&mut self, line: usize) -> &mut [u8] {
        let bytes = self.bytes_of(line);
        &mut self.current[bytes]
    }
}
