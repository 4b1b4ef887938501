//! Each setting in turn: ask the kernel, read it back, and explain a refusal.

use std::ffi::CString;
use std::hint::black_box;
use std::io;
use std::time::Duration;

use super::error::{confirm, invalid};
use super::{Error, Policy, Setting};
use crate::sys::sched;

pub(super) fn name(name: &str) -> Result<(), Error> {
    let attempt = || {
        if name.contains('\0') {
            return Err(invalid("it holds a NUL byte"));
        }
        let mut end = name.len().min(sched::NAME_LIMIT);
        while !name.is_char_boundary(end) {
            end -= 1;
        }
        sched::set_name(&CString::new(&name[..end])?)?;
        confirm(sched::name()? == name[..end])
    };
    attempt().map_err(|cause| Error::new(Setting::Name, format!("name a thread {name:?}"), cause))
}

pub(super) fn policy(policy: Policy) -> Result<(), Error> {
    let (number, priority) = policy.to_raw();
    let attempt = || {
        if policy.is_real_time() && !(1..=99).contains(&priority) {
            return Err(invalid("priorities run from 1 to 99"));
        }
        sched::set_policy(number, priority)?;
        confirm(Policy::current()? == policy)
    };
    attempt().map_err(|cause| {
        let error = Error::new(Setting::Policy, format!("set {policy}"), cause);
        match error.kind() {
            io::ErrorKind::PermissionDenied if policy.is_real_time() => error.remedy(format!(
                "grant CAP_SYS_NICE or raise RLIMIT_RTPRIO (`ulimit -r {priority}`), and in a \
                 container see that the cgroup has real-time runtime"
            )),
            io::ErrorKind::PermissionDenied => error.remedy("grant CAP_SYS_NICE"),
            _ => error,
        }
    })
}

pub(super) fn cpus(wanted: &[usize]) -> Result<(), Error> {
    let no_such = |cpu| invalid(format!("no such CPU: {cpu}"));
    let attempt = || {
        let first = wanted.first().ok_or_else(|| invalid("the list is empty"))?;
        sched::set_cpus(wanted).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidInput => no_such(first),
            _ => cause,
        })?;
        let granted = sched::cpus()?;
        match wanted.iter().find(|cpu| !granted.contains(cpu)) {
            Some(missing) => Err(no_such(missing)),
            None => confirm(granted == wanted),
        }
    };
    attempt().map_err(|cause| {
        Error::new(Setting::Cpus, format!("pin to CPUs {wanted:?}"), cause)
            .remedy("choose among the online CPUs (`lscpu`) that the process's cpuset allows")
    })
}

pub(super) fn timer_slack(slack: Duration) -> Result<(), Error> {
    // To the kernel, zero means the default of 50 µs.
    let slack = slack.max(Duration::from_nanos(1));
    let attempt = || {
        if Policy::current()?.is_real_time() {
            return Ok(());
        }
        sched::set_timer_slack(slack)?;
        confirm(sched::timer_slack()? == slack)
    };
    attempt().map_err(|cause| {
        let attempt = format!("set a timer slack of {slack:?}");
        Error::new(Setting::TimerSlack, attempt, cause)
    })
}

/// How much stack one call of [`touch_stack`] writes to.
const FRAME: usize = 16 << 10;

/// The stack that prefaulting `bytes` takes, with room for the frames' own overhead.
pub(super) fn stack_needed(bytes: usize) -> usize {
    bytes.saturating_add(bytes / 16 + 4 * FRAME)
}

pub(super) fn prefault_stack(bytes: usize) -> Result<(), Error> {
    let attempt = || {
        let (left, needed) = (sched::stack_left()?, stack_needed(bytes));
        if left < needed {
            return Err(invalid(format!("that takes {needed} and {left} are left")));
        }
        touch_stack(bytes.div_ceil(FRAME));
        Ok(())
    };
    attempt().map_err(|cause| {
        let attempt = format!("prefault {bytes} bytes of stack");
        Error::new(Setting::StackPrefault, attempt, cause)
            .remedy("raise `stack_size`, or RLIMIT_STACK for the main thread")
    })
}

#[inline(never)]
fn touch_stack(frames: usize) {
    let mut frame = [0u8; FRAME];
    black_box(&mut frame);
    if frames > 1 {
        touch_stack(frames - 1);
    }
    // Keeps this frame alive, so that the recursion does not become a loop.
    black_box(&mut frame);
}
