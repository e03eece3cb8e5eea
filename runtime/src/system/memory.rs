//! The memory that this process can still take: what the machine has, within its job's limits.

use camelot_engine::system::os;
use sysinfo::{MemoryRefreshKind, System};

/// In bytes.
pub fn available_memory() -> f64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let limits = [os::memory_headroom(), slurm_limit()];
    limits.into_iter().flatten().fold(system.available_memory(), u64::min) as f64
}

/// What `--mem` has asked for. Slurm may enforce that without a control group; 0 means all.
fn slurm_limit() -> Option<u64> {
    let mebibytes: u64 = std::env::var("SLURM_MEM_PER_NODE").ok()?.parse().ok()?;
    (mebibytes > 0).then(|| mebibytes.saturating_mul(1 << 20))
}
