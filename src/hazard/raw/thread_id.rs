//! Tells threads apart, with no registration and nothing to undo when they exit.
//!
//! A stackful coroutine may move to another thread between two calls, so an id is read afresh each
//! time, in a way that the compiler cannot merge with an earlier reading.

/// An even number, not 0, that no other living thread has. `None` without `std`.
///
/// It is the address of memory that the thread owns. So a thread can get the id of one that has
/// exited, and all that one did then happens before it, as the memory was freed in between.
#[inline(always)]
pub(crate) fn thread_id() -> Option<usize> {
    match thread_pointer() {
        #[cfg(feature = "std")]
        None => Some(thread_local_id()),
        pointer => pointer,
    }
}

/// A number, not 0, that usually differs between threads and stays the same for each. It reads no
/// thread-local, whose first use may allocate.
#[inline(always)]
pub(crate) fn caller_key() -> usize {
    match thread_pointer() {
        Some(id) => id,
        None => {
            let on_stack = core::mem::MaybeUninit::<u8>::uninit();
            (on_stack.as_ptr().addr() >> 16) + 1
        }
    }
}

/// The id, if one instruction gives it: the address of the thread's control block.
#[inline(always)]
pub(crate) fn thread_pointer() -> Option<usize> {
    // Spaced so that a model's first two threads hash to different halves of a table.
    #[cfg(all(test, loom))]
    return Some(4 * crate::sync::thread::number() + 2);

    #[cfg(all(feature = "std", target_os = "linux"))]
    #[cfg(not(any(miri, hazq_tsan, all(test, loom))))]
    {
        #[allow(unused_macros)]
        macro_rules! read {
            ($instruction:literal) => {{
                let pointer: usize;
                // SAFETY: the ELF ABI keeps the pointer there, and the instruction only reads it.
                unsafe {
                    core::arch::asm!($instruction, out(reg) pointer, options(nomem, nostack, preserves_flags));
                }
                return Some(pointer);
            }};
        }
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
        read!("mov {}, fs:0");
        #[cfg(target_arch = "x86")]
        read!("mov {}, gs:0");
        #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
        read!("mrs {}, tpidr_el0");
    }
    #[allow(unreachable_code)]
    None
}

#[cfg(feature = "std")]
#[inline(never)]
fn thread_local_id() -> usize {
    use core::cell::Cell;
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    std::thread_local! {
        static OWN: Cell<usize> = const { Cell::new(0) };
    }
    // Volatile, so that no two calls are merged.
    // SAFETY: only this thread writes there.
    let read = |own: &Cell<usize>| unsafe { own.as_ptr().read_volatile() };
    let id = |own: &Cell<usize>| match read(own) {
        // ThreadSanitizer does not see libc pass a thread's memory on, so there no id is reused.
        0 if cfg!(hazq_tsan) => {
            static NEXT: AtomicUsize = AtomicUsize::new(2);
            own.set(NEXT.fetch_add(2, Relaxed));
            own.get()
        }
        0 => own.as_ptr().addr(),
        number => number,
    };
    OWN.with(id)
}
