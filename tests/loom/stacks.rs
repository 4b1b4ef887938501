//! Keeps the stacks of loom's threads from one execution to the next.
//!
//! Loom maps and unmaps them each time, which is up to half of a model's time, and has no setting
//! for that. So the test binary defines the two calls itself.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

#[derive(Clone, Copy)]
struct Stack {
    address: *mut c_void,
    len: usize,
    is_free: bool,
}

thread_local! {
    static STACKS: [Cell<Option<Stack>>; loom::MAX_THREADS] =
        const { [const { Cell::new(None) }; loom::MAX_THREADS] };
}

/// Marks the first stack that `matches` as free or not, and returns its address.
fn mark(is_free: bool, matches: impl Fn(Stack) -> bool) -> Option<*mut c_void> {
    STACKS.with(|places| {
        places.iter().find_map(|place| {
            let stack = place.get().filter(|&stack| matches(stack))?;
            place.set(Some(Stack { is_free, ..stack }));
            Some(stack.address)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    hint: *mut c_void,
    len: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    // SAFETY: the caller's contract is that of libc's other name for this call.
    let map = || unsafe { libc::mmap64(hint, len, protection, flags, file, offset) };
    if flags & libc::MAP_STACK == 0 {
        return map();
    }
    mark(false, |stack| stack.is_free && stack.len == len).unwrap_or_else(|| {
        let (address, is_free) = (map(), false);
        let stack = (address != libc::MAP_FAILED).then_some(Stack {
            address,
            len,
            is_free,
        });
        STACKS.with(|places| {
            if let Some(vacant) = places.iter().find(|place| place.get().is_none()) {
                vacant.set(stack);
            }
        });
        address
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(address: *mut c_void, len: usize) -> c_int {
    match mark(true, |stack| stack.address == address) {
        Some(_) => 0,
        // SAFETY: the caller's contract is the system call's.
        None => unsafe { libc::syscall(libc::SYS_munmap, address, len) as c_int },
    }
}
