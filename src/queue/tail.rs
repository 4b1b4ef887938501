//! Finding the tail, and helping it along when it lags.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::Queue;
use super::node::{Header, Node};
use super::seat::Sitting;

impl<T> Queue<T> {
    /// The seat's node, or else the tail. `None` before the first push.
    #[inline]
    pub(super) fn tail_node<'a>(&self, sitting: &'a mut Sitting<'_, T>) -> Option<Node<'a, T>> {
        if sitting.node().is_none() {
            self.sit_at_tail(sitting);
        }
        sitting.node()
    }

    #[inline]
    pub(super) fn sit_at_tail(&self, sitting: &mut Sitting<'_, T>) {
        if self.tail.load(Relaxed).is_null() {
            // The first push sets the head and then the tail, and may have stalled in between.
            // Partner: the CAS in `append`.
            let Some(first) = NonNull::new(self.head.load(SeqCst).ptr) else {
                return;
            };
            self.move_tail(None, first);
        }
        // SAFETY: this acquires the tail (partner: `move_tail`), which never returns to null.
        unsafe { sitting.move_to(|| self.tail.load(Acquire)) };
    }

    /// Helps the tail past a sealed node. False if the node has no successor yet.
    pub(super) fn pass_sealed(&self, node: Node<'_, T>) -> bool {
        (node
            .next()
            .inspect(|&next| self.move_tail(Some(node.as_ptr()), next)))
        .is_some()
    }

    /// Moves the tail one step, unless somebody has. `from` is protected, so it is not reused.
    pub(super) fn move_tail(&self, from: Option<NonNull<Header>>, to: NonNull<Header>) {
        let from = from.map_or(ptr::null_mut(), NonNull::as_ptr);
        // Partner: the load in `sit_at_tail`.
        let _ = self
            .tail
            .compare_exchange(from, to.as_ptr(), Release, Relaxed);
    }
}
