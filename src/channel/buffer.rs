//! Where a channel keeps its messages. Every call into the two queues is here.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_utils::CachePadded;

use super::rendezvous::Rendezvous;
use super::wait::End;
pub(super) use crate::array_queue::{Popped, Pushed, Reserved};
#[cfg(all(loom, feature = "loom", not(test)))]
use crate::mock::{Queue, Ring};
use crate::queue::Vacant;
use crate::sync::AtomicUsize;
#[cfg(not(all(loom, feature = "loom", not(test))))]
use crate::{array_queue::Ring, queue::Queue};

/// How many threads a bounded channel is made for, unless it is told.
pub(super) const DEFAULT_THREADS: usize = Ring::<()>::DEFAULT_THREADS;

#[allow(
    clippy::large_enum_variant,
    reason = "a small ring is to be quick to make"
)]
pub(super) enum Buffer<T> {
    /// A capacity that is allocated up front.
    Ring(Ring<T>),
    /// No capacity, or one that is too large for that. Boxed, so as not to enlarge a small ring.
    List(Box<Queue<T>>, Option<Box<CachePadded<Limit>>>),
    /// No room at all: to `push` and `pop` it is always both full and empty.
    Rendezvous(Rendezvous<T>),
}

/// The capacity of a list. A send takes its room before it pushes, so one in progress counts.
pub(super) struct Limit {
    capacity: usize,
    /// How many messages have ever been given room, wrapping.
    admitted: AtomicUsize,
    /// How many had been popped at some time in the past.
    popped: AtomicUsize,
}

impl Limit {
    fn has_room<T>(&self, admitted: usize, queue: &Queue<T>) -> bool {
        // Negative if `admitted` is stale.
        let fits = |popped| {
            let held = admitted.wrapping_sub(popped);
            held.cast_signed() < 0 || held < self.capacity
        };
        fits(self.popped.load(Relaxed)) || {
            let popped = queue.popped();
            self.popped.store(popped, Relaxed);
            fits(popped)
        }
    }

    fn admitted(&self) -> usize {
        // Pairs with `give_back`: a waiter sees the room, or the giver sees the waiter.
        self.admitted.load(SeqCst)
    }

    fn take_room<T>(&self, queue: &Queue<T>) -> Reserved {
        loop {
            let seen = self.admitted();
            if !self.has_room(seen, queue) {
                return match queue.is_closed() {
                    true => Reserved::Closed,
                    false => Reserved::Full,
                };
            }
            let next = seen.wrapping_add(1);
            if (self
                .admitted
                .compare_exchange_weak(seen, next, Relaxed, Relaxed))
            .is_ok()
            {
                return Reserved::Done;
            }
        }
    }

    fn give_back(&self) {
        self.admitted.fetch_sub(1, SeqCst);
    }
}

impl<T> Buffer<T> {
    #[inline]
    #[track_caller]
    pub(super) fn preallocated(capacity: usize, threads: usize) -> Self {
        match capacity {
            0 => Self::Rendezvous(Rendezvous::new()),
            _ => Self::Ring(Ring::new(capacity, threads)),
        }
    }

    #[inline]
    pub(super) fn on_demand(capacity: Option<usize>) -> Self {
        let limit = capacity.map(|capacity| Limit {
            capacity,
            admitted: AtomicUsize::new(0),
            popped: AtomicUsize::new(0),
        });
        Self::List(Box::default(), limit.map(|limit| Box::new(limit.into())))
    }

    #[inline]
    pub(super) fn rendezvous(&self) -> Option<&Rendezvous<T>> {
        match self {
            Self::Rendezvous(place) => Some(place),
            _ => None,
        }
    }

