//! The allocator of the queue's nodes, since loom sees neither a leak nor a use after free.
//!
//! It counts nodes, overwrites each when it is freed, and gives its address to the very next one
//! of that layout. That invites ABA, and makes it the same in each replay of a schedule, as loom
//! requires.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};

// Std's and not loom's: all the threads of a model share one real thread, and so these.
thread_local! {
    static COUNTS: Cell<NodeCounts> = Cell::default();
    static FREED: RefCell<Vec<(Layout, *mut u8)>> = RefCell::default();
}

/// How many blocks have been allocated and freed so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct NodeCounts {
    pub(crate) allocated: usize,
    pub(crate) freed: usize,
}

impl NodeCounts {
    pub(crate) fn now() -> Self {
        COUNTS.get()
    }
}

/// # Safety
/// As for [`std::alloc::alloc`].
pub(crate) unsafe fn alloc(layout: Layout) -> *mut u8 {
    let mut counts = COUNTS.get();
    counts.allocated += 1;
    COUNTS.set(counts);
    FREED.with_borrow_mut(
        |freed| match freed.iter().rposition(|(kind, _)| *kind == layout) {
            Some(newest) => freed.remove(newest).1,
            // SAFETY: the caller's promise.
            None => unsafe { std::alloc::alloc(layout) },
        },
    )
}

/// # Safety
/// As for [`std::alloc::dealloc`].
pub(crate) unsafe fn dealloc(block: *mut u8, layout: Layout) {
    let mut counts = COUNTS.get();
    counts.freed += 1;
    COUNTS.set(counts);
    FREED.with_borrow_mut(|freed| {
        assert!(!freed.contains(&(layout, block)), "a node was freed twice");
        freed.push((layout, block));
    });
    // SAFETY: the block is this long, and the caller gives it up.
    unsafe { block.write_bytes(u8::MAX, layout.size()) };
}
