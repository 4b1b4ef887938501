//! Which seat a thread uses at a queue.
//!
//! Normally it is one of the thread's own. A thread that serves thousands of queues in turn would
//! lose that seat before each return, so each end of a queue also has one *resident* seat. It goes,
//! for good, to the first thread that comes back to find its own seat taken.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

// Not from `sync`: ids order nothing, and modelling them would only multiply schedules.
use portable_atomic::AtomicU64;

use super::local::{Local, OwnSeat};
use super::node::{Header, Node};
use super::seat::{self, Seat, SeatHazard, Sitting};
use crate::hazard::Domain;
use crate::sync::{AtomicUsize, const_fn};

#[derive(Clone, Copy)]
pub(super) enum End {
    Head,
    Tail,
}

/// A queue's identity, and its resident seats.
#[repr(C)]
pub(super) struct Seating<T> {
    /// 0 until the queue is first used.
    id: AtomicU64,
    residents: [Resident; 2],
    items: PhantomData<fn(T) -> T>,
}

impl<T> Seating<T> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                id: AtomicU64::new(0),
                residents: [Resident::new(), Resident::new()],
                items: PhantomData,
            }
        }
    }

    #[inline]
    fn id(&self) -> u64 {
        match self.id.load(Relaxed) {
            0 => {
                static NEXT: AtomicU64 = AtomicU64::new(1);
                let fresh = NEXT.fetch_add(1, Relaxed);
                let assign = self.id.compare_exchange(0, fresh, Relaxed, Relaxed);
                assign.err().unwrap_or(fresh)
            }
            id => id,
        }
    }

    /// What a hazard holds to protect `node`.
    pub(super) fn key(&self, node: NonNull<Header>) -> usize {
        seat::key(self.id(), node)
    }

    /// Visits, among others, the key of every unlinked node that a thread may still be using.
    pub(super) fn scan(&self, mut visit: impl FnMut(usize)) {
        // This begins with the fence that is partner to those in `SeatHazard::announce`.
        Domain::global().for_each_hazard(&mut visit);
        self.residents.iter().map(Resident::hazard).for_each(visit);
    }

    /// The fast path: this thread's seat at that end of the queue, and its node, if it has one.
    ///
    /// # Safety
    /// The caller is done with both before it returns, allocates, or runs user code or another
    /// operation. Any of those could move the hazard off the node.
    #[inline(always)]
    pub(super) unsafe fn seated(&self, end: End) -> Option<(&Seat, Node<'_, T>)> {
        let id = self.id.load(Relaxed);
        // SAFETY: the caller's promise.
        let local = unsafe { Local::get() }?;
        let own = &local.seats[Local::index(id, end)];
        let mut seat = &own.seat;
        if !seat.is_at(id) {
            seat = self.residents[end as usize].seat_for(local, own, id)?;
        }
        // SAFETY: the seat is at this queue, and the caller leaves its hazard alone.
        Some((seat, unsafe { seat.node() }))
    }

    /// Calls `operation` with a seat at that end of the queue.
    ///
    /// # Safety
    /// `operation` does not allocate, and runs no user code and no other operation.
    #[inline]
    pub(super) unsafe fn sit<R>(&self, end: End, operation: impl FnMut(Sitting<'_, T>) -> R) -> R {
        // SAFETY: the caller's promise.
        unsafe { self.try_sit(end, true, operation) }.expect("the domain always has a hazard")
    }

    /// Like [`sit`](Self::sit), but gives up if it needs the allocator and may not call it.
    ///
    /// # Safety
    /// As for `sit`.
    #[inline]
    pub(super) unsafe fn try_sit<R>(
        &self,
        end: End,
        may_allocate: bool,
        mut operation: impl FnMut(Sitting<'_, T>) -> R,
    ) -> Option<R> {
        let id = self.id();
        let mut sit = |seat: &Seat, hazard: SeatHazard<'_>| {
            // SAFETY: each call below pairs a seat with its own hazard, which `operation` can move
            // only through this value.
            operation(unsafe { Sitting::new(id, seat, hazard) })
        };
        // SAFETY: it is not used after this call.
        if let Some(local) = unsafe { Local::get() } {
            let index = Local::index(id, end);
            let (own, resident) = (&local.seats[index], &self.residents[end as usize]);
            if !own.seat.is_at(id) && !own.yields_to(id) && resident.admits(local.thread()) {
                return Some(sit(&resident.seat, SeatHazard::Resident(&resident.hazard)));
            }
            if (may_allocate || own.has_hazard.get())
                && let Some(result) =
                    local.with_hazard(index, |hazard| sit(&own.seat, SeatHazard::Domain(hazard)))
            {
                return Some(result);
            }
        }
        // A seat for this call alone.
        let domain = Domain::global();
        let mut hazard = if may_allocate {
            domain.hazard()
        } else {
            domain.try_hazard()?
        };
        Some(sit(&Seat::vacant(), SeatHazard::Domain(&mut hazard)))
    }
}

struct Resident {
    /// The id of the thread that has the seat, with `OWNS` set; or else of the last one to ask.
    /// Only one thread ever touches the seat, so this orders nothing.
    tenant: AtomicU64,
    hazard: AtomicUsize,
    seat: Seat,
}

impl Resident {
    const OWNS: u64 = 1 << 63;

    const_fn! {
        const fn new() -> Self {
            Self { tenant: AtomicU64::new(0), hazard: AtomicUsize::new(0), seat: Seat::vacant() }
        }
    }

    fn hazard(&self) -> usize {
        // Partner: `SeatHazard::announce`.
        self.hazard.load(Acquire)
    }

    /// Whether the seat is that thread's, or becomes so because it asks twice in a row.
    #[inline]
    fn admits(&self, thread: u64) -> bool {
        let tenant = self.tenant.load(Relaxed);
        if tenant & Self::OWNS != 0 {
            return tenant == thread | Self::OWNS;
        }
        let returning = tenant == thread;
        let new = if returning {
            thread | Self::OWNS
        } else {
            thread
        };
        (self.tenant.compare_exchange(tenant, new, Relaxed, Relaxed)).is_ok() && returning
    }

    /// The seat, if it is this thread's and holds a node. A busy queue goes back to `own`, since
    /// writing to the queue itself slows down every other thread that uses it.
    #[cold]
    #[inline(never)]
    fn seat_for(&self, local: &Local, own: &OwnSeat, queue: u64) -> Option<&Seat> {
        let usable = self.tenant.load(Relaxed) == local.thread() | Self::OWNS
            && self.seat.is_at(queue)
            && !own.yields_to(queue);
        usable.then_some(&self.seat)
    }
}
