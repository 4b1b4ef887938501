//! The cursors and slots that a queue lets its callers keep between calls.
//!
//! A slot that stays on its node is fenced once a node, and not once an item.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cursor::Cursor;
use crate::hazard::raw::{EMPTY, Slot};
use crate::hazard::support::table::{Entry, Table};
use crate::queue::list::End;
use crate::queue::sizing::Plan;
use crate::sync::{AtomicU8, UnsafeCell, const_fn, repeat};

/// How many threads, or how many handles, may keep a lease at one end of a queue that has no plan.
pub(super) const MOST_THREADS: u8 = 32;
const MOST_HANDLES: u8 = 64;

pub(in crate::queue) type Lease = Entry<KeptCursor>;

/// On a cache line of its own, since its holder writes it in each call.
#[derive(Default)]
#[repr(C, align(64))]
pub(in crate::queue) struct KeptCursor {
    pub(in crate::queue) cursor: UnsafeCell<Cursor>,
    pub(super) slot: Slot,
}

pub(in crate::queue) struct Leases {
    table: Table<KeptCursor>,
    /// How many more may be kept at each end.
    left: [AtomicU8; 2],
    pub(super) are_for_handles: bool,
}

impl Leases {
    const_fn! {
        pub(in crate::queue) const fn new() -> Self {
            Self {
                table: Table::new(),
                left: repeat![AtomicU8::new(MOST_THREADS); 2],
                are_for_handles: false,
            }
        }
    }

    /// With room for those `kept` at each end, and for `calls` that find the domain's slots all held.
    pub(in crate::queue) fn preallocated(kept: u8, calls: usize) -> Self {
        Self {
            table: Table::with_capacity(2 * usize::from(kept) + calls),
            left: [kept; 2].map(AtomicU8::new),
            are_for_handles: false,
        }
    }

    /// Takes back the leases of threads, and gives out no more to them.
    ///
    /// # Safety
    /// Nothing refers to the leases any more.
    pub(in crate::queue) unsafe fn turn_to_handles(&mut self, plan: Option<&Plan>) {
        // SAFETY: the caller's promise.
        (self.table.iter()).for_each(|lease| unsafe { give_up(lease) });
        self.left = [plan.map_or(MOST_HANDLES, |plan| plan.leases); 2].map(AtomicU8::new);
        self.are_for_handles = true;
    }

    /// A lease to keep, unless the end has none left or it would allocate and may not.
    pub(in crate::queue) fn take(&self, end: End, may_allocate: bool) -> Option<&Lease> {
        let left = &self.left[end as usize];
        // Partner: `give_back`. That lease's entry is then seen as free.
        // Loom cannot see this: its exchanges always meet the latest value.
        (left.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1))).ok()?;
        let lease = self.take_for_one_call(may_allocate);
        if lease.is_none() {
            left.fetch_add(1, Relaxed);
        }
        lease
    }

    /// # Safety
    /// The lease came from [`take`](Self::take) at that end, and is not used again.
    pub(in crate::queue) unsafe fn give_back(&self, end: End, lease: &Lease) {
        // SAFETY: the caller's promise.
        unsafe { give_up(lease) };
        // Partner: `take`. Loom cannot see this: its exchanges always meet the latest value.
        self.left[end as usize].fetch_add(1, Release);
    }

    /// A lease beyond the limit, for a call that ends with [`give_up`].
    #[cold]
    pub(super) fn take_for_one_call(&self, may_allocate: bool) -> Option<&Lease> {
        let lease = match may_allocate {
            true => self.table.claim(),
            false => self.table.try_claim()?,
        };
        lease.slot.set(EMPTY);
        Some(lease)
    }

    /// A slot that protects `address`. Finding none means something only after a scan's fence.
    pub(super) fn find(&self, address: usize) -> Option<&Slot> {
        let mut slots = self.table.iter().map(|lease| &lease.slot);
        slots.find(|slot| slot.protects(address))
    }
}

/// # Safety
/// The caller holds the lease, and does not use it again.
pub(super) unsafe fn give_up(lease: &Lease) {
    // SAFETY: the caller's promise.
    (lease.cursor).with_mut(|cursor| unsafe { *cursor = Cursor::default() });
    lease.slot.release();
    lease.release();
}
