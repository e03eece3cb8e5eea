//! Chooses how many steps a sweep takes, and how many of them one launch. Only speed depends on it.
//!
//! A sweep ends with a trip to the host. A launch reads and writes every cell once, however many
//! steps it takes, but each further step widens the margins that its tiles compute twice.

use camelot_codegen::gpu::GpuProgram;
use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

use super::drivers::GpuInfo;
use crate::job::Job;

const STEP_COUNTS: [usize; 9] = [1, 2, 4, 8, 12, 16, 32, 64, 128];
/// In seconds: a launch, a trip to the host, and a copy of some bytes.
const LAUNCH: f64 = 5e-6;
const TRIP: f64 = 25e-6;
const COPY: f64 = 10e-6;
const BUS_BYTES_PER_SECOND: f64 = 8e9;
/// The part of a device's memory that planes may take.
const USABLE_MEMORY: f64 = 0.95;
/// A longer sweep would keep the window waiting.
const LONGEST_SWEEP: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The most steps in a sweep.
    pub fused: usize,
    /// The most steps in a launch.
    pub per_launch: usize,
}

impl GpuInfo {
    /// A guess from its multiprocessors and their clock.
    pub fn instructions_per_second(&self) -> f64 {
        self.units as f64 * self.hertz * if self.is_processor { 2.0 } else { 64.0 }
    }

    /// GPUs of all sizes have about a byte for five instructions.
    fn bytes_per_second(&self) -> f64 {
        self.instructions_per_second() / if self.is_processor { 0.5 } else { 5.0 }
    }
}

/// For each number of steps in a sweep, the seconds that a step is thought to take with every cell
/// awake, and the best schedule.
pub fn candidates(gpu: &GpuProgram, info: &GpuInfo, job: &Job) -> Vec<(f64, Schedule)> {
    let (program, grid) = (&gpu.program, job.grid);
    let sides = if job.boxes > 1 { 2 } else { 0 };
    let halo_rows = |fused: usize| sides * fused * program.step_reach()[grid.cut];
    let written = FieldId::enumerate(&program.storage).filter(|it| program.writes(it.0));
    let (planes, bits) = written
        .fold((0, 0), |sum, (_, it)| (sum.0 + it.planes(), sum.1 + it.planes() * it.cell_bits()));
    let best_with = |fused: usize| {
        let cells = ((job.extent[grid.cut] + halo_rows(fused) / 2) * grid.cross_section()) as f64;
        let halo_bytes = (halo_rows(fused) * grid.cross_section() * bits / 8) as f64;
        let exchange = 2.0 * ((sides * planes) as f64 * COPY + halo_bytes / BUS_BYTES_PER_SECOND);

        let options = (1..=fused).filter_map(|per_launch| {
            let launches = fused.div_ceil(per_launch);
            let per_launch = fused.div_ceil(launches);
            let launch = launch_seconds(gpu, info, cells, per_launch)?;
            Some((
                (TRIP + exchange + launches as f64 * launch) / fused as f64,
                Schedule { fused, per_launch },
            ))
        });
        options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("single steps always fit")
    };
    // A halo as deep as the grid would only repeat it.
    let is_shallow = |fused: usize| halo_rows(fused) <= 2 * grid.size[grid.cut] as usize;
    let all_bits: usize = program.storage.iter().map(|it| it.planes() * it.cell_bits()).sum();
    let bytes = |fused: usize| {
        (job.extent[grid.cut] + halo_rows(fused)) * grid.cross_section() / 8 * (all_bits + 2 * bits)
    };
    let fits = |&fused: &usize| {
        fused == 1 || is_shallow(fused) && bytes(fused) as f64 <= USABLE_MEMORY * info.memory as f64
    };
    let is_short = |(seconds, it): &(f64, Schedule)| {
        it.fused <= 16 || seconds * it.fused as f64 <= LONGEST_SWEEP
    };
    match job.tuning.fuse {
        Some(most) => (1..=most.min(256)).rfind(fits).map(best_with).into_iter().collect(),
        None => STEP_COUNTS.into_iter().filter(fits).map(best_with).filter(is_short).collect(),
    }
}

/// For so many steps in one launch, or for a single step in a launch for each process.
fn launch_seconds(gpu: &GpuProgram, info: &GpuInfo, cells: f64, steps: usize) -> Option<f64> {
    let program = &gpu.program;
    let bytes = |is_counted: &dyn Fn(FieldId) -> bool| {
        let fields = FieldId::enumerate(&program.storage).filter(|it| is_counted(it.0));
        cells * fields.map(|(_, it)| it.planes() * it.cell_bits()).sum::<usize>() as f64 / 8.0
    };
    // A word of 64 cells takes two instructions for each gate.
    let threads = if program.vector_cells > 1 { cells / 32.0 } else { cells };
    let time = |bytes: f64, instructions: f64| {
        LAUNCH
            + (bytes / info.bytes_per_second())
                .max(threads * instructions / info.instructions_per_second())
    };
    if steps == 1 {
        let each = program.kernels.iter().map(|kernel| {
            let moved = bytes(&|it| kernel.stencil.reads.contains(&it))
                + bytes(&|it| kernel.stencil.writes.contains(&it));
            time(moved, kernel.single.as_ref().map_or(0, |it| it.cost) as f64)
        });
        return Some(each.sum());
    }
    let (tile, middle) = (gpu.fused_tile?, gpu.fused_middle(steps)?);
    let loaded = (0..3).map(|axis| tile[axis] as f64 / middle[axis] as f64).product::<f64>();
    let moved = loaded * bytes(&|it| program.touches(it)) + bytes(&|it| program.writes(it));
    Some(time(moved, (1.0 + loaded) / 2.0 * (steps * program.dense_cost()) as f64))
}
