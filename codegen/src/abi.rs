// How the engine calls a kernel. This file is compiled into the engine and pasted into kernels.
//
// A kernel runs one process over a box of a tile. A tile has slices, each slice has rows (one,
// unless the grid is 3-D), and each row has vectors. Masks have a word for each row, at
// `slice * rows_per_slice + row`, and in it a bit for each of 64 vectors.

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Call {
    /// For each plane, a table by slice of the address of its row 0, lane 0.
    pub inputs: *const *const *mut u8,
    pub outputs: *const *const *mut u8,
    /// Lanes from one row to the next.
    pub pitch: isize,
    pub rows_per_slice: isize,
    /// The box, each as first and end.
    pub slices: [isize; 2],
    pub rows: [isize; 2],
    pub vectors: [isize; 2],
    /// The vector that bit 0 of `todo` and `woken` stands for, and that `vectors` counts from.
    pub first_vector: isize,
    /// The lanes of a row that hold real cells. The others must not keep a loop running, and a
    /// dense kernel need not compute them.
    pub valid: [i32; 2],
    pub uniforms: *const u64,
    pub tables: *const u8,
    /// The grid coordinate of each lane, row and slice.
    pub coordinates: [*const i32; 3],
    pub column_keys: *const u32,
    /// The vectors to compute. A dense kernel does them all.
    pub todo: *const u64,
    /// Set to the vectors that what happened in this row bears on. A dense kernel leaves it.
    pub woken: *mut u64,
    /// Gains the vectors in which a cell may have faulted or printed, modulo 64.
    pub traps: *mut u64,
    /// Set by a dense kernel to the extremes of what it has written, whichever sign a zero has.
    pub extremes: *mut [f64; MOST_EXTREMES],
    pub libm: extern "C" fn(u32, f64, f64) -> f64,
}

pub const MOST_EXTREMES: usize = 4;

pub type Entry = unsafe extern "C" fn(&Call) -> u32;

/// A bit of the result: the kernel added to `traps`.
pub const TRAP: u32 = 1;
/// A bit of the result: a loop did not end, and the kernel gave up on the rest of the box.
pub const OVERRUN: u32 = 2;
