//! A plug-in with its own copy of hazq. One compiler builds it and its host, so they may share
//! Rust's types and calling convention.

mod hazard;
mod queue;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static BEFORE_NEXT_FREE: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// The system's allocator, as in the host, with a way to stall a thread inside the plug-in.
struct Hooked;

#[global_allocator]
static ALLOCATOR: Hooked = Hooked;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Hooked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BEFORE_NEXT_FREE.take().inspect(|hook| hook());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[unsafe(no_mangle)]
pub fn before_next_free(hook: fn()) {
    BEFORE_NEXT_FREE.set(Some(hook));
}
