//! All that camelot does differently on Linux and on other systems, such as macOS. The rest of the
//! program needs only POSIX. Both files here offer the same names.

#[cfg(target_os = "linux")]
mod control_groups;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "posix.rs")]
mod this_system;

pub use self::this_system::*;
