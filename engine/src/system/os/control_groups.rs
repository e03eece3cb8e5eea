//! The memory that Linux's control groups leave to this process.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The names that a version of control groups has for the accounts of memory.
struct CgroupFiles {
    /// Above `memory.high` a process is not killed, but it all but stops.
    limits: &'static [&'static str],
    usage: &'static str,
    /// The lines of `memory.stat` for cached files, which give way to a process.
    reclaimable: [&'static str; 2],
}

const VERSION_1: CgroupFiles = CgroupFiles {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: CgroupFiles = CgroupFiles {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
};

/// The least that is left in this process's control group and those above it. Slurm limits the
/// job's group, and runs its processes some levels further down.
pub fn memory_headroom() -> Option<u64> {
    let memberships = read_to_string("/proc/self/cgroup").ok()?;
    let mounts = read_to_string("/proc/self/mountinfo").ok()?;
    let groups = mounts.lines().filter_map(|mount| own_group(mount, &memberships));
    let least = groups.filter_map(|(top, group, files)| {
        let levels = group.ancestors().take_while(|level| level.starts_with(top));
        levels.filter_map(|level| headroom(level, files)).min()
    });
    least.min()
}

/// For a line of `mountinfo` that accounts for memory: where it is mounted, the folder there of
/// this process's group, and the names of its files.
fn own_group<'a>(
    mount: &'a str,
    memberships: &str,
) -> Option<(&'a Path, PathBuf, &'static CgroupFiles)> {
    let (places, kind) = mount.split_once(" - ")?;
    let (controller, files) = match kind.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", &VERSION_2),
        ["cgroup", _, options] if lists(options, "memory") => ("memory", &VERSION_1),
        _ => return None,
    };
    let group = memberships.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller).then_some(Path::new(group))
    })?;
    // A container may see only a branch of the tree, which starts at `root`.
    let mut places = places.split(' ').skip(3).map(Path::new);
    let (root, top) = (places.next()?, places.next()?);
    Some((top, top.join(group.strip_prefix(root).ok()?), files))
}

fn lists(list: &str, word: &str) -> bool {
    list.split(',').any(|each| each == word)
}

/// `None` for a group without a limit.
fn headroom(group: &Path, files: &CgroupFiles) -> Option<u64> {
    let number = |name: &str| read_to_string(group.join(name)).ok()?.trim().parse::<u64>().ok();
    let limit = files.limits.iter().filter_map(|name| number(name)).min()?;
    let statistics = read_to_string(group.join("memory.stat")).unwrap_or_default();
    let reclaimable: u64 = statistics
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(name, _)| files.reclaimable.contains(name))
        .filter_map(|(_, bytes)| bytes.parse::<u64>().ok())
        .sum();
    Some(limit.saturating_sub(number(files.usage).unwrap_or(0).saturating_sub(reclaimable)))
}
