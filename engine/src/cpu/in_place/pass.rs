//! One process in one step, on the slices that a thread has taken.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use camelot_codegen::abi::{Call, Entry, MOST_EXTREMES, OVERRUN};
use camelot_codegen::{Evaluated, Program, StepInputs};
use carpet_lang::library::{column_key, libm};
use carpet_lang::{Bits, FieldId};

use super::awake::{VectorSet, Woken};
use super::ghosts::set_ghosts;
use super::layout::Layout;
use crate::cpu::kernel::Kernels;
use crate::cpu::traps::Search;
use crate::effects::Report;
use crate::geometry::{intersection, lines};
use crate::storage::{Slab, get_cell};

/// What every call of a kernel on a slab points to.
pub struct Arguments {
    coordinates: [Vec<i32>; 3],
    column_keys: Vec<u32>,
    pub all: VectorSet,
    pub woken: Woken,
    /// For each row.
    traps: Vec<AtomicU64>,
}

/// Where a process finds each field, and where it leaves it.
pub struct Route {
    pub positions: [Vec<usize>; 2],
    /// The address of each field's table of slices.
    pub tables: [Vec<usize>; 2],
}

pub struct Pass<'a> {
    pub kernels: &'a Kernels,
    pub slab: &'a Slab,
    pub layout: &'a Layout,
    pub arguments: &'a Arguments,
    pub process: usize,
    pub route: &'a Route,
    /// The fields that it writes and that have ghost cells.
    pub with_ghosts: &'a [FieldId],
    pub inputs: StepInputs<'a>,
    /// For the single kernel and for the dense one.
    pub uniforms: &'a [Evaluated; 2],
    pub tables: &'a [u8],
    /// Without it every vector is computed.
    pub todo: Option<&'a VectorSet>,
    pub report: &'a Mutex<Report>,
    /// Set once a cell has faulted, or a loop has not ended.
    pub has_failed: &'a AtomicBool,
}

/// A block of slices that has been computed.
pub struct Computed {
    pub block: Range<usize>,
    /// Its first slices, which the dense kernel took, and the extremes that it found there.
    pub dense: Range<usize>,
    pub extremes: [f64; MOST_EXTREMES],
}

impl Arguments {
    pub fn new(program: &Program, slab: &Slab, layout: &Layout) -> Arguments {
        let counts = [layout.pitch, layout.counts[1], layout.counts[2]];
        let coordinates = [0, 1, 2].map(|axis| {
            let all = (slab.held[axis].start..).take(counts[axis]);
            all.map(|at| at.rem_euclid(slab.grid.size[axis]) as i32 + 1).collect::<Vec<_>>()
        });
        let mut all = VectorSet::none(program, layout);
        all.fill();
        Arguments {
            column_keys: coordinates[0].iter().map(|&x| column_key(x)).collect(),
            coordinates,
            woken: Woken::like(&all),
            all,
            traps: (0..counts[1] * counts[2]).map(|_| AtomicU64::new(0)).collect(),
        }
    }
}

