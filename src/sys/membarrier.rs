//! What reclamation asks of the kernel: a fence on every thread, and a low priority.

pub(crate) use platform::*;

#[cfg(all(target_os = "linux", not(miri)))]
mod platform {
    use std::ffi::c_int;
    use std::io;

    use crate::sys::check;

    fn membarrier(command: c_int) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        check(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }).map(drop)
    }

    /// Signs the process up for `fence_all_threads`.
    pub(crate) fn register() -> io::Result<()> {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
    }

    /// Returns once every thread of the process has passed a full fence.
    pub(crate) fn fence_all_threads() -> io::Result<()> {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }

    /// Makes the calling thread the nicest of the ordinary ones, whatever it inherited.
    pub(crate) fn lower_priority() -> io::Result<()> {
        let priority: c_int = 0;
        // SAFETY: the kernel's `sched_param` is a single int. A raw call, since musl has no other.
        check(unsafe {
            libc::syscall(
                libc::SYS_sched_setscheduler,
                0,
                libc::SCHED_OTHER,
                &raw const priority,
            )
        })?;
        // SAFETY: the call takes no pointer. On Linux it applies to the calling thread alone.
        check(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) }).map(drop)
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod platform {
    pub(crate) use {
        unsupported as fence_all_threads, unsupported as lower_priority, unsupported as register,
    };

    pub(crate) fn unsupported() -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
