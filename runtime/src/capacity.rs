//! Refuses, before anything is allocated, a run that this machine cannot hold.

use carpet_lang::World;
use carpet_lang::ir::Model;
use carpet_lang::limits::AXIS_LENGTH;
use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Result, refuse};
use crate::kernel::widest_vectors;
use crate::simulation::Options;

const MOST_THREADS: usize = 1024;
/// A grid smaller than this is not worth asking the system about.
const SURELY_FITS: f64 = 64e6;

pub fn check(model: &Model, world: &World, options: &Options) -> Result<()> {
    if world.size.iter().any(|size| !(1..=AXIS_LENGTH).contains(size)) {
        return refuse(format!("a grid has from 1 to {AXIS_LENGTH} cells along each axis"));
    }
    if options.target.vectors > widest_vectors() {
        return refuse(format!("this processor has no {}", options.target.vectors));
    }
    if options.shares.iter().any(|share| !(0.0..1e100).contains(share))
        || options.shares.iter().sum::<f64>() == 0.0
    {
        return refuse("shares cannot be negative, and one must be above 0");
    }
    if !(1..=MOST_THREADS).contains(&options.threads.saturating_mul(options.shares.len())) {
        return refuse(format!(
            "one machine takes from 1 to {MOST_THREADS} threads over all its nodes"
        ));
    }
    let needed = needed_bytes(model, world);
    if needed > SURELY_FITS {
        let mut system = System::new();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        let available = system.available_memory().min(allowed) as f64;
        if needed > available {
            let (size, needed, available) =
                (model.show_size(world.size), show_bytes(needed), show_bytes(available));
            return refuse(format!(
                "a grid of {size} needs {needed} of memory, and {available} is available"
            ));
        }
    }
    Ok(())
}

/// Every field once, and those that are updated twice.
fn needed_bytes(model: &Model, world: &World) -> f64 {
    let programs =
        [true, false].map(|is_init| carpet_lang::Program::interpreted(model, world, is_init));
    let is_written = |field: &usize| programs.iter().any(|program| program.writes(*field));
    let bytes = (0..model.field_count())
        .map(|field| model.field_type(field).bytes() << usize::from(is_written(&field)));
    world.size.iter().fold(bytes.sum::<usize>() as f64, |bytes, &size| bytes * size as f64)
}

fn show_bytes(bytes: f64) -> String {
    let units = ["MB", "GB", "TB", "PB"];
    let unit = ((bytes.log10() / 3.0) as usize).clamp(2, 5);
    format!("{:.1} {}", bytes / 1000f64.powi(unit as i32), units[unit - 2])
}
