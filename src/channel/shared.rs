//! What the ends of a channel share: the messages, and who waits on either side of them.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::buffer::{Buffer, Popped, Pushed};
use super::rendezvous::{Call, Taker};
use super::wait::{Deadline, End, Kind, Side, Timeout, WaitList};
use crate::panics::Panics;
use crate::sync::{Counter, lock};

#[repr(C)] // Keeps `handles`, which each clone writes, away from the words that every call reads.
pub(super) struct Channel<T> {
    /// Closed by `close`, or when either end loses its last handle.
    pub(super) buffer: Buffer<T>,
    /// At capacity 0 it lists only receiving tasks, and selects that wait for readiness.
    pub(super) waiters: WaitList,
    /// By [`End`]: how many senders there are, and how many receivers.
    handles: [Counter; 2],
    /// Messages that were selected and then abandoned in a panic. They are dropped with the
    /// channel, since the thread that selected them may be one that they must not be dropped on.
    abandoned: Mutex<Vec<T>>,
}

// SAFETY: a channel owns messages of type `T`, which it moves between threads and never lends out.
unsafe impl<T: Send> Send for Channel<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Channel<T> {}

// A message is either in the buffer or out of it, so a panic leaves nothing half-changed.
impl<T> UnwindSafe for Channel<T> {}
impl<T> RefUnwindSafe for Channel<T> {}

impl<T> Channel<T> {
    /// With one handle at each end.
    #[inline]
    pub(super) fn new(buffer: Buffer<T>) -> Self {
        Self {
            buffer,
            waiters: WaitList::default(),
            handles: [Counter::new(1), Counter::new(1)],
            abandoned: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn side(&self, end: End) -> Side<'_> {
        Side {
            channel: &self.buffer,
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
        // SAFETY: no other place makes a call, and a channel is invariant in `T`.
        Some(unsafe { self.buffer.rendezvous()?.call(self.side(end), message) })
    }

    /// Whether a call that has just arrived can make an attempt, with nobody to defer to.
    #[inline]
    pub(super) fn admits(&self, end: End, kind: Kind) -> bool {
        !self.side(end).is_all_owed(self.waiters.owed(end, kind))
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
        let before = out.len();
        if let Some(rendezvous) = self.buffer.rendezvous() {
            out.extend((0..max.min(rendezvous.on_offer())).map_while(|_| {
                let mut received = None;
                self.rendezvous(End::Recv, &mut received)?
                    .try_recv(Taker::Batch);
                received
            }));
            return out.len() - before;
        }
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
            Popped::Empty => (self.rendezvous(End::Recv, received))
                .map_or(Popped::Empty, |mut it| it.try_recv(Taker::Thread)),
            popped => popped,
        }
    }

    /// Returns `false` if time ran out. Otherwise a message in `unsent` means that it is closed.
    #[inline]
    pub(super) fn send(&self, unsent: &mut Option<T>, timeout: Timeout) -> bool {
        self.send_at_once(unsent, Kind::Thread) || self.wait_to_send(unsent, timeout)
    }

    /// Whether a call that has just arrived is over without waiting.
    #[inline]
    pub(super) fn send_at_once(&self, unsent: &mut Option<T>, kind: Kind) -> bool {
        self.admits(End::Send, kind) && self.push(unsent) != Pushed::Full
    }

    #[cold]
    fn wait_to_send(&self, unsent: &mut Option<T>, timeout: Timeout) -> bool {
        let deadline = timeout.deadline();
        if deadline.has_passed() {
            return self.try_send(unsent) != Pushed::Full;
        }
        if let Some(mut call) = self.rendezvous(End::Send, unsent) {
            return call.send(deadline);
        }
        let attempt = &mut || self.buffer.push(unsent) != Pushed::Full;
        let is_over = self.side(End::Send).block(deadline, attempt);
        let sent = unsent.is_none().into();
        self.waiters.notify(End::Recv, sent).resume();
        is_over
    }

    /// Returns `false` if time ran out.
    #[inline]
    pub(super) fn wait_to_recv(&self, received: &mut Option<T>, deadline: Deadline) -> bool {
        if let Some(mut call) = self.rendezvous(End::Recv, received) {
            return call.recv(deadline);
        }
        let attempt = &mut || self.buffer.pop(received) != Popped::Empty;
        let is_over = self.side(End::Recv).block(deadline, attempt);
        let freed = received.is_some().into();
        self.waiters.notify(End::Send, freed).ignore();
        is_over
    }

    pub(super) fn abandon(&self, message: Option<T>) {
        lock(&self.abandoned).extend(message);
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

    /// What tells this channel from every other that is alive.
    #[inline]
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn handles(&self, end: End) -> usize {
        self.handles[end as usize].load(Relaxed)
    }

    /// The count cannot wrap, since each handle also holds an `Arc`.
    #[inline]
    pub(super) fn add_handle(&self, end: End) {
        self.handles[end as usize].fetch_add(1, Relaxed);
    }

    /// Counts one more sender, unless the last one has been dropped.
    pub(super) fn try_add_sender(&self) -> bool {
        let senders = &self.handles[End::Send as usize];
        (senders.fetch_update(Relaxed, Relaxed, |count| (count > 0).then(|| count + 1))).is_ok()
    }

    #[inline]
    pub(super) fn remove_handle(&self, end: End) {
        // Partner: itself. What every handle did comes before the last one closes the channel.
        // Loom cannot see this: the fence that stands for the close's SeqCst acquires as well.
        if self.handles[end as usize].fetch_sub(1, AcqRel) == 1 {
            self.disconnect(end);
        }
    }

    /// Closes the channel, because `end` has lost its last handle.
    ///
    /// The last receiver drops the queued messages. Left to the last sender they might never go,
    /// since a message can own a sender.
    #[inline(never)]
    fn disconnect(&self, end: End) {
        self.buffer.close();
        let mut panics = self.release_waiters();
        if end == End::Recv && (self.buffer.rendezvous().is_some() || !self.buffer.is_empty()) {
            self.discard(&mut panics);
        }
        panics.resume();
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
