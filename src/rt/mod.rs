//! Real-time set-up: priority, CPU affinity, timer slack, stack prefaulting and memory locking.
//!
//! A [`ThreadConfig`] applies to the current thread, to a new one, or to a scheduler's threads.
//! Each setting is read back from the kernel. One that did not take effect is an [`Error`] that
//! names the setting and the remedy; carrying on without it is an explicit choice.
//!
//! Off Linux a new thread takes a name and a stack size, and the other settings are refused as
//! `Unsupported`.
//!
//! ```
//! use hazq::rt::ThreadConfig;
//!
//! let config = ThreadConfig::new().name("control").fifo(80).prefault_stack(256 << 10);
//! match config.spawn(|| "ran at priority 80") {
//!     Ok(thread) => println!("{}", thread.join().unwrap()),
//!     // "cannot set SCHED_FIFO priority 80: ...; grant CAP_SYS_NICE or raise RLIMIT_RTPRIO ..."
//!     Err(refusal) => eprintln!("{refusal}"),
//! }
//! ```

mod apply;
mod config;
mod error;
mod settings;

pub use config::{JoinHandle, ThreadConfig};
pub(crate) use error::invalid;
pub use error::{Error, Setting};
pub use settings::{Policy, Report, Settings};

use crate::sys::sched;

/// Locks all of the process's memory, present and future, so that none is paged out.
///
/// Without `CAP_IPC_LOCK`, later allocations and thread stacks count against `RLIMIT_MEMLOCK` and
/// fail once it is reached: set that limit to `unlimited`.
///
/// ```no_run
/// hazq::rt::lock_memory()?;
/// # Ok::<(), hazq::rt::Error>(())
/// ```
pub fn lock_memory() -> Result<(), Error> {
    let refused = |cause| Error::new(Setting::MemoryLock, "lock the process's memory", cause);
    sched::lock_memory().map_err(|cause| {
        refused(cause).remedy("grant CAP_IPC_LOCK or raise RLIMIT_MEMLOCK (`ulimit -l unlimited`)")
    })?;
    error::confirm(sched::stack_is_locked()).map_err(refused)
}

/// Undoes [`lock_memory`].
pub fn unlock_memory() -> Result<(), Error> {
    sched::unlock_memory()
        .map_err(|cause| Error::new(Setting::MemoryLock, "unlock the process's memory", cause))
}
