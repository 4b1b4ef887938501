//! Finding the end of the queue, and helping the tail along when it lags.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::Queue;
use super::cursor::Guard;
use super::link::Link;
use super::node::Header;

impl<T> Queue<T> {
    /// Moves the cursor to the link after the newest item, and returns that link. It is `SEALED`
    /// only if the node has no successor. Before the first push, the cursor is left with no node.
    #[inline]
    pub(super) fn find_end(&self, guard: &mut Guard<'_, T>) -> Link {
        loop {
            if let Some((cursor, node)) = guard.node() {
                let (index, link) = node.end(cursor.next_link as usize);
                cursor.next_link = index as u32;
                match (link == Link::SEALED).then(|| node.next()).flatten() {
                    Some(next) => self.move_tail(Some(node.as_ptr()), next),
                    None => return link,
                }
            } else if self.tail.load(Relaxed).is_null() {
                // The first push sets the head and then the tail, and may have stalled in between.
                // Partner: the CAS in `append`.
                match NonNull::new(self.head.load(SeqCst).ptr) {
                    Some(first) => self.move_tail(None, first),
                    None => return Link::EMPTY,
                }
            }
            // SAFETY: this acquires the tail. Partner: `move_tail`.
            unsafe { guard.move_to(|| self.tail.load(Acquire)) };
        }
    }

    /// Moves the tail one step, unless somebody has. `from` is protected, so it is not reused.
    pub(super) fn move_tail(&self, from: Option<NonNull<Header>>, to: NonNull<Header>) {
        let from = from.map_or(ptr::null_mut(), NonNull::as_ptr);
        // Partner: the load in `find_end`, which then sees the node as it was built.
        let _ = (self.tail).compare_exchange(from, to.as_ptr(), Release, Relaxed);
    }
}
