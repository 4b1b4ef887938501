//! Where a channel keeps its messages. Every call into the two queues is here.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::rendezvous::Rendezvous;
use super::wait::{End, Waitable};
pub(super) use crate::array_queue::{Popped, Pushed, Reserved};
use crate::concurrent_queue::store::Store;
use crate::sync::{AtomicUsize, CachePadded};

#[allow(
    clippy::large_enum_variant,
    reason = "a small ring is to be quick to make"
)]
pub(super) enum Buffer<T> {
    /// A capacity that is allocated up front, or none.
    Plain(Store<T>),
    /// A capacity that is too large for that.
    Limited(Box<Limited<T>>),
    /// No room at all: to `push` and `pop` it is always both full and empty.
    Rendezvous(Rendezvous),
}

/// A list with a capacity. A send takes its room before it pushes, so one in progress counts.
pub(super) struct Limited<T> {
    list: CachePadded<Store<T>>,
    capacity: usize,
    /// How many messages have ever been given room, wrapping.
    admitted: AtomicUsize,
    /// How many had been popped at some time in the past.
    popped: AtomicUsize,
}

impl<T> Limited<T> {
    fn has_room(&self, admitted: usize) -> bool {
        // Negative if `admitted` is stale.
        let fits = |popped| {
            let held = admitted.wrapping_sub(popped);
            (held as isize) < 0 || held < self.capacity
        };
        fits(self.popped.load(Relaxed)) || {
            let popped = self.list.popped();
            self.popped.store(popped, Relaxed);
            fits(popped)
        }
    }

    fn admitted(&self) -> usize {
        // Partner: `give_back`. A waiter sees the room, or the giver sees the waiter.
        self.admitted.load(SeqCst)
    }

    fn take_room(&self) -> Reserved {
        loop {
            let seen = self.admitted();
            if !self.has_room(seen) {
                return match self.list.is_closed() {
                    true => Reserved::Closed,
                    false => Reserved::Full,
                };
            }
            let next = seen.wrapping_add(1);
            let taken = (self.admitted).compare_exchange_weak(seen, next, Relaxed, Relaxed);
            if taken.is_ok() {
                return Reserved::Done;
            }
        }
    }

    fn give_back(&self) {
        // Partner: `admitted`.
        self.admitted.fetch_sub(1, SeqCst);
    }

    /// Pushes beyond the capacity, and then pops the oldest message into `unsent`. The push comes
    /// first, so that no message is in hand if the list has closed.
    fn displace(&self, unsent: &mut Option<T>) -> Pushed {
        self.admitted.fetch_add(1, Relaxed);
        let pushed = self.list.offer(unsent);
        if pushed == Pushed::Done && !self.has_room(self.admitted().wrapping_sub(1)) {
            self.list.pop_into(unsent);
        }
        pushed
    }
}

impl<T> Buffer<T> {
    #[inline]
    #[track_caller]
    pub(super) fn preallocated(capacity: usize, threads: usize) -> Self {
        match capacity {
            0 => Self::Rendezvous(Rendezvous::new()),
            _ => Self::Plain(Store::bounded(capacity, threads)),
        }
    }

    #[inline]
    pub(super) fn on_demand(capacity: Option<usize>) -> Self {
        let Some(capacity) = capacity else {
            return Self::Plain(Store::unbounded());
        };
        Self::Limited(Box::new(Limited {
            list: CachePadded::new(Store::unbounded()),
            capacity,
            admitted: AtomicUsize::new(0),
            popped: AtomicUsize::new(0),
        }))
    }

    /// The queue that holds the messages, or else the rendezvous.
    #[inline]
    fn store(&self) -> Result<&Store<T>, &Rendezvous> {
        match self {
            Self::Plain(store) => Ok(store),
            Self::Limited(limited) => Ok(&limited.list),
            Self::Rendezvous(rendezvous) => Err(rendezvous),
        }
    }

    #[inline]
    pub(super) fn rendezvous(&self) -> Option<&Rendezvous> {
        self.store().err()
    }

