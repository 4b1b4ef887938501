//! Advice on the memory behind a table of timers.

use rustix::mm::{Advice, madvise};

/// From libc, since rustix needs `/proc` for this on kernels before 6.4.
pub(super) fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Maps the whole pages of a range that is about to be written, in one call instead of a fault for
/// each. Only a hint: the contents stay as they are, and kernels before 5.14 refuse it.
pub(crate) fn populate(start: *mut u8, bytes: usize) {
    let page = page_size();
    let skipped = start.align_offset(page);
    let whole = bytes.saturating_sub(skipped) / page * page;
    let first = start.wrapping_add(skipped).cast();
    // SAFETY: this advice changes no contents and no permissions, whatever the range.
    let _ = unsafe { madvise(first, whole, Advice::LinuxPopulateWrite) };
}
