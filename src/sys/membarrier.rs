//! A fence on every thread of the process.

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
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod platform {
    pub(crate) use {unsupported as fence_all_threads, unsupported as register};

    pub(crate) fn unsupported() -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
