//! Looking without changing. Positions are counts, so no shared counter is needed.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{Access, Caller};
use super::distance;
use super::link::NodeLink;
use super::list::{End, List};
use super::node::Node;

impl List {
    /// How many items the queue held at some moment of the call.
    pub(super) fn len(&self) -> usize {
        let (count_popped, count_pushed) =
            (|| self.count(End::Front).0, || self.count(End::Back).0);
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

    /// How many items had passed `end` at some moment of the call, wrapping, and the link after them.
    #[inline(always)]
    pub(super) fn count(&self, end: End) -> (usize, NodeLink) {
        let caller = self.thread_at(end);
        // SAFETY: the caller is this thread, at that end, and the pop moves no item.
        unsafe {
            self.peek(end, caller).unwrap_or_else(|| match end {
                End::Front => {
                    let front = self.pop(caller, core::ptr::dangling_mut(), 0);
                    (front.popped, front.link)
                }
                End::Back => self.move_to_back(caller),
            })
        }
    }

    /// The slow path of [`count`](Self::count) at the back. It leaves the caller's cursor at that link.
    ///
    /// # Safety
    /// `caller` is true of the back end, and may allocate or has a lease.
    #[inline(never)]
    pub(super) unsafe fn move_to_back(&self, caller: Caller<'_>) -> (usize, NodeLink) {
        let count = |access: &mut Access<'_>| {
            let link = self.find_end(access);
            let index = access.cursor.next_link;
            (access.cursor.base.wrapping_add(index), link)
        };
        // SAFETY: the caller's promise, and `count` only follows nodes.
        unsafe { self.with_access(End::Back, caller, count) }.expect("it may allocate")
    }

    /// The fast path of [`count`](Self::count). It fails if the end lies past the node that it finds.
    ///
    /// # Safety
    /// `caller` is true of that end.
    #[inline(always)]
    unsafe fn peek(&self, end: End, caller: Caller<'_>) -> Option<(usize, NodeLink)> {
        // SAFETY: both calls below pass a node that the caller's slot protects, and no links come
        // before the first.
        let count = |header, base: usize| unsafe {
            let node = Node::at(header, self.pool.item_size());
            let (items, link) = match end {
                End::Front => {
                    let (first, link) = node.front();
                    (first.items_before(), link)
                }
                End::Back => node.find_end(0),
            };
            (link != NodeLink::SEALED).then_some((base.wrapping_add(items), link))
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
        let header = NonNull::new(found.ptr).filter(|&it| it == likely)?;
        let counted = count(header, found.tag as usize);
        self.end_call(guest, end, caller.may_allocate);
        counted
    }
}