    /// Moves the message out of `unsent` if it is `Done`.
    #[inline]
    pub(super) fn push(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Plain(store) => store.offer(unsent),
            _ => self.reserve_and_push(unsent),
        }
    }

    #[inline(never)]
    fn reserve_and_push(&self, unsent: &mut Option<T>) -> Pushed {
        match self.reserve() {
            Reserved::Done => self.push_reserved(unsent),
            Reserved::Closed => Pushed::Closed,
            Reserved::Full | Reserved::Withdrawn => Pushed::Full,
        }
    }

    /// Like `push`, but makes room: after `Done`, `unsent` holds the message that it displaced.
    /// It is `Full` only if there is none to displace.
    pub(super) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Plain(store) => store.force(unsent),
            Self::Limited(limited) => match self.push(unsent) {
                Pushed::Full if !limited.list.is_empty() => limited.displace(unsent),
                pushed => pushed,
            },
            Self::Rendezvous(_) => Pushed::Full,
        }
    }

    /// Moves as many of `messages` as it can, from the front, at about the cost of one. Returns how
    /// many: fewer than all only if it is closed, or has a capacity.
    pub(super) fn push_many(&self, messages: &mut Vec<T>) -> usize {
        let Self::Plain(Store::List(list)) = self else {
            return 0;
        };
        let len = messages.len();
        // SAFETY: the first `len` places are initialised, and the vector gives them all up. It
        // takes back those that the queue has not moved, once they are at the front.
        unsafe {
            messages.set_len(0);
            let pushed = list.push_slice(&messages.spare_capacity_mut()[..len]);
            let start = messages.as_mut_ptr();
            start.copy_from(start.add(pushed), len - pushed);
            messages.set_len(len - pushed);
            pushed
        }
    }

    /// Sets room aside for one `push_reserved` or `cancel_reservation`.
    pub(super) fn reserve(&self) -> Reserved {
        match self {
            Self::Plain(Store::Ring(ring)) => ring.raw.reserve(),
            Self::Plain(Store::List(_)) => Reserved::Done,
            Self::Limited(limited) => limited.take_room(),
            Self::Rendezvous(_) => Reserved::Full,
        }
    }

    pub(super) fn push_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        match self.store() {
            Ok(Store::Ring(ring)) => ring.offer_reserved(unsent),
            Ok(list) => list.offer(unsent),
            Err(_) => Pushed::Full,
        }
    }

    pub(super) fn cancel_reservation(&self) {
        match self {
            Self::Plain(Store::Ring(ring)) => ring.raw.cancel_reservation(),
            Self::Limited(limited) => limited.give_back(),
            _ => {}
        }
    }

    /// Moves the oldest message into `received`, which is `None`, if it is `Done`.
    #[inline]
    pub(super) fn pop(&self, received: &mut Option<T>) -> Popped {
        match self.store() {
            Ok(store) => store.pop_into(received),
            Err(_) => Popped::Empty,
        }
    }

    /// Appends up to `max` messages to `out`, and returns how many.
    pub(super) fn pop_many(&self, out: &mut Vec<T>, max: usize) -> usize {
        match self.store() {
            Ok(Store::Ring(ring)) => ring.pop_batch(out, max),
            Ok(Store::List(list)) => list.pop_batch(out, max),
            Err(_) => 0,
        }
    }

    /// Returns whether this call closed it. A rendezvous wakes its own waiters.
    #[inline]
    pub(super) fn close(&self) -> bool {
        self.store().map_or_else(Rendezvous::close, Store::close)
    }

    pub(super) fn is_closed(&self) -> bool {
        (self.store()).map_or_else(Rendezvous::is_closed, Store::is_closed)
    }

    /// How many messages it holds, but at most its capacity.
    pub(super) fn len(&self) -> usize {
        self.store().map_or(0, Store::len).min(self.limit())
    }

    /// The most messages that could be received now. `force` overfills a list for a moment.
    pub(super) fn receivable(&self) -> usize {
        self.store().map_or_else(Rendezvous::on_offer, Store::len)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.store().ok().is_none_or(Store::is_empty)
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        match self {
            Self::Plain(store) => store.capacity(),
            Self::Limited(limited) => Some(limited.capacity),
            Self::Rendezvous(_) => Some(0),
        }
    }
}

impl<T> Waitable for Buffer<T> {
    fn is_ready(&self, end: End) -> bool {
        match (self, end) {
            (Self::Rendezvous(rendezvous), _) => rendezvous.is_ready(end),
            (_, End::Recv) => self.store().is_ok_and(Store::can_pop),
            (Self::Plain(Store::Ring(ring)), End::Send) => ring.raw.has_room(),
            (Self::Plain(Store::List(_)), End::Send) => true,
            (Self::Limited(limited), End::Send) => {
                limited.has_room(limited.admitted()) || limited.list.is_closed()
            }
        }
    }

    #[inline(never)]
    fn has_more_than(&self, end: End, count: usize) -> bool {
        let available = match end {
            End::Recv => self.receivable(),
            End::Send => self.limit() - self.len(),
        };
        available > count || self.is_closed()
    }

    fn progress(&self) -> usize {
        (self.store()).map_or_else(Rendezvous::arrivals, Store::popped)
    }

    fn limit(&self) -> usize {
        self.capacity().unwrap_or(usize::MAX)
    }
}
