//! The priority and the CPUs of the threads that work in the background. A new thread inherits
//! both, and behind a pinned real-time parent it would compete with that one, or never run.

// Each feature uses a part.
#![allow(dead_code)]

#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) use linux::*;

#[cfg(all(target_os = "linux", not(miri)))]
mod linux {
    use std::ffi::{c_int, c_ulong};
    use std::os::unix::thread::JoinHandleExt;
    use std::sync::OnceLock;
    use std::thread::JoinHandle;
    use std::{io, mem, process};

    use crate::sys::check;

    /// The most CPUs that Linux can be built for, so a mask of this size suits every kernel. The
    /// sets of libc and rustix hold only 1,024.
    pub(crate) const CPU_LIMIT: usize = 8192;
    pub(crate) const MASK_WORDS: usize = CPU_LIMIT / c_ulong::BITS as usize;
    pub(crate) type CpuMask = [c_ulong; MASK_WORDS];

    /// The CPUs of a thread of this process, by its id. Zero is the caller.
    pub(crate) fn cpus_of(thread: libc::pid_t) -> io::Result<CpuMask> {
        let mut mask: CpuMask = [0; MASK_WORDS];
        let (size, words) = (size_of::<CpuMask>(), mask.as_mut_ptr().cast());
        // SAFETY: the kernel writes no more than the size given.
        check(unsafe { libc::sched_getaffinity(thread, size, words) }).map(|_| mask)
    }

    /// The CPUs for ordinary work: those that the main thread had at the first call, which honours
    /// `taskset`. If that was a real-time thread its CPUs are its own, and so the answer is all.
    pub(crate) fn ordinary_cpus() -> &'static CpuMask {
        static CPUS: OnceLock<CpuMask> = OnceLock::new();
        CPUS.get_or_init(|| {
            let (main, mut priority): (_, c_int) = (process::id() as libc::pid_t, 0);
            // SAFETY: the kernel's `sched_param` is a single int. musl has only the raw call.
            unsafe { libc::syscall(libc::SYS_sched_getparam, main, &raw mut priority) };
            let own = cpus_of(main).ok().filter(|_| priority == 0);
            own.unwrap_or([!0; MASK_WORDS])
        })
    }

    /// Gives a thread that cannot have ended the ordinary policy and CPUs, as far as the system
    /// allows. Its parent does this, since it may keep the thread from running until then.
    pub(crate) fn release<T>(thread: &JoinHandle<T>) {
        let (thread, cpus) = (thread.as_pthread_t() as _, ordinary_cpus().as_ptr().cast());
        // SAFETY: the handle keeps the id valid, the mask has the size given, and `sched_param`
        // holds only integers.
        unsafe {
            libc::pthread_setaffinity_np(thread, size_of::<CpuMask>(), cpus);
            libc::pthread_setschedparam(thread, libc::SCHED_OTHER, &mem::zeroed());
        }
    }

    /// Makes the calling thread the nicest of the ordinary ones, once it has been released.
    pub(crate) fn lower_priority() -> io::Result<()> {
        // SAFETY: the call takes no pointer. On Linux it applies to the calling thread alone.
        check(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) }).map(drop)
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn release<T>(_: &std::thread::JoinHandle<T>) {}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn lower_priority() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
