//! The signals that ask work to stop where it can be taken up again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use camelot_run::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use signal_hook::{flag, low_level};

/// Signals this close together count as one, since `timeout` signals both its child and its group.
const ONE_INTERRUPT: Duration = Duration::from_millis(300);

/// A flag that SIGUSR2 raises. A batch system sends that, perhaps while files are still loading.
pub fn early_stop() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    flag::register(SIGUSR2, stop.clone())?;
    Ok(stop)
}

/// From now on Ctrl-C, SIGTERM and a hang-up raise the flag too. A second Ctrl-C or SIGTERM does not
/// wait.
pub fn catch_interrupts(stop: &Arc<AtomicBool>) -> Result {
    // In nanoseconds since `start`: when the first signal came.
    static FIRST: AtomicU64 = AtomicU64::new(u64::MAX);
    let start = Instant::now();
    let exit_if_repeated = move || {
        let now = start.elapsed().as_nanos() as u64;
        if Duration::from_nanos(now.saturating_sub(FIRST.fetch_min(now, Ordering::Relaxed)))
            >= ONE_INTERRUPT
        {
            low_level::exit(130);
        }
    };
    for signal in [SIGINT, SIGTERM] {
        // SAFETY: reading the clock, an atomic operation and `_exit` are all safe in a handler.
        unsafe { low_level::register(signal, exit_if_repeated) }?;
        flag::register(signal, stop.clone())?;
    }
    // Under `nohup` the run must go on.
    if !is_ignored(SIGHUP) {
        flag::register(SIGHUP, stop.clone())?;
    }
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
