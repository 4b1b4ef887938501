//! Advice on the memory behind a table of timers.

/// Maps the whole pages of a range that is about to be written, in one call instead of a fault for
/// each. Only a hint: the contents stay as they are, and kernels before 5.14 refuse it.
pub(crate) fn populate(start: *mut u8, bytes: usize) {
    // SAFETY: the call takes no pointer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let skipped = start.align_offset(page);
    let whole = bytes.saturating_sub(skipped) / page * page;
    let first = start.wrapping_add(skipped).cast();
    // SAFETY: this advice changes no contents and no permissions, whatever the range.
    unsafe { libc::madvise(first, whole, libc::MADV_POPULATE_WRITE) };
}
