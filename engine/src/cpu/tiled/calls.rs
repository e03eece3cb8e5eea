//! Calls the compiled kernels on a tile's rings.

use camelot_codegen::abi::{Call, Entry, MOST_EXTREMES, OVERRUN, TRAP};
use carpet_lang::library::{column_key, libm};

use super::frame::{Block, Frame};
use super::prefetch::ROWS_AT_ONCE;
use super::ring::Rings;
use super::sleep::Sleep;
use super::sweep::Sweep;
use super::tile::Tile;
use crate::geometry::lines;

/// A call may last only a hundred nanoseconds, so all that can be is worked out beforehand.
pub struct Caller {
    call: Call,
    stages: Vec<StageCall>,
    traps: Vec<u64>,
    /// What `call` points to.
    _coordinates: [Vec<i32>; 3],
    _column_keys: Vec<u32>,
    _extremes: Box<[f64; MOST_EXTREMES]>,
}

struct StageCall {
    /// The single kernel and the dense one, each with its uniforms.
    kernels: [(Entry, *const u64); 2],
    tables: *const u8,
    /// Masks a count of slices down to what the dense kernel takes of them.
    dense_groups: usize,
    vectors: [u8; 2],
    valid: [i32; 2],
}

impl Caller {
    pub fn new(sweep: &Sweep, frame: &Frame, rings: &Rings, sleep: &Sleep) -> Caller {
        let lanes = |cells: usize| cells / frame.lane_cells;
        let counts =
            [lanes(frame.counts[0] * frame.vector_cells), frame.counts[1], frame.counts[2]];
        let coordinates = [0, 1, 2].map(|axis| {
            let count = if sweep.program.reads_position { counts[axis] as isize } else { 0 };
            let pieces =
                sweep.slab.grid.unwrap(axis, frame.origin[axis]..frame.origin[axis] + count);
            let mut coordinates = Vec::with_capacity(count as usize);
            pieces.for_each(|(piece, lap)| {
                coordinates.extend((piece.start - lap + 1) as i32..(piece.end - lap + 1) as i32)
            });
            coordinates
        });
        let column_keys: Vec<_> = coordinates[0].iter().map(|&x| column_key(x)).collect();
        let mut traps = vec![0; frame.line_count()];
        let mut extremes = Box::new([0.0; MOST_EXTREMES]);
        let call = Call {
            inputs: std::ptr::null(),
            outputs: std::ptr::null(),
            pitch: lanes(rings.pitch) as isize,
            rows_per_slice: frame.counts[1] as isize,
            slices: [0; 2],
            rows: [0; 2],
            vectors: [0; 2],
            first_vector: 0,
            valid: [0; 2],
            uniforms: std::ptr::null(),
            tables: std::ptr::null(),
            coordinates: coordinates.each_ref().map(|each| each.as_ptr()),
            column_keys: column_keys.as_ptr(),
            todo: std::ptr::null(),
            woken: std::ptr::null_mut(),
            traps: traps.as_mut_ptr(),
            extremes: &raw mut *extremes,
            libm: libm::call,
        };
        let last_step = sweep.stages.len() - sweep.program.kernels.len();
        let stages = sweep.stages.iter().zip(&frame.areas).enumerate().filter_map(
            |(index, (stage, area))| {
                let [single, dense] = sweep.native.entries[stage.process];
                let is_followed = sleep.skips || sweep.after.is_some() && index >= last_step;
                let variant = sweep.program.kernels[stage.process].dense.as_ref();
                let variant = if is_followed { None } else { variant };
                let vectors = frame.vectors(&area[0]);
                Some(StageCall {
                    kernels: [
                        (single?, stage.uniforms[0].as_ptr()),
                        (dense.or(single)?, stage.uniforms[1].as_ptr()),
                    ],
                    tables: stage.tables.as_ptr(),
                    dense_groups: variant.map_or(0, |dense| dense.slices.wrapping_neg()),
                    vectors: [vectors.start as u8, vectors.end as u8],
                    valid: [area[0].start as usize, area[0].end as usize + frame.lane_cells - 1]
                        .map(|cell| lanes(cell) as i32),
                })
            },
        );
        Caller {
            call,
            stages: stages.collect(),
            traps,
            _coordinates: coordinates,
            _column_keys: column_keys,
            _extremes: extremes,
        }
    }
}

impl Tile<'_> {
    #[inline]
    pub(super) fn run_kernel(&mut self, stage: usize, block: &Block) {
        let (frame, [rows, slices]) = (self.frame, block);
        if self.sleep.skips {
            self.sleep.plan(frame, stage, self.sweep.reach(stage), block);
        }
        let (call, known) = (&mut self.caller.call, &self.caller.stages[stage]);
        call.inputs = self.rings.table_addresses.as_ptr().wrapping_add(stage * self.planes.len());
        call.outputs = call.inputs.wrapping_add(self.planes.len());
        (call.tables, call.vectors, call.valid) =
            (known.tables, known.vectors.map(isize::from), known.valid);
        let (mut result, at_once) =
            (0, if self.prefetch.is_idle() { rows.len() } else { ROWS_AT_ONCE });
        // The dense kernel takes whole groups of slices, and the single one the rest.
        let split = slices.start + (slices.len() & known.dense_groups) as isize;
        for (part, (entry, uniforms)) in
            [[split, slices.end], [slices.start, split]].into_iter().zip(known.kernels)
        {
            if part[0] == part[1] {
                continue;
            }
            if part[0] == split {
                (call.todo, call.woken) =
                    (self.sleep.todo.as_ptr(), self.sleep.woken_by(stage).as_mut_ptr());
            }
            (call.uniforms, call.slices, call.rows) = (uniforms, part, [rows.start; 2]);
            while result & OVERRUN == 0 && call.rows[1] < rows.end {
                self.prefetch.issue();
                call.rows = [call.rows[1], rows.end.min(call.rows[1] + at_once as isize)];
                // SAFETY: the box is not empty and lies within the frame. The rings hold every
                // plane of the kernel's stencil, for the frame and the reach round it; the masks
                // and coordinates cover the frame; the uniforms and tables are this kernel's.
                result |= unsafe { entry(call) };
            }
        }
        if self.sleep.skips {
            self.sleep.record(frame, stage, block);
        }
        if result != 0 {
            self.look_into(result, stage, block);
        }
    }

    #[cold]
    fn look_into(&mut self, result: u32, stage: usize, block: &Block) {
        if result != TRAP {
            self.fail(stage);
            return self.search(stage, &self.frame.areas[stage][0], block);
        }
        for (row, slice) in lines(&[0..0, block[0].clone(), block[1].clone()]) {
            for cells in self
                .frame
                .cells(std::mem::take(&mut self.caller.traps[self.frame.line(row, slice)]))
            {
                self.search(stage, &cells, &[row..row + 1, slice..slice + 1]);
            }
        }
    }
}
