//! Where a channel keeps its messages. Every call into the two queues is here.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_utils::CachePadded;

use crate::array_queue::Ring;
pub(super) use crate::array_queue::{Popped, Pushed, Reserved};
use crate::queue::{Queue, Vacant};
use crate::sync::AtomicUsize;

/// How many threads a bounded channel is made for, unless it is told.
pub(super) const DEFAULT_THREADS: usize = Ring::<()>::DEFAULT_THREADS;

pub(super) enum Buffer<T> {
    /// A capacity that is allocated up front.
    Ring(Ring<T>),
    /// No capacity, or one that is too large for that.
    List(Queue<T>, Option<Box<CachePadded<Limit>>>),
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
}

impl<T> Buffer<T> {
    #[inline]
    #[track_caller]
    pub(super) fn preallocated(capacity: usize, threads: usize) -> Self {
        Self::Ring(Ring::new(capacity, threads))
    }

    #[inline]
    pub(super) fn on_demand(capacity: Option<usize>) -> Self {
        let limit = capacity.map(|capacity| Limit {
            capacity,
            admitted: AtomicUsize::new(0),
            popped: AtomicUsize::new(0),
        });
        Self::List(Queue::new(), limit.map(|limit| Box::new(limit.into())))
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

    /// Sets room aside for one `push_reserved` or `cancel_reservation`.
    pub(super) fn reserve(&self) -> Reserved {
        match self {
            Self::Ring(ring) => ring.reserve(),
            Self::List(_, None) => Reserved::Done,
            Self::List(queue, Some(limit)) => limit.take_room(queue),
        }
    }

    pub(super) fn push_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.offer_reserved(unsent),
            Self::List(queue, _) => append(queue, unsent),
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
        }
    }

    #[inline]
    pub(super) fn close(&self) {
        match self {
            Self::Ring(ring) => _ = ring.close(),
            Self::List(queue, _) => _ = queue.close(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.is_closed(),
            Self::List(queue, _) => queue.is_closed(),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Ring(ring) => ring.len(),
            // `force` overfills a list for a moment.
            Self::List(queue, _) => queue.len().min(self.capacity().unwrap_or(usize::MAX)),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Ring(ring) => ring.is_empty(),
            Self::List(queue, _) => queue.is_empty(),
        }
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        match self {
            Self::Ring(ring) => Some(ring.capacity()),
            Self::List(_, limit) => limit.as_ref().map(|limit| limit.capacity),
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
