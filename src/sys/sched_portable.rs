//! The interface of `sched.rs` off Linux and under Miri. A thread counts as an ordinary one that may
//! run on any CPU, and asking for anything else is `Unsupported`.

use std::ffi::{CStr, c_int};
use std::time::Duration;
use std::{io, thread};

pub(crate) const SCHED_OTHER: c_int = 0;
pub(crate) const SCHED_FIFO: c_int = 1;
pub(crate) const SCHED_RR: c_int = 2;

/// std keeps the whole name.
pub(crate) const NAME_LIMIT: usize = usize::MAX;

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "only Linux supports it",
    ))
}

fn unsupported_unless(in_force: bool) -> io::Result<()> {
    if in_force { Ok(()) } else { unsupported() }
}

pub(crate) fn name() -> io::Result<String> {
    Ok(thread::current().name().unwrap_or_default().to_owned())
}

/// std names a thread only as it starts.
pub(crate) fn set_name(wanted: &CStr) -> io::Result<()> {
    unsupported_unless(name()?.as_bytes() == wanted.to_bytes())
}

pub(crate) fn policy() -> io::Result<(c_int, c_int)> {
    Ok((SCHED_OTHER, 0))
}

pub(crate) fn set_policy(policy: c_int, _priority: c_int) -> io::Result<()> {
    unsupported_unless(policy == SCHED_OTHER)
}

pub(crate) fn cpus() -> io::Result<Vec<usize>> {
    Ok((0..thread::available_parallelism()?.get()).collect())
}

pub(crate) fn set_cpus(wanted: &[usize]) -> io::Result<()> {
    unsupported_unless(cpus()? == wanted)
}

pub(crate) fn timer_slack() -> io::Result<Duration> {
    Ok(Duration::ZERO)
}

pub(crate) fn set_timer_slack(_slack: Duration) -> io::Result<()> {
    unsupported()
}

pub(crate) fn stack_left() -> io::Result<usize> {
    unsupported()
}

pub(crate) fn lock_memory() -> io::Result<()> {
    unsupported()
}

pub(crate) fn unlock_memory() -> io::Result<()> {
    unsupported()
}

pub(crate) fn stack_is_locked() -> bool {
    false
}
