//! Looking without changing. Positions are counts, so no shared counter is needed.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{Access, Caller};
use super::link::Link;
use super::list::{End, List};
use super::node::Node;
use super::{Popped, distance};

impl List {
    /// How many items the queue held at some moment of the call.
    pub(super) fn len(&self) -> usize {
        let (front, back) = (self.thread_at(End::Front), self.thread_at(End::Back));
        // SAFETY: the callers are this thread, at those ends.
        let (count_popped, count_pushed) =
            unsafe { (|| self.front(front).0, || self.back(back).0) };
        // If one count is the same before and after the other is read, both held at that moment.
        let mut popped = count_popped();
        loop {
            let (pushed, earlier) = (count_pushed(), popped);
            popped = count_popped();
            if popped == earlier || count_pushed() == pushed {
                return distance(popped, pushed);
            }
        }
    }

    /// Like [`front`](Self::front), for the current thread.
    pub(super) fn peek_front(&self) -> (usize, Option<Popped>) {
        // SAFETY: the caller is this thread, at that end.
        unsafe { self.front(self.thread_at(End::Front)) }
    }

    /// How many items had been popped at some moment of the call, wrapping, and why a pop would
    /// have found nothing then, if it would have.
    ///
    /// # Safety
    /// `caller` is true of the front end.
    #[inline(always)]
    pub(super) unsafe fn front(&self, caller: Caller<'_>) -> (usize, Option<Popped>) {
        let look = |node: Node<'_>| {
            let (first, link) = node.front();
            (first.items_before(), link)
        };
        // SAFETY: the caller's promise.
        unsafe {
            match self.peek(End::Front, caller, look) {
                Some((popped, link)) => (popped, super::pop::vacancy(link)),
                None => self.front_slowly(caller),
            }
        }
    }

    /// # Safety
    /// As for [`front`](Self::front).
    #[inline(never)]
    unsafe fn front_slowly(&self, caller: Caller<'_>) -> (usize, Option<Popped>) {
        // SAFETY: the caller's promise, and the closure only reads the cursor.
        let front = unsafe {
            self.at_front(caller, |cursor, _, first| {
                Some(cursor.base.wrapping_add(first.items_before()))
            })
        };
        front.map_or_else(|(why, popped)| (popped, Some(why)), |popped| (popped, None))
    }

    /// How many items had been pushed at some moment of the call, wrapping, and the link after them.
    ///
    /// # Safety
    /// `caller` is true of the back end.
    #[inline(always)]
    pub(super) unsafe fn back(&self, caller: Caller<'_>) -> (usize, Link) {
        // SAFETY: the caller's promise, and no links come before the first.
        unsafe {
            (self.peek(End::Back, caller, |node| node.find_end(0)))
                .unwrap_or_else(|| self.move_to_back(caller))
        }
    }

    /// Like [`back`](Self::back), and leaves the caller's cursor at that link.
    ///
    /// # Safety
    /// `caller` is true of the back end, and may allocate or has a lease.
    #[inline(never)]
    pub(super) unsafe fn move_to_back(&self, caller: Caller<'_>) -> (usize, Link) {
        let count = |access: &mut Access<'_>| {
            let link = self.find_end(access);
            (
                access
                    .cursor
                    .base
                    .wrapping_add(access.cursor.next_link as usize),
                link,
            )
        };
        // SAFETY: the caller's promise, and `count` only follows nodes.
        unsafe { self.with_access(End::Back, caller, count) }.expect("it may allocate")
    }

    /// The fast path. `look` gives a count of the node's items and the link after them, and this adds
    /// the items of earlier nodes. It fails if the end lies past that node.
    ///
    /// # Safety
    /// `caller` is true of that end.
    #[inline(always)]
    unsafe fn peek(
        &self,
        end: End,
        caller: Caller<'_>,
        look: impl Fn(Node<'_>) -> (usize, Link),
    ) -> Option<(usize, Link)> {
        // SAFETY: both calls below pass a node that the caller's slot protects.
        let count =
            |header, base: usize| match look(unsafe { Node::at(header, self.pool.item_size()) }) {
                (_, Link::SEALED) => None,
                (items, link) => Some((base.wrapping_add(items), link)),
            };
        if let Some(lease) = caller.lease {
            // SAFETY: the lease is the caller's.
            let (node, base) = lease
                .cursor
                .with(|cursor| unsafe { ((*cursor).node, (*cursor).base) });
            return count(node?, base);
        }
        let likely = NonNull::new(self.pointer_at(end).load_pointer(Relaxed))?;
        let guest = self.guests.borrow_own(likely.addr().get())?;
        // Partners: as in `borrow_slot_at`.
        let found = self.pointer_at(end).load(SeqCst);
        let counted = count(
            NonNull::new(found.ptr).filter(|&it| it == likely)?,
            found.tag as usize,
        );
        self.end_call(guest, end, caller.may_allocate);
        counted
    }
}
