//! What only Linux offers.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use memmap2::{Advice, MmapMut};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub use super::control_groups::memory_headroom;

/// Whether libraries are in ELF, with GNU's linker options and `LD_PRELOAD`.
pub const HAS_ELF: bool = true;
/// Whether a window needs `DISPLAY`.
pub const HAS_X11: bool = true;
/// The files that show a GPU: NVIDIA's, and others.
pub const CUDA_FILES: &[&str] = &["/dev/nvidiactl", "/dev/dxg"];
pub const OPENCL_FILES: &[&str] = &["/dev/kfd", "/dev/dri/renderD128"];

/// It is only advice, so it cannot fail.
pub fn prefer_huge_pages(map: &MmapMut) {
    let _ = map.advise(Advice::HugePage);
}

/// A file on no disk, and a path under which this process and its children can open it.
pub fn memory_file() -> io::Result<(File, PathBuf)> {
    let file = File::from(memfd_create("camelot", MemfdFlags::CLOEXEC)?);
    let path = fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string());
    Ok((file, path))
}

/// Tries to pin this thread and those that it starts, unless `cpus` is empty. Gives the processors
/// that it may then use, if the system tells.
pub fn pin_to(cpus: &[usize]) -> Option<Vec<usize>> {
    if !cpus.is_empty() {
        let mut wanted = CpuSet::new();
        cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| wanted.set(cpu));
        // It succeeds if any of them exists, so only the outcome tells.
        let _ = sched_setaffinity(None, &wanted);
    }
    let set = sched_getaffinity(None).unwrap_or_default();
    Some((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
}

/// Has this process killed when its parent ends.
pub fn end_with_parent() {
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
}

/// The size of the first processor's cache for data at this level.
pub fn cache_bytes(level: u32) -> Option<f64> {
    (0..5).find_map(|index| {
        let folder = format!("/sys/devices/system/cpu/cpu0/cache/index{index}");
        let read = |name: &str| fs::read_to_string(format!("{folder}/{name}")).ok();
        if read("level")?.trim().parse() != Ok(level) || read("type")?.trim() == "Instruction" {
            return None;
        }
        let kilobytes: u32 = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        (kilobytes > 0).then(|| 1024.0 * f64::from(kilobytes))
    })
}

/// For how long this thread has been ready to run, and has had to wait for a processor.
pub fn run_queue_seconds() -> Option<f64> {
    let figures = fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(figures.split(' ').nth(1)?.parse::<f64>().ok()? / 1e9)
}
