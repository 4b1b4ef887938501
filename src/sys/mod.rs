//! Safe wrappers over the operating system. The only place that calls libc or rustix.

pub(crate) mod cache;
#[cfg(feature = "timer")]
#[cfg_attr(any(not(target_os = "linux"), miri), path = "clock_portable.rs")]
pub(crate) mod clock;
#[cfg(feature = "timer")]
pub(crate) mod doorbell;
#[cfg(all(target_os = "linux", feature = "timer"))]
pub(crate) mod event;
#[cfg(feature = "timer")]
pub(crate) mod event_count;
pub(crate) mod fork;
#[cfg(all(target_os = "linux", not(all(test, loom))))]
pub(crate) mod futex;
pub(crate) mod membarrier;
#[cfg(all(target_os = "linux", feature = "telemetry"))]
pub(crate) mod net;
pub(crate) mod nice;
#[cfg(not(all(loom, feature = "loom", not(test))))]
#[cfg_attr(all(target_os = "linux", not(all(test, loom))), path = "park_linux.rs")]
pub(crate) mod park;
#[cfg(all(loom, feature = "loom", not(test)))]
pub(crate) use crate::mock::waiting as park;
#[cfg(feature = "timer")]
#[cfg_attr(any(not(target_os = "linux"), miri), path = "sched_portable.rs")]
pub(crate) mod sched;
#[cfg_attr(
    any(not(target_os = "linux"), miri, all(test, loom)),
    path = "thread_key_portable.rs"
)]
pub(crate) mod thread_key;

/// Turns libc's "-1 and `errno`" into a `Result`.
#[cfg(target_os = "linux")]
fn check<N: PartialEq + From<i8>>(status: N) -> std::io::Result<N> {
    if status == N::from(-1) {
        Err(std::io::Error::last_os_error())
    } else {
        Ok(status)
    }
}
