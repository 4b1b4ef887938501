//! The test binaries' allocator: the system's, with counters.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, compiler_fence};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static ALL_CALLS: AtomicUsize = AtomicUsize::new(0);
static STARTED: AtomicBool = AtomicBool::new(false);
/// Called before each allocation and each free in the process, once set. Only for [`super::isolated`].
pub static HOOK: OnceLock<fn()> = OnceLock::new();

thread_local! {
    /// The first thread to allocate is the test harness's, which goes on doing so while a test runs.
    static IS_HARNESS: Cell<bool> = Cell::new(!STARTED.swap(true, Relaxed));
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

fn count<R>(bytes: isize, call: impl FnOnce() -> R) -> R {
    if let Some(hook) = HOOK.get() {
        hook();
    }
    if !IS_HARNESS.get() {
        LIVE_BYTES.fetch_add(bytes, Relaxed);
        ALL_CALLS.fetch_add(1, Relaxed);
    }
    CALLS.set(CALLS.get() + 1);
    // The fences keep the flag truthful for a signal handler on this thread.
    INSIDE.set(true);
    compiler_fence(SeqCst);
    let result = call();
    compiler_fence(SeqCst);
    INSIDE.set(false);
    result
}

// SAFETY: every call is passed on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is `System`'s.
        count(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is `System`'s.
        count(-(layout.size() as isize), || unsafe {
            System.dealloc(block, layout)
        });
    }
}

/// Bytes that the whole process holds. Meaningful only inside [`super::isolated`].
pub fn live_bytes() -> isize {
    assert!(!IS_HARNESS.get(), "this thread is not counted");
    LIVE_BYTES.load(Relaxed)
}

/// How often the whole process has called the allocator. Meaningful only inside [`super::isolated`].
pub fn all_calls() -> usize {
    ALL_CALLS.load(Relaxed)
}

/// How often this thread calls the allocator, to allocate or to free, while it runs `body`.
pub fn calls_during(body: impl FnOnce()) -> usize {
    let before = CALLS.get();
    body();
    CALLS.get() - before
}

/// Whether this thread is in the system's allocator, and so may hold its locks.
pub fn inside() -> bool {
    INSIDE.get()
}
