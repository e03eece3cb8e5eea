//! The signals that ask work to stop where it can be taken up again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use camelot_run::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use signal_hook::flag;
use signal_hook::iterator::Signals;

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
    let is_impatient = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 130, is_impatient.clone())?;
        flag::register(signal, stop.clone())?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals.forever().next();
        std::thread::sleep(ONE_INTERRUPT);
        is_impatient.store(true, Ordering::Relaxed);
    });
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
