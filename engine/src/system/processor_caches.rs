//! The sizes of this processor's caches.

use std::sync::LazyLock;

use super::os;

/// In bytes. The first two are those of one core.
pub struct Caches {
    pub first: f64,
    pub second: f64,
    pub third: f64,
}

/// Where the system does not say, they are those of a usual processor.
pub static CACHES: LazyLock<Caches> = LazyLock::new(|| Caches {
    first: os::cache_bytes(1).unwrap_or(32e3),
    second: os::cache_bytes(2).unwrap_or(1e6),
    third: os::cache_bytes(3).unwrap_or(32e6),
});
