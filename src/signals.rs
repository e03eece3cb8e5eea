//! The signals that ask work to stop where it can be taken up again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camelot_run::Result;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR2};
use signal_hook::flag;

/// A flag that SIGUSR2 raises. A batch system sends that, perhaps while files are still loading.
pub fn early_stop() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    flag::register(SIGUSR2, stop.clone())?;
    Ok(stop)
}

/// From now on Ctrl-C and SIGTERM raise the flag too. A second one does not wait.
pub fn catch_interrupts(stop: &Arc<AtomicBool>) -> Result {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 130, stop.clone())?;
        flag::register(signal, stop.clone())?;
    }
    Ok(())
}
