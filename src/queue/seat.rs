//! What a thread remembers about one end of a queue between calls.
//!
//! A *seat* holds the node that the thread last used there. Its hazard stays on that node, so the
//! fence is paid once a node and not once an item.
//!
//! A seat names its queue by id, never by address: a dropped queue frees its nodes whatever the
//! hazards say, and its id is never seen again.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Release, SeqCst};

use super::contention::Contention;
use super::node::{Header, Node};
use super::run::Run;
use crate::hazard::Hazard;
use crate::sync::{AtomicUsize, fence};

/// While `queue` is a live queue's id, the seat's hazard protects `node`.
pub(super) struct Seat {
    queue: Cell<u64>,
    node: Cell<NonNull<Header>>,
    capacity: Count,
    /// Items pushed, roughly, since the thread last turned to another queue.
    pub(super) streak: Count,
    pub(super) run: Run,
    pub(super) contention: Contention,
}

/// A number that is small enough to keep a seat at half a cache line.
pub(super) struct Count(Cell<u16>);

impl Count {
    pub(super) const fn zero() -> Self {
        Self(Cell::new(0))
    }

    #[inline]
    pub(super) fn get(&self) -> usize {
        self.0.get().into()
    }

    /// Sets it to a position in a node, which always fits.
    #[inline]
    pub(super) fn set(&self, position: usize) {
        debug_assert!(u16::try_from(position).is_ok());
        self.0.set(position as u16);
    }

    #[inline]
    pub(super) fn saturating_add(&self, more: usize) {
        self.set(self.get().saturating_add(more).min(u16::MAX.into()));
    }
}

impl Seat {
    /// No queue has this id, not even one whose id is unset.
    const NOBODY: u64 = u64::MAX;

    pub(super) const fn vacant() -> Self {
        Self {
            queue: Cell::new(Self::NOBODY),
            node: Cell::new(NonNull::dangling()),
            capacity: Count::zero(),
            streak: Count::zero(),
            run: Run {
                next_cell: Count::zero(),
                end_cell: Count::zero(),
                next_link: Count::zero(),
                room_until: Count::zero(),
                credit: Count::zero(),
            },
            contention: Contention::none(),
        }
    }

    #[inline]
    pub(super) fn is_at(&self, queue: u64) -> bool {
        self.queue.get() == queue
    }

    #[inline]
    pub(super) fn is_vacant(&self) -> bool {
        self.is_at(Self::NOBODY)
    }

    pub(super) fn vacate(&self) {
        self.queue.set(Self::NOBODY);
    }

    /// # Safety
    /// The seat is at a queue of `T`s that lives, and its hazard stays put, during `'a`.
    #[inline]
    pub(super) unsafe fn node<'a, T>(&self) -> Node<'a, T> {
        // SAFETY: the hazard keeps the node from being reused or freed, and `Sitting::move_to`
        // stored its capacity.
        unsafe { Node::with_capacity(self.node.get(), self.capacity.get()) }
    }
}

/// What a hazard holds to protect `node`. The queue's id is mixed in, and the result is odd, so a
/// hazard left over from a dropped queue pins nothing that is later put at the same address.
#[inline]
pub(super) fn key(queue: u64, node: NonNull<Header>) -> usize {
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    node.addr().get() ^ (queue.wrapping_mul(SPREAD) as usize | 1)
}

/// Where a seat's hazard is.
pub(super) enum SeatHazard<'a> {
    Domain(&'a mut Hazard<'static>),
    Resident(&'a AtomicUsize),
}

impl SeatHazard<'_> {
    /// The fence is partner to that of the scan. Either the scan sees the key, or the caller's next
    /// load sees that the node has been unlinked.
    #[inline]
    fn announce(&mut self, key: usize) {
        match self {
            Self::Domain(hazard) => hazard.announce(key),
            Self::Resident(slot) => {
                // Partner: `Resident::hazard`. Reads of the last node then come before its reuse.
                slot.store(key, Release);
                fence(SeqCst);
            }
        }
    }
}

/// A seat with its hazard. Nodes borrow from it, so none can be used after the hazard has moved.
pub(super) struct Sitting<'a, T> {
    queue: u64,
    pub(super) seat: &'a Seat,
    hazard: SeatHazard<'a>,
    items: PhantomData<&'a T>,
}

impl<'a, T> Sitting<'a, T> {
    /// # Safety
    /// `queue` is the id of a queue of `T`s that lives during `'a`. The hazard is the seat's own,
    /// and nothing else moves it meanwhile.
    #[inline]
    pub(super) unsafe fn new(queue: u64, seat: &'a Seat, hazard: SeatHazard<'a>) -> Self {
        Self {
            queue,
            seat,
            hazard,
            items: PhantomData,
        }
    }

    /// The node that the seat holds in this queue, which the head or tail may since have left.
    #[inline]
    pub(super) fn node(&self) -> Option<Node<'_, T>> {
        // SAFETY: the seat is at this queue, and moving the hazard needs `&mut self`.
        (self.seat.is_at(self.queue)).then(|| unsafe { self.seat.node() })
    }

    /// Moves the seat to the node that `load` returns. Does nothing if that is null.
    ///
    /// # Safety
    /// `load` acquires this queue's head or tail, which is never null once it has been set.
    #[inline]
    pub(super) unsafe fn move_to(&mut self, load: impl Fn() -> *mut Header) {
        let Some(mut node) = NonNull::new(load()) else {
            return;
        };
        loop {
            self.hazard.announce(key(self.queue, node));
            let Some(current) = NonNull::new(load()) else {
                return self.seat.vacate();
            };
            // Keep the later pointer: the earlier may be to a freed node at the same address.
            if std::mem::replace(&mut node, current) == current {
                break;
            }
        }
        let (seat, run) = (self.seat, &self.seat.run);
        let same_queue = seat.queue.replace(self.queue) == self.queue;
        // A resident seat stays at its queue while its thread turns to others.
        if !same_queue || matches!(self.hazard, SeatHazard::Resident(_)) {
            seat.streak.set(0);
        }
        if !same_queue || run.has_cell() {
            run.credit.set(0);
        }
        for position in [
            &run.next_cell,
            &run.end_cell,
            &run.next_link,
            &run.room_until,
        ] {
            position.set(0);
        }
        seat.contention.forget();
        seat.node.set(node);
        // SAFETY: the node was still linked after the hazard was on it.
        seat.capacity.set(unsafe { Node::<T>::at(node) }.capacity());
    }
}
