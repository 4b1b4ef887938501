//! How a call comes by a cursor and a hazard slot, and the scan of those slots.
//!
//! | caller | its slot | locked instructions to get it |
//! |---|---|--:|
//! | a guest: any call, at any time | is the global domain's, borrowed for this call | 1 |
//! | a thread that keeps the end busy | is in a lease, which it finds by its id | 0 |
//! | a handle of an owned end | is in a lease, which the handle owns | 0 |
//!
//! A lease is only a short cut. It keeps its node from being reused, so each end gives out a few,
//! and everybody else calls as a guest.

mod cursor;
mod lease;
mod threads;

use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

pub(super) use self::cursor::{Access, Cursor};
pub(super) use self::lease::{KeptCursor, Lease, Leases};
pub(super) use self::threads::Threads;
use super::list::{End, List};
use super::node::Header;
use crate::hash::hash_address;
use crate::hazard::raw::{Claimed, Guest, RetireList};
use crate::sync::{MODEL, UnsafeCell, fence};

/// Who is calling, and what it allows. Small enough to be passed in registers.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    /// Of this queue's end, and the caller's alone. `None` for a guest.
    pub(super) lease: Option<&'a Lease>,
    pub(super) may_allocate: bool,
}

impl Caller<'_> {
    pub(super) const GUEST: Self = Self {
        lease: None,
        may_allocate: true,
    };
}

impl List {
    /// The current thread as a caller at `end`, for the length of one call.
    #[inline(always)]
    pub(super) fn thread_at(&self, end: End) -> Caller<'_> {
        Caller {
            lease: self.threads.own_lease(end),
            ..Caller::GUEST
        }
    }

    /// Protects the node at `end` with the slot that this caller had last. Fails if that is not to
    /// be had, or if the node is not the `likely` one.
    #[inline(always)]
    pub(super) fn borrow_slot_at(
        &self,
        end: End,
        likely: *mut Header,
    ) -> Option<(Guest<'_>, NonNull<Header>)> {
        let guest = self.guests.borrow_own(likely.addr())?;
        // Partners: `Slot::try_take`, and those of the load in `Access::attach`.
        match self.pointer_at(end).load_pointer(SeqCst) {
            header if header == likely => Some((guest, NonNull::new(header)?)),
            _ => None,
        }
    }

    /// Ends a guest's call, and counts it towards a lease.
    #[inline(always)]
    pub(super) fn end_call(&self, mut guest: Guest<'_>, end: End, may_allocate: bool) {
        let here = ptr::from_ref(self).addr() + end as usize;
        let is_busy = guest.with_notes(|notes| notes.usage.count_call(here));
        drop(guest);
        if is_busy {
            self.lease_to_thread(end, may_allocate);
        }
    }

    /// Gives the current thread a lease at `end`, if one is left and it has none.
    #[cold]
    #[inline(never)]
    pub(super) fn lease_to_thread(&self, end: End, may_allocate: bool) {
        let is_wanted = || !self.leases.are_for_handles && self.threads.can_add_caller(end);
        if !is_wanted() || !self.threads.make_room(may_allocate) {
            return;
        }
        let Some(lease) = self.leases.take(end, may_allocate) else {
            return;
        };
        // Asked again, since the allocator may have called the queue, or moved a coroutine.
        // SAFETY: the lease is new, is of that end, and lives as long as the list.
        unsafe {
            match is_wanted() {
                true => self.threads.insert(end, lease),
                false => self.leases.give_back(end, lease),
            }
        }
        self.pool.note_busy();
    }

    /// Takes back the leases of threads, and gives them to handles from now on.
    pub(super) fn turn_to_handles(&mut self) {
        self.threads = Threads::new();
        // SAFETY: only the table of threads referred to the leases.
        unsafe { self.leases.turn_to_handles(self.pool.plan()) };
        self.pool.note_busy();
    }

    /// Calls `step` with a cursor at `end`. Fails only if that would allocate, and may not.
    ///
    /// # Safety
    /// `caller` is true of this end. `step` does not allocate, and runs no user code and no other
    /// operation.
    #[inline]
    pub(super) unsafe fn with_access<R>(
        &self,
        end: End,
        caller: Caller<'_>,
        step: impl FnOnce(&mut Access<'_>) -> R,
    ) -> Option<R> {
        // Since a thread's lease was looked up, the allocator may have moved its coroutine.
        let lease = match self.leases.are_for_handles {
            true => caller.lease,
            false => caller.lease.and_then(|_| self.threads.own_lease(end)),
        };
        let own;
        let (mut guest, mut spare) = (None, None);
        let (cursor, slot) = if let Some(lease) = lease {
            (&lease.cursor, &lease.slot)
        } else if let Some(mut borrowed) = self
            .guests
            .borrow(self.pointer_at(end).load_pointer(Relaxed).addr())
        {
            let backoff = borrowed.with_notes(|notes| notes.backoff[end as usize]);
            own = UnsafeCell::new(Cursor {
                backoff,
                ..Cursor::default()
            });
            (&own, guest.insert(borrowed).slot())
        } else {
            let lease = spare.insert(self.leases.take_for_one_call(caller.may_allocate)?);
            (&lease.cursor, &lease.slot)
        };
        // SAFETY: the cursor and its slot are the caller's alone, and scans read all three kinds.
        let (result, backoff) = cursor.with_mut(|cursor| unsafe {
            let mut access = Access {
                cursor: &mut *cursor,
                slot,
                end: self.pointer_at(end),
                item_size: self.pool.item_size(),
            };
            if access.cursor.node.is_none() {
                access.attach();
            }
            (step(&mut access), access.cursor.backoff)
        });
        if let Some(mut guest) = guest {
            guest.with_notes(|notes| notes.backoff[end as usize] = backoff);
            self.end_call(guest, end, caller.may_allocate);
        } else if let Some(lease) = spare {
            // SAFETY: this call took it, and is done with it.
            unsafe { lease::give_up(lease) };
        }
        Some(result)
    }

    /// Scans the slots, and claims one at a time the nodes of `retired` that none protects.
    pub(super) fn unprotected<'a>(
        &'a self,
        retired: &'a RetireList,
    ) -> impl Iterator<Item = Claimed<'a>> {
        let horizon = retired.horizon();
        // Partners: the fence in `Access::attach`, and the two ways into `Guests::borrow`.
        // Loom cannot see this: whoever unlinked a node has fenced too, as its cursor moved on.
        fence(SeqCst);
        let find_guard =
            |address| (self.leases.find(address)).or_else(|| self.guests.find(address));
        // SAFETY: the fence has followed the horizon. Calls announce nodes in no other slots, and
        // these live as long as the list.
        unsafe { retired.scan(horizon, find_guard) }
    }

    /// Now and then, shortens the scans of all queues. `pushed` differs from call to call.
    pub(super) fn unlist_idle_guests(&self, pushed: usize) {
        /// Once in 64 nodes.
        const BITS: u32 = 6;
        if !MODEL && hash_address(ptr::from_ref(self).addr() ^ pushed, BITS) == 0 {
            self.guests.unlist_idle();
        }
    }
}

