//! How the kernel runs the calling thread, and memory locking.

use std::ffi::{CStr, c_int, c_ulong};
use std::io;
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::time::Duration;

use rustix::io::Errno;
use rustix::mm::{MlockAllFlags, MsyncFlags, mlockall, msync, munlockall};
use rustix::process::{Resource, getpid, getrlimit};

use super::check;
use super::nice::{CPU_LIMIT, CpuMask, MASK_WORDS, cpus_of, ordinary_cpus};

pub(crate) use libc::{SCHED_FIFO, SCHED_OTHER, SCHED_RR};

/// The longest thread name that the kernel keeps, in bytes.
pub(crate) const NAME_LIMIT: usize = 15;

const WORD_BITS: usize = c_ulong::BITS as usize;

/// The pthread functions return their error rather than set `errno`.
fn check_pthread(status: c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

pub(crate) fn name() -> io::Result<String> {
    let mut name = [0u8; NAME_LIMIT + 1];
    // SAFETY: the kernel writes at most 16 bytes.
    check(unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) })?;
    let name = CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    Ok(name.to_string_lossy().into_owned())
}

pub(crate) fn set_name(name: &CStr) -> io::Result<()> {
    // SAFETY: the kernel reads up to the string's terminator.
    check(unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) }).map(drop)
}

/// The policy with its flags. A raw system call, since glibc's `pthread_getschedparam` answers
/// from a cache and musl does not implement `sched_getscheduler`.
fn policy_and_flags() -> io::Result<c_int> {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::syscall(libc::SYS_sched_getscheduler, 0) }).map(|policy| policy as c_int)
}

/// The scheduling policy and the real-time priority.
pub(crate) fn policy() -> io::Result<(c_int, c_int)> {
    let mut priority: c_int = 0;
    // SAFETY: the kernel's `sched_param` is a single int.
    check(unsafe { libc::syscall(libc::SYS_sched_getparam, 0, &raw mut priority) })?;
    Ok((policy_and_flags()? & !libc::SCHED_RESET_ON_FORK, priority))
}

pub(crate) fn set_policy(policy: c_int, priority: c_int) -> io::Result<()> {
    // Noted first, since the caller may be the main thread.
    ordinary_cpus();
    // Kept, because clearing this flag takes a privilege of its own.
    let flags = policy_and_flags()? & libc::SCHED_RESET_ON_FORK;
    // SAFETY: `sched_param` holds only integers.
    let mut parameters: libc::sched_param = unsafe { mem::zeroed() };
    parameters.sched_priority = priority;
    // SAFETY: the thread is the caller, and `parameters` outlives the call.
    check_pthread(unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), policy | flags, &parameters)
    })
}

/// The CPUs that the thread may run on, in ascending order.
pub(crate) fn cpus() -> io::Result<Vec<usize>> {
    let mask = cpus_of(0)?;
    let is_set = |cpu: &usize| mask[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1 == 1;
    Ok((0..CPU_LIMIT).filter(is_set).collect())
}

/// Leaves out the CPUs that the thread cannot have, and fails only if none is left.
pub(crate) fn set_cpus(cpus: &[usize]) -> io::Result<()> {
    // As in `set_policy`.
    ordinary_cpus();
    let mut mask: CpuMask = [0; MASK_WORDS];
    for cpu in cpus.iter().filter(|&&cpu| cpu < CPU_LIMIT) {
        mask[cpu / WORD_BITS] |= 1 << (cpu % WORD_BITS);
    }
    // SAFETY: the kernel reads no more than the size given.
    check(unsafe { libc::sched_setaffinity(0, size_of::<CpuMask>(), mask.as_ptr().cast()) })
        .map(drop)
}

/// A raw system call, since the `prctl` of libc and of rustix cuts the result to an int: two
/// seconds of slack.
fn slack_control(option: c_int, nanos: c_ulong) -> io::Result<c_ulong> {
    let unused: c_ulong = 0;
    // SAFETY: neither of the slack options takes a pointer.
    let status = unsafe { libc::syscall(libc::SYS_prctl, option, nanos, unused, unused, unused) };
    check(status).map(|nanos| nanos as c_ulong)
}

pub(crate) fn timer_slack() -> io::Result<Duration> {
    slack_control(libc::PR_GET_TIMERSLACK, 0).map(|nanos| Duration::from_nanos(nanos as _))
}

/// Zero restores the thread's default.
pub(crate) fn set_timer_slack(slack: Duration) -> io::Result<()> {
    let nanos = c_ulong::try_from(slack.as_nanos()).map_err(|_| io::ErrorKind::InvalidInput)?;
    slack_control(libc::PR_SET_TIMERSLACK, nanos).map(drop)
}

/// Roughly how many bytes of stack lie below the caller's frame.
pub(crate) fn stack_left() -> io::Result<usize> {
    // Other C libraries give the size that the main thread's stack has grown to so far.
    if let Some(left) = (!cfg!(target_env = "gnu")).then(main_stack_left).flatten() {
        return Ok(left);
    }
    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the thread is the caller, and the call initialises `attributes`.
    check_pthread(unsafe { libc::pthread_getattr_np(libc::pthread_self(), attributes) })?;
    let (mut lowest, mut size) = (ptr::null_mut(), 0);
    // SAFETY: `attributes` was initialised above.
    let status = unsafe { libc::pthread_attr_getstack(attributes, &mut lowest, &mut size) };
    // SAFETY: `attributes` was initialised above, and is not used again.
    unsafe { libc::pthread_attr_destroy(attributes) };
    check_pthread(status)?;
    Ok(attributes.addr().wrapping_sub(lowest.addr()).min(size))
}

/// By how much `RLIMIT_STACK` lets the main thread's stack grow, if the caller is on that stack.
fn main_stack_left() -> Option<usize> {
    // SAFETY: the call takes no argument.
    if unsafe { libc::syscall(libc::SYS_gettid) } as c_int != getpid().as_raw_nonzero().get() {
        return None;
    }
    // The kernel puts the program's path at the very top.
    // SAFETY: the call takes no pointer.
    let path = unsafe { libc::getauxval(libc::AT_EXECFN) } as usize;
    let top = path.checked_add(libc::PATH_MAX as usize)?;
    let here = (&raw const top).addr();
    let limit = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX);
    let limit = usize::try_from(limit).unwrap_or(usize::MAX).min(top);
    limit.checked_sub(top.checked_sub(here)?)
}

pub(crate) fn lock_memory() -> io::Result<()> {
    Ok(mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE)?)
}

pub(crate) fn unlock_memory() -> io::Result<()> {
    Ok(munlockall()?)
}

/// Whether the caller's stack is locked. Needs no `/proc`: `msync` refuses to invalidate a locked
/// page.
pub(crate) fn stack_is_locked() -> bool {
    // SAFETY: the call takes no pointer. rustix needs `/proc` for this on kernels before 6.4.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize };
    let page = (&raw const page_size).map_addr(|address| address & !(page_size - 1));
    // SAFETY: the page is mapped, and on anonymous memory the call changes nothing.
    unsafe { msync(page.cast_mut().cast(), 1, MsyncFlags::INVALIDATE) == Err(Errno::BUSY) }
}
