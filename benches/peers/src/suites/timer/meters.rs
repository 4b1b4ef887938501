//! What the system says about this process, and a timerfd with nothing around it.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::Duration;

/// The CPU time of all threads so far.
pub fn cpu_time() -> Duration {
    // SAFETY: it holds only integers.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How often the threads other than this one have gone to sleep.
pub fn sleeps_of_others() -> i64 {
    let sleeps = |who| {
        // SAFETY: it holds only integers.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: `usage` is valid for the write.
        unsafe { libc::getrusage(who, &mut usage) };
        usage.ru_nvcsw
    };
    sleeps(libc::RUSAGE_SELF) - sleeps(libc::RUSAGE_THREAD)
}

/// The bytes that the allocator has handed out, with its own overhead.
pub fn allocated() -> usize {
    // SAFETY: the call has no conditions.
    let info = unsafe { libc::mallinfo2() };
    info.uordblks + info.hblkhd
}

pub struct BareTimer(File);

impl BareTimer {
    pub const NAME: &str = "bare timerfd";

    pub fn new() -> Self {
        // SAFETY: the call takes no pointer.
        let fd = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) };
        assert!(fd >= 0);
        // SAFETY: the descriptor is new and ours.
        Self(unsafe { File::from_raw_fd(fd) })
    }

    /// Expires after `delay`, and then after each `interval` unless that is zero.
    pub fn arm(&self, delay: Duration, interval: Duration) {
        let [it_value, it_interval] = [delay, interval].map(|time| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().into(),
        });
        let setting = libc::itimerspec {
            it_value,
            it_interval,
        };
        // SAFETY: `setting` is valid for the read, and the old setting may be null.
        unsafe { libc::timerfd_settime(self.0.as_raw_fd(), 0, &setting, std::ptr::null_mut()) };
    }

    /// Blocks until it has expired, and returns how many times.
    pub fn wait(&self) -> u32 {
        let mut count = [0; 8];
        (&self.0).read_exact(&mut count).unwrap();
        u64::from_ne_bytes(count) as u32
    }
}
