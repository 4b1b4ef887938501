//! What the ends of a channel share: the messages, and who waits on either side of them.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Mutex, PoisonError};

use super::buffer::{Buffer, Popped, Pushed};
use super::handle::Counts;
use super::rendezvous::Rendezvous;
use super::wait::{End, Kind, Side, WaitList, Waitable};
use crate::panics::Panics;

#[repr(C)] // Keeps `counts`, which each clone writes, away from the words that every call reads.
pub(super) struct Shared<T> {
    /// Closed by `close`, or when either end loses its last handle.
    pub(super) buffer: Buffer<T>,
    /// By [`End`]. At capacity 0 they list only selects that wait for readiness.
    waiters: [WaitList; 2],
    pub(super) counts: Counts,
    /// Messages that were selected and then abandoned in a panic. They are dropped with the
    /// channel, since the thread that selected them may be one that they must not be dropped on.
    abandoned: Mutex<Vec<T>>,
}

// A message is either in the buffer or out of it, so a panic leaves nothing half-changed.
impl<T> UnwindSafe for Shared<T> {}
impl<T> RefUnwindSafe for Shared<T> {}

impl<T> Shared<T> {
    /// With one handle at each end.
    #[inline]
    pub(super) fn new(buffer: Buffer<T>) -> Self {
        Self {
            buffer,
            waiters: [WaitList::new(), WaitList::new()],
            counts: Counts::new(),
            abandoned: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn side(&self, end: End) -> Side<'_> {
        Side {
            channel: self,
            lists: &self.waiters,
            end,
        }
    }

    #[inline]
    pub(super) fn waiters(&self, end: End) -> &WaitList {
        &self.waiters[end as usize]
    }

    /// For a call that has found the capacity to be 0.
    pub(super) fn place(&self) -> &Rendezvous<T> {
        self.buffer
            .rendezvous()
            .expect("only a channel of capacity 0 has offers")
    }

    /// One attempt to send through the buffer.
    #[inline]
    pub(super) fn push(&self, unsent: &mut Option<T>) -> Pushed {
        let pushed = self.buffer.push(unsent);
        if pushed == Pushed::Done {
            self.waiters(End::Recv).wake(1).resume();
        }
        pushed
    }

    /// One attempt to receive from the buffer.
    #[inline]
    pub(super) fn pop(&self, received: &mut Option<T>) -> Popped {
        let popped = self.buffer.pop(received);
        if popped == Popped::Done {
            self.waiters(End::Send).wake(1).ignore();
        }
        popped
    }

    pub(super) fn pop_many(&self, out: &mut Vec<T>, max: usize) -> usize {
        let count = self.buffer.pop_many(out, max);
        self.waiters(End::Send).wake(count).ignore();
        count
    }

    #[inline]
    pub(super) fn try_send(&self, unsent: &mut Option<T>) -> Pushed {
        match self.push(unsent) {
            Pushed::Full => self.try_send_at_full(unsent),
            pushed => pushed,
        }
    }

    #[inline]
    pub(super) fn try_send_at_full(&self, unsent: &mut Option<T>) -> Pushed {
        // A receiving task that is listed now was passed over for one that may never run.
        self.waiters(End::Recv).prod(Kind::Task, 1);
        (self.buffer.rendezvous()).map_or(Pushed::Full, |place| place.try_send(unsent))
    }

    #[inline]
    pub(super) fn try_recv(&self, received: &mut Option<T>) -> Popped {
        match self.pop(received) {
            Popped::Empty => {
                // As in `try_send_at_full`.
                self.waiters(End::Send).prod(Kind::Task, 1);
                (self.buffer.rendezvous()).map_or(Popped::Empty, |place| place.try_recv(received))
            }
            popped => popped,
        }
    }

    /// At capacity 0, tells selects that wait for readiness about a new offer at `end`.
    pub(super) fn announce(&self, end: End) {
        self.waiters(end.other()).wake(usize::MAX).ignore();
    }

    pub(super) fn abandon(&self, message: Option<T>) {
        let abandoned = self.abandoned.lock();
        abandoned
            .unwrap_or_else(PoisonError::into_inner)
            .extend(message);
    }

    pub(super) fn close(&self) -> bool {
        let was_open = self.buffer.close();
        self.release_waiters().resume();
        was_open
    }

    #[inline]
    fn release_waiters(&self) -> Panics {
        let [senders, receivers] = &self.waiters;
        senders.release().and(receivers.release())
    }

    /// Closes the channel, because `end` has lost its last handle.
    ///
    /// The last receiver drops the queued messages. Left to the last sender they might never go,
    /// since a message can own a sender.
    #[inline]
    pub(super) fn disconnect(&self, end: End) -> Panics {
        self.buffer.close();
        let mut panics = self.release_waiters();
        if end == End::Recv && (self.buffer.rendezvous().is_some() || !self.buffer.is_empty()) {
            self.discard(&mut panics);
        }
        panics
    }

    /// Not inlined, since it takes a message's size in stack.
    #[inline(never)]
    fn discard(&self, panics: &mut Panics) {
        let mut message = None;
        while self.try_recv(&mut message) == Popped::Done {
            panics.catch(|| message = None);
        }
    }
}

impl<T> Waitable for Shared<T> {
    fn is_ready(&self, end: End) -> bool {
        match end {
            End::Send => self.buffer.can_send(),
            End::Recv => self.buffer.can_recv(),
        }
    }

    fn progress(&self) -> usize {
        self.buffer.progress()
    }

    fn len(&self) -> usize {
        self.buffer.len()
    }

    fn limit(&self) -> usize {
        self.buffer.capacity().unwrap_or(usize::MAX)
    }
}
