//! Safe wrappers over the operating system. The only place that calls libc or rustix.

pub(crate) mod cache;
#[cfg(feature = "timer")]
pub(crate) mod doorbell;
#[cfg(all(target_os = "linux", feature = "timer"))]
pub(crate) mod event;
#[cfg(feature = "timer")]
pub(crate) mod event_count;
#[cfg(any(feature = "channel", feature = "hazard"))]
pub(crate) mod fork;
#[cfg(any(feature = "channel", feature = "timer"))]
#[cfg(all(target_os = "linux", not(all(test, loom))))]
pub(crate) mod futex;
#[cfg(feature = "hazard")]
pub(crate) mod membarrier;
#[cfg(all(target_os = "linux", feature = "telemetry"))]
pub(crate) mod net;
#[cfg(any(feature = "channel", feature = "hazard"))]
pub(crate) mod nice;
#[cfg(feature = "channel")]
#[cfg(not(all(loom, feature = "loom", not(test))))]
#[cfg_attr(all(target_os = "linux", not(all(test, loom))), path = "park_linux.rs")]
pub(crate) mod park;
#[cfg(feature = "channel")]
#[cfg(all(loom, feature = "loom", not(test)))]
pub(crate) use crate::mock::waiting as park;
#[cfg(feature = "timer")]
#[cfg_attr(any(not(target_os = "linux"), miri), path = "sched_portable.rs")]
pub(crate) mod sched;
#[cfg(feature = "hazard")]
#[cfg_attr(
    any(not(target_os = "linux"), miri, all(test, loom)),
    path = "thread_key_portable.rs"
)]
pub(crate) mod thread_key;
#[cfg(all(target_os = "linux", target_env = "gnu", feature = "std", not(miri)))]
mod thread_locals;

/// Turns libc's "-1 and `errno`" into a `Result`.
#[cfg(target_os = "linux")]
#[cfg(any(feature = "channel", feature = "hazard"))]
#[cfg_attr(miri, allow(dead_code))]
fn check<N: PartialEq + From<i8>>(status: N) -> std::io::Result<N> {
    if status == N::from(-1) {
        Err(std::io::Error::last_os_error())
    } else {
        Ok(status)
    }
}
