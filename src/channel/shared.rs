//! What the ends of a channel share: the messages, and who waits on either side of them.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Mutex, PoisonError};

use super::buffer::{Buffer, Popped, Pushed};
use super::handle::Counts;
use super::rendezvous::Call;
use super::wait::{End, Kind, Side, WaitList, Waitable};
use crate::panics::Panics;
use crate::sync::unmodelled;

#[repr(C)] // Keeps `counts`, which each clone writes, away from the words that every call reads.
pub(super) struct Shared<T> {
    /// Closed by `close`, or when either end loses its last handle.
    pub(super) buffer: Buffer<T>,
    /// At capacity 0 it lists only receiving tasks, and selects that wait for readiness.
    pub(super) waiters: WaitList,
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
            waiters: WaitList::default(),
            counts: Counts::new(),
            abandoned: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn side(&self, end: End) -> Side<'_> {
        Side {
            channel: self,
            list: &self.waiters,
            end,
        }
    }

    /// At capacity 0: a call at `end`, which sends from `message` or receives into it.
    #[inline]
    pub(super) fn rendezvous<'a>(
        &'a self,
        end: End,
        message: &'a mut Option<T>,
    ) -> Option<Call<'a>> {
        Some(self.buffer.rendezvous()?.call(self.side(end), message))
    }

    /// Whether a call that has just arrived can make an attempt, with nobody to defer to.
    #[inline]
    pub(super) fn admits(&self, end: End, kind: Kind) -> bool {
        let owed = self.waiters.owed(end, kind);
        owed == 0 || unmodelled(|| self.has_more_than(end, owed))
    }

    /// One attempt to send through the buffer.
    #[inline]
    pub(super) fn push(&self, unsent: &mut Option<T>) -> Pushed {
        let pushed = self.buffer.push(unsent);
        if pushed == Pushed::Done {
            self.waiters.notify(End::Recv, 1).resume();
        }
        pushed
    }

    /// One attempt to receive from the buffer.
    #[inline]
    pub(super) fn pop(&self, received: &mut Option<T>) -> Popped {
        let popped = self.buffer.pop(received);
        if popped == Popped::Done {
            self.waiters.notify(End::Send, 1).ignore();
        }
        popped
    }

    pub(super) fn pop_many(&self, out: &mut Vec<T>, max: usize) -> usize {
        let count = self.buffer.pop_many(out, max);
        self.waiters.notify(End::Send, count).ignore();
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
        let pushed =
            (self.rendezvous(End::Send, unsent)).map_or(Pushed::Full, |mut it| it.try_send());
        if pushed == Pushed::Full {
            self.side(End::Send).notify_extra_task();
        }
        pushed
    }

    #[inline]
    pub(super) fn try_recv(&self, received: &mut Option<T>) -> Popped {
        let popped = self.pop_or_meet(received);
        if popped == Popped::Empty {
            self.side(End::Recv).notify_extra_task();
        }
        popped
    }

    /// One attempt to receive, at any capacity.
    #[inline]
    pub(super) fn pop_or_meet(&self, received: &mut Option<T>) -> Popped {
        match self.pop(received) {
            Popped::Empty => {
                (self.rendezvous(End::Recv, received)).map_or(Popped::Empty, |mut it| it.try_recv())
            }
            popped => popped,
        }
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
        let senders = self.waiters.notify(End::Send, usize::MAX);
        senders.and(self.waiters.notify(End::Recv, usize::MAX))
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
        while self.pop_or_meet(&mut message) == Popped::Done {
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

    fn capacity(&self) -> usize {
        self.buffer.capacity().unwrap_or(usize::MAX)
    }

    fn progress(&self) -> usize {
        self.buffer.progress()
    }

    #[inline(never)]
    fn has_more_than(&self, end: End, count: usize) -> bool {
        let buffer = &self.buffer;
        let available = match (end, buffer.rendezvous()) {
            (End::Recv, Some(rendezvous)) => rendezvous.on_offer(),
            (End::Recv, None) => buffer.held(),
            (End::Send, _) => self.capacity().saturating_sub(buffer.held()),
        };
        available > count || buffer.is_closed()
    }
}
