//! The sizes of this processor's caches.

use std::sync::LazyLock;

/// In bytes. The first two are those of one core.
pub struct Caches {
    pub first: f64,
    pub second: f64,
    pub third: f64,
}

/// Where the system does not say, they are those of a usual processor.
pub static CACHES: LazyLock<Caches> = LazyLock::new(|| Caches {
    first: size_of_level(1).unwrap_or(32e3),
    second: size_of_level(2).unwrap_or(1e6),
    third: size_of_level(3).unwrap_or(32e6),
});

fn size_of_level(level: u32) -> Option<f64> {
    (0..5).find_map(|index| {
        let folder = format!("/sys/devices/system/cpu/cpu0/cache/index{index}");
        let read = |name: &str| std::fs::read_to_string(format!("{folder}/{name}")).ok();
        if read("level")?.trim().parse() != Ok(level) || read("type")?.trim() == "Instruction" {
            return None;
        }
        let kilobytes: u32 = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        (kilobytes > 0).then(|| 1024.0 * f64::from(kilobytes))
    })
}
