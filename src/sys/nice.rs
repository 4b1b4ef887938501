//! A low priority, for work in the background.

/// Makes the calling thread the nicest of the ordinary ones, whatever it inherited.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn lower_priority() -> std::io::Result<()> {
    use super::check;

    let priority: std::ffi::c_int = 0;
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

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn lower_priority() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
