//! What a node asks of the system that it runs on.

use std::time::{Duration, Instant};

use camelot_engine::system::os;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};

use super::available_memory;
use crate::error::{Result, refuse};

/// Long enough to span several turns of the system's scheduler.
const CONTEST: Duration = Duration::from_millis(80);

/// What a node that is not computing could have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LoadSample {
    /// The part of the time for which its threads would run.
    pub cpu: f64,
    /// In bytes.
    pub memory: f64,
}

pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// For how long this thread has run.
pub fn thread_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Pins this thread and those that it starts, unless `cpus` is empty. Gives those that it may use.
pub fn keep_to(cpus: &[usize]) -> Result<Vec<usize>> {
    let Some(allowed) = os::pin_to(cpus).or(cpus.is_empty().then(Vec::new)) else {
        return refuse("only Linux can keep a node to its `cpus`");
    };
    match cpus.iter().find(|cpu| !allowed.contains(cpu)) {
        Some(cpu) => refuse(format!("its machine has no CPU {cpu} that it may use")),
        None => Ok(allowed),
    }
}

/// Looks at how busy the processors are. That cannot tell one rival from ten, so if they are busy
/// it competes for a moment, and sees what it gets.
pub fn sense(threads: usize) -> LoadSample {
    let (mut system, allowed) = (System::new(), keep_to(&[]).unwrap_or_default());
    system.refresh_cpu_usage();
    std::thread::sleep(MINIMUM_CPU_UPDATE_INTERVAL);
    system.refresh_cpu_usage();
    let own = system
        .cpus()
        .iter()
        .enumerate()
        .filter(|(index, _)| allowed.is_empty() || allowed.contains(index));
    let idle: f64 = own.map(|(_, cpu)| 1.0 - f64::from(cpu.cpu_usage()) / 100.0).sum();
    let threads = threads.max(1);
    let cpu = match idle / threads as f64 {
        free @ 0.85.. => free,
        _ => std::thread::scope(|scope| {
            let rivals: Vec<_> = (0..threads).map(|_| scope.spawn(compete)).collect();
            rivals.into_iter().filter_map(|rival| rival.join().ok()).sum::<f64>() / threads as f64
        }),
    };
    LoadSample { cpu: cpu.min(1.0), memory: available_memory() }
}

fn compete() -> f64 {
    let (start, before) = (Instant::now(), thread_seconds());
    while start.elapsed() < CONTEST {
        std::hint::spin_loop();
    }
    (thread_seconds() - before) / start.elapsed().as_secs_f64()
}