impl Pass<'_> {
    /// Computes a block of slices, and sets their ghost cells.
    ///
    /// # Safety
    /// No other thread may compute these slices in this pass. If fields slide, the blocks of a band
    /// must come from one thread, in the order of the slide, and be no longer than the wave.
    #[inline]
    pub unsafe fn run(&self, block: Range<usize>) -> Computed {
        let mut extremes = [0.0; MOST_EXTREMES];
        if self.has_failed.load(Relaxed) {
            self.search(&block, !0);
            return Computed { dense: block.start..block.start, block, extremes };
        }
        let [single, dense] = self.kernels.native.entries[self.process];
        let variant = &self.kernels.program.kernels[self.process].dense;
        let rows = 0..self.layout.counts[1];
        let (mut rest, mut result) = (block.clone(), 0);
        if let (Some(entry), Some(variant), None) = (dense, variant, self.todo) {
            rest.start += block.len() & variant.slices.wrapping_neg();
            // SAFETY: the caller has these slices alone.
            result |= unsafe {
                self.call(entry, 1, [&rows, &(block.start..rest.start)], 0, &mut extremes)
            };
        }
        for strip in 0..if rest.is_empty() { 0 } else { self.arguments.all.strips() } {
            if let (Some(entry), 0) = (single, result & OVERRUN) {
                // SAFETY: as above.
                result |= unsafe { self.call(entry, 0, [&rows, &rest], strip, &mut extremes) };
            }
        }
        for &field in self.with_ghosts {
            // SAFETY: the field has moved if any thread reads it round a cell in this pass.
            unsafe { set_ghosts(self.layout, &self.slab.fields[field].planes[0], block.clone()) };
        }
        if result != 0 {
            self.look_into(result, &block);
        }
        Computed { dense: block.start..rest.start, block, extremes }
    }

    /// Computes one row for what it would wake, which it adds to a mask for each strip.
    /// It gives `None` if a loop does not end.
    ///
    /// # Safety
    /// The route must lead the row's output to memory that nothing else uses.
    pub unsafe fn try_row(&self, row: usize, slice: usize, woken: &mut [u64]) -> Option<()> {
        let (Arguments { all, traps, .. }, line) =
            (self.arguments, slice * self.layout.counts[1] + row);
        let single = self.kernels.native.entries[self.process][0]?;
        for (strip, woken) in woken.iter_mut().enumerate() {
            let block = [&(row..row + 1), &(slice..slice + 1)];
            // SAFETY: the caller answers for the output.
            let result = unsafe { self.call(single, 0, block, strip, &mut [0.0; MOST_EXTREMES]) };
            traps[line].store(0, Relaxed);
            if result & OVERRUN != 0 {
                return None;
            }
            *woken |= self.arguments.woken.get(all, strip, line);
        }
        Some(())
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline]
    unsafe fn call(
        &self,
        entry: Entry,
        kind: usize,
        [rows, slices]: [&Range<usize>; 2],
        strip: usize,
        extremes: &mut [f64; MOST_EXTREMES],
    ) -> u32 {
        let (Arguments { all, woken, traps, .. }, layout) = (self.arguments, self.layout);
        let call = Call {
            inputs: self.route.tables[0].as_ptr().cast(),
            outputs: self.route.tables[1].as_ptr().cast(),
            pitch: layout.pitch as isize,
            rows_per_slice: layout.counts[1] as isize,
            slices: [slices.start as isize, slices.end as isize],
            rows: [rows.start as isize, rows.end as isize],
            vectors: [0, all.strip_length(strip) as isize],
            first_vector: 64 * strip as isize,
            valid: [0, layout.counts[0] as i32],
            uniforms: self.uniforms[kind].results.as_ptr(),
            tables: self.tables.as_ptr(),
            coordinates: self.arguments.coordinates.each_ref().map(|each| each.as_ptr()),
            column_keys: self.arguments.column_keys.as_ptr(),
            todo: self.todo.unwrap_or(all).strip(strip).as_ptr(),
            woken: woken.address(all, strip),
            traps: traps.as_ptr().cast::<u64>().cast_mut(),
            extremes,
            libm: libm::call,
        };
        // SAFETY: the tables have every plane of the kernel's stencil, padded for whole vectors and
        // the reach round them; the masks and coordinates cover the slab; the uniforms and tables
        // are this kernel's. It writes only its own slices, in slots that nothing still reads.
        unsafe { entry(&call) }
    }

    #[cold]
    fn look_into(&self, result: u32, block: &Range<usize>) {
        let rows = self.layout.counts[1];
        if result & OVERRUN != 0 {
            self.has_failed.store(true, Relaxed);
            return self.search(block, !0);
        }
        let area = [0..0, 0..rows as isize, block.start as isize..block.end as isize];
        for (row, slice) in lines(&area) {
            let flags = self.arguments.traps[slice as usize * rows + row as usize].swap(0, Relaxed);
            if flags != 0 {
                self.search_rows(row..row + 1, &(slice as usize..slice as usize + 1), flags);
            }
        }
    }

    fn search(&self, slices: &Range<usize>, flags: u64) {
        self.search_rows(self.slab.held[1].clone(), slices, flags);
    }

    /// Interprets the own cells of the vectors that are flagged, modulo 64.
    fn search_rows(&self, rows: Range<isize>, slices: &Range<usize>, flags: u64) {
        let (slab, cells) = (self.slab, self.kernels.program.vector_cells as isize);
        let search = Search {
            inputs: self.inputs,
            is_init: false,
            process: self.process,
            grid: &slab.grid,
            report: self.report,
            read: &|field, at| self.input(field, at),
        };
        let slices =
            slab.held[2].start + slices.start as isize..slab.held[2].start + slices.end as isize;
        let run = |xs: Range<isize>| {
            let area = intersection(&[xs, rows.clone(), slices.clone()], &slab.own);
            if search.run(&area, self.has_failed.load(Relaxed)) {
                self.has_failed.store(true, Relaxed);
            }
        };
        if flags == !0 {
            return run(slab.own[0].clone());
        }
        let flagged =
            (0..self.arguments.all.per_row() as isize).filter(|at| flags >> (at % 64) & 1 == 1);
        flagged.for_each(|vector| run(vector * cells..(vector + 1) * cells));
    }

    fn input(&self, field: FieldId, [x, row, slice]: [isize; 3]) -> Bits {
        let Some(slice) = self.layout.source(slice - self.slab.held[2].start) else { return 0 };
        let (stored, plane) = (self.slab.fields[field].stored, &self.slab.fields[field].planes[0]);
        let padded = plane.padded.as_ref().expect("the stencil has what a routine reads");
        let bytes = plane.cell_bits / 8;
        let start = padded.positions[self.route.positions[0][field]][slice]
            .wrapping_add_signed(row * padded.pitch as isize + x * bytes as isize);
        let cell = |_| plane.current.part(start..start + bytes);
        get_cell(stored, cell, 0, self.inputs.model.field_type(field))
    }
}
