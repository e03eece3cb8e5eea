//! What stands in for `linux.rs` on other systems.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use memmap2::MmapMut;

pub const HAS_ELF: bool = false;
pub const HAS_X11: bool = false;
pub const CUDA_FILES: &[&str] = &[];
pub const OPENCL_FILES: &[&str] = &[];

pub fn memory_headroom() -> Option<u64> {
    None
}

pub fn prefer_huge_pages(_: &MmapMut) {}

pub fn memory_file() -> io::Result<(File, PathBuf)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn pin_to(_: &[usize]) -> Option<Vec<usize>> {
    None
}

/// A rank still ends when its heartbeat can no longer be written.
pub fn end_with_parent() {}

pub fn cache_bytes(_: u32) -> Option<f64> {
    None
}

pub fn run_queue_seconds() -> Option<f64> {
    None
}