    /// Moves the message out of `unsent` if it is `Done`.
    ///
    /// Callers lend the message because each move may copy it, and take its size in stack.
    #[inline]
    pub(super) fn push(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.offer(unsent),
            Self::List(queue, None) => append(queue, unsent),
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
            Self::Ring(ring) => ring.force(unsent),
            Self::List(queue, Some(limit)) => match self.push(unsent) {
                Pushed::Full if !queue.is_empty() => {
                    // The push comes first, so that no message is in hand if the list has closed.
                    limit.admitted.fetch_add(1, Relaxed);
                    let pushed = append(queue, unsent);
                    if pushed == Pushed::Done
                        && !limit.has_room(limit.admitted().wrapping_sub(1), queue)
                    {
                        self.pop(unsent);
                    }
                    pushed
                }
                pushed => pushed,
            },
            _ => self.push(unsent),
        }
    }

    /// Moves as many of `messages` as it can, from the front, at about the cost of one. Returns how
    /// many: fewer than all only if it is closed, or has a capacity.
    pub(super) fn push_many(&self, messages: &mut Vec<T>) -> usize {
        let Self::List(queue, None) = self else {
            return 0;
        };
        let len = messages.len();
        // SAFETY: the first `len` places are initialised, and the vector gives them all up. It
        // takes back those that the queue has not moved, once they are at the front.
        unsafe {
            messages.set_len(0);
            let pushed = queue.push_slice(&messages.spare_capacity_mut()[..len]);
            let start = messages.as_mut_ptr();
            start.copy_from(start.add(pushed), len - pushed);
            messages.set_len(len - pushed);
            pushed
        }
    }

    /// Sets room aside for one `push_reserved` or `cancel_reservation`.
    pub(super) fn reserve(&self) -> Reserved {
        match self {
            Self::Ring(ring) => ring.reserve(),
            Self::List(_, None) => Reserved::Done,
            Self::List(queue, Some(limit)) => limit.take_room(queue),
            Self::Rendezvous(_) => Reserved::Full,
        }
    }

    pub(super) fn push_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.offer_reserved(unsent),
            Self::List(queue, _) => append(queue, unsent),
            Self::Rendezvous(_) => Pushed::Full,
        }
    }

    pub(super) fn cancel_reservation(&self) {
        match self {
            Self::Ring(ring) => ring.cancel_reservation(),
            Self::List(_, Some(limit)) => limit.give_back(),
            _ => {}
        }
    }

    /// Moves the oldest message into `received`, which is `None`, if it is `Done`.
    #[inline]
    pub(super) fn pop(&self, received: &mut Option<T>) -> Popped {
        match self {
            Self::Ring(ring) => ring.pop_into(received),
            Self::List(queue, _) => match queue.pop_or_reason() {
                Ok(message) => {
                    *received = Some(message);
                    Popped::Done
                }
                Err(Vacant::Empty) => Popped::Empty,
                Err(Vacant::Closed) => Popped::Closed,
            },
            Self::Rendezvous(_) => Popped::Empty,
        }
    }

    /// Appends up to `max` messages to `out`, and returns how many.
    pub(super) fn pop_many(&self, out: &mut Vec<T>, max: usize) -> usize {
        let before = out.len();
        match self {
            Self::Ring(ring) => out.extend((0..max).map_while(|_| ring.pop().ok())),
            Self::List(queue, _) => return queue.pop_batch(out, max),
            Self::Rendezvous(place) => {
                let max = max.min(place.on_offer());
                out.extend((0..max).map_while(|_| place.take_message()));
            }
        }
        out.len() - before
    }

    /// Returns whether this call closed it. A rendezvous wakes its own waiters.
    #[inline]
    pub(super) fn close(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.close(),
            Self::List(queue, _) => queue.close(),
            Self::Rendezvous(place) => place.close(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.is_closed(),
            Self::List(queue, _) => queue.is_closed(),
            Self::Rendezvous(place) => place.is_closed(),
        }
    }

    /// Whether a send would be done or refused, rather than find it full.
    pub(super) fn can_send(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.has_room(),
            Self::List(_, None) => true,
            Self::List(queue, Some(limit)) => {
                limit.has_room(limit.admitted(), queue) || queue.is_closed()
            }
            Self::Rendezvous(place) => place.is_ready(End::Send),
        }
    }

    /// Whether a receive would be done or refused, rather than find it empty.
    pub(super) fn can_recv(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.can_pop(),
            Self::List(queue, _) => queue.can_pop(),
            Self::Rendezvous(place) => place.is_ready(End::Recv),
        }
    }

    /// How many messages it holds, but at most its capacity.
    pub(super) fn len(&self) -> usize {
        self.held().min(self.capacity().unwrap_or(usize::MAX))
    }

    /// How many messages it holds. `force` overfills a list for a moment.
    pub(super) fn held(&self) -> usize {
        match self {
            Self::Ring(ring) => ring.len(),
            Self::List(queue, _) => queue.len(),
            Self::Rendezvous(_) => 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.is_empty(),
            Self::List(queue, _) => queue.is_empty(),
            Self::Rendezvous(_) => true,
        }
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        match self {
            Self::Ring(ring) => Some(ring.capacity()),
            Self::List(_, limit) => limit.as_ref().map(|limit| limit.capacity),
            Self::Rendezvous(_) => Some(0),
        }
    }

    /// A wrapping count that rises between any two times at which it is empty, or full, unless it
    /// has been so all along.
    pub(super) fn progress(&self) -> usize {
        match self {
            Self::Ring(ring) => ring.popped() as usize,
            Self::List(queue, _) => queue.popped(),
            Self::Rendezvous(place) => place.arrivals(),
        }
    }
}

#[inline]
fn append<T>(queue: &Queue<T>, unsent: &mut Option<T>) -> Pushed {
    let message = unsent.take().expect("this send has already completed");
    match queue.push_unless_closed(message) {
        Ok(()) => Pushed::Done,
        Err(message) => {
            *unsent = Some(message);
            Pushed::Closed
        }
    }
}
