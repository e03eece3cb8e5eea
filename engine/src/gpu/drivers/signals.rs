//! OpenCL's compilers are built on LLVM, which takes over signals when it first runs. Ctrl-C would
//! then end a run without its checkpoint.

use std::ptr::{null, null_mut};

use libc::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, sigaction};

/// Does the work, and then has signals handled as they were before.
pub fn keeping_handlers<T>(work: impl FnOnce() -> T) -> T {
    let handlers =
        [SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ].map(|signal| {
            // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
            unsafe {
                let mut action: sigaction = std::mem::zeroed();
                sigaction(signal, null(), &mut action);
                (signal, action)
            }
        });
    let outcome = work();
    for (signal, action) in handlers {
        // SAFETY: the action is the one that this signal has had.
        unsafe { sigaction(signal, &action, null_mut()) };
    }
    outcome
}
