//! Threads, temporary files, the user's cache and the processor's, and the operating system.

mod cache;
pub(crate) mod kernel_cache;
pub mod os;
mod pool;
mod processor_caches;
mod temporary;

pub use self::cache::{is_first_mention, private_folder};

pub use self::pool::{ThreadPool, receive, receive_within, spawn};
pub(crate) use self::processor_caches::CACHES;
pub use self::temporary::{
    LASTING_PREFIX, MemoryFile, SHARED_MEMORY, TemporaryFolder, remove_abandoned_folders,
    temporary_folders_in,
};

/// Locks a mutex of threads that work together. A panic under it has already ended that work.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
