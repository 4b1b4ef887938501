//! Counting items. Positions are counts, so no shared counter is needed.

use super::access::Caller;
use super::cursor::Guard;
use super::link::Link;
use super::{Queue, Vacant, distance};

impl<T> Queue<T> {
    pub(super) fn len_as(&self, caller: Caller<'static>) -> usize {
        // If one count is the same before and after the other is read, both held at that moment.
        let mut popped = self.popped_as(caller);
        // SAFETY: the caller has no lease.
        let count_pushed = || unsafe { self.pushed(caller) }.0;
        let mut pushed = count_pushed();
        loop {
            if std::mem::replace(&mut popped, self.popped_as(caller)) == popped
                || std::mem::replace(&mut pushed, count_pushed()) == pushed
            {
                return distance(popped, pushed);
            }
        }
    }

    pub(super) fn is_empty_as(&self, caller: Caller<'static>) -> bool {
        // SAFETY: the caller has no lease.
        unsafe { self.vacancy(caller) }.is_some()
    }

    /// Why a pop would have found nothing at some moment of the call, if it would have.
    ///
    /// # Safety
    /// As for [`pop_one`](Self::pop_one).
    pub(super) unsafe fn vacancy(&self, caller: Caller<'_>) -> Option<Vacant> {
        // SAFETY: the caller's promise, and the closure does nothing.
        let front = unsafe { self.at_front(caller, |_, _, _| Some(())) };
        front.err().map(|(why, _)| why)
    }

    /// How many items had been popped at some moment of the call, wrapping.
    pub(super) fn popped_as(&self, caller: Caller<'static>) -> usize {
        // SAFETY: the caller has no lease, and the closure only reads the node.
        let counted = unsafe {
            self.at_front(caller, |_, node, first| {
                Some(node.base().wrapping_add(first.items_before()))
            })
        };
        counted.unwrap_or_else(|(_, popped)| popped)
    }

    /// How many items had been pushed at some moment of the call, wrapping, and the link after them.
    ///
    /// # Safety
    /// If the caller has a lease, that is of this queue's back end and is not in use.
    pub(super) unsafe fn pushed(&self, caller: Caller<'_>) -> (usize, Link) {
        let count = |mut guard: Guard<'_, T>| {
            let link = self.find_end(&mut guard);
            let pushed = (guard.node())
                .map(|(cursor, node)| node.base().wrapping_add(cursor.next_link as usize));
            (pushed.unwrap_or(0), link)
        };
        // SAFETY: the caller's promise, and `count` only follows nodes.
        unsafe { self.ends.back.with_cursor(caller, true, count) }.expect("it may allocate")
    }
}