#[cfg(all(test, feature = "std", not(loom)))]
mod tests {
    use std::sync::Barrier;
    use std::thread;
    use std::vec::Vec;

    use super::*;
    use crate::hazard::raw::Guests;
    use crate::queue::Queue;

    /// How many ends this thread has a lease at, once it has kept the queue busy.
    fn leases_when_busy(queue: &Queue<u8>) -> usize {
        // Enough also for a thread whose slot remembers another queue.
        for _ in 0..6_000 {
            queue.push(0);
            queue.pop();
        }
        let ends = [End::Front, End::Back].into_iter();
        ends.filter(|&end| queue.list.thread_at(end).lease.is_some())
            .count()
    }

    #[test]
    fn the_first_busy_threads_get_leases_and_the_rest_stay_guests() {
        const THREADS: usize = 34;
        let (queue, all_alive) = (&Queue::new(), &Barrier::new(THREADS));
        let visit = || (leases_when_busy(queue), all_alive.wait()).0;
        let leases = thread::scope(|scope| {
            let threads = [(); THREADS].map(|()| scope.spawn(visit));
            threads.map(|thread| thread.join().unwrap())
        });
        assert_eq!(
            leases.iter().sum::<usize>(),
            2 * usize::from(lease::MOST_THREADS)
        );
    }

    #[test]
    fn calls_go_on_while_every_slot_of_the_domain_is_held() {
        static FULL: Guests = Guests::new();
        let _held = Vec::from_iter(core::iter::from_fn(|| FULL.borrow(1)));
        for mut queue in [Queue::new(), Queue::with_capacity(300)] {
            queue.list.guests = &FULL;
            for _ in 0..10 {
                (0..300).for_each(|item| queue.push(item));
                assert_eq!(queue.len(), 300);
                assert!(queue.try_iter().eq(0..300));
            }
        }
    }

    #[test]
    #[cfg(not(hazq_no_pool))]
    fn nodes_that_are_ready_early_take_nothing_from_the_capacity() {
        for capacity in [1, 40, 1_000] {
            let queue = Queue::with_capacity(capacity);
            for _ in 0..10_000 / capacity {
                assert!((0..capacity).all(|item| queue.try_push(item).is_ok()));
                assert!(queue.try_iter().eq(0..capacity));
            }
        }
    }

    #[test]
    fn a_split_queue_gives_threads_none() {
        let mut queue = Queue::new();
        assert_eq!(leases_when_busy(&queue), 2);
        queue.list.turn_to_handles();
        assert_eq!(leases_when_busy(&queue), 0);
    }
}
