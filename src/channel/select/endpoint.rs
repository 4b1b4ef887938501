//! A sender or a receiver as a select sees it, whatever the type of its messages.
//!
//! A select commits to an operation before its caller completes it. So an attempt that succeeds
//! leaves a [`Parcel`] behind: a receiver's holds the message, as an `Option<T>` that is `None` if
//! the channel is disconnected, and a sender's holds the [`Room`] for one.

use std::sync::Arc;

use crate::channel::buffer::{Popped, Pushed, Reserved};
use crate::channel::rendezvous::Id;
use crate::channel::shared::Channel;
use crate::channel::wait::{Deadline, End, Side, Signal, Timeout};
use crate::channel::{Receiver, Sender};
use crate::panics::Panics;

pub(super) type Parcel = crate::parcel::Parcel<[u128; 4]>;

pub(super) trait Endpoint {
    /// The channel's address, and which end of it this is.
    fn identity(&self) -> (usize, End);
    /// `None` for a timer.
    fn side(&self) -> Option<Side<'_>>;
    fn due(&self) -> Deadline;
    /// Commits to the operation, if that needs no wait, and fills `parcel`.
    fn attempt(&self, parcel: &mut Parcel) -> bool;
    /// At capacity 0, posts an offer as `id` unless the operation could proceed.
    fn post(&self, id: &mut Id, signal: &Arc<Signal>) -> bool;
    /// Takes the offer back. If it has been met, fills `parcel` and returns `true`.
    fn withdraw(&self, id: Id, parcel: &mut Parcel) -> bool;

    /// Empties the parcel of an operation that will not be completed.
    ///
    /// # Safety
    ///
    /// This endpoint filled it, and it has not been emptied.
    unsafe fn abandon(&self, parcel: &mut Parcel);
}

/// What a selected send holds.
pub(super) enum Room {
    Reserved,
    /// At capacity 0: a receiver that waits for this very message.
    Promised(Id),
    Closed,
}

impl<T> Channel<T> {
    fn take_room(&self) -> Option<Room> {
        if let Some(mut call) = self.rendezvous(End::Send, &mut None) {
            return match call.promise() {
                Ok(promise) => Some(Room::Promised(promise)),
                Err(refusal) => (refusal == Pushed::Closed).then_some(Room::Closed),
            };
        }
        loop {
            match self.buffer.reserve() {
                Reserved::Done => return Some(Room::Reserved),
                Reserved::Closed => return Some(Room::Closed),
                Reserved::Full => return None,
                Reserved::Withdrawn => self.waiters.notify(End::Send, 1).ignore(),
            }
        }
    }

    /// Sends the message in `unsent`, unless the channel is closed. With none, gives the room back.
    pub(super) fn settle(&self, room: Room, unsent: &mut Option<T>) {
        match room {
            Room::Reserved if unsent.is_none() => {
                self.buffer.cancel_reservation();
                self.notify_after_reservation(End::Send).ignore();
            }
            Room::Reserved => {
                let pushed = self.buffer.push_reserved(unsent);
                // For a moment the message and its reservation both counted, and may have turned
                // a sender away.
                self.side(End::Send).notify_if_ready();
                match pushed {
                    Pushed::Done => self.notify_after_reservation(End::Recv).resume(),
                    Pushed::Full => _ = self.send(unsent, Timeout::Forever),
                    Pushed::Closed => {}
                }
            }
            Room::Promised(id) => {
                if let Some(mut call) = self.rendezvous(End::Send, unsent) {
                    call.settle_promise(id);
                }
            }
            Room::Closed => {}
        }
    }

    /// Neither end is ready while selected sends hold all the room. A call that began to wait at
    /// the other end meanwhile could wake no extra task at this `end`, so this does that for it.
    fn notify_after_reservation(&self, end: End) -> Panics {
        let panics = self.waiters.notify(end, 1);
        if self.waiters.has_sleepers(end.other()) {
            self.side(end.other()).notify_extra_task();
        }
        panics
    }

    fn post(&self, end: End, id: &mut Id, signal: &Arc<Signal>) -> bool {
        (self.rendezvous(end, &mut None)).is_some_and(|mut call| call.post(id, signal))
    }
}

impl<T> Endpoint for Sender<T> {
    fn identity(&self) -> (usize, End) {
        (self.shared.address(), End::Send)
    }

    #[inline]
    fn side(&self) -> Option<Side<'_>> {
        Some(self.shared.side(End::Send))
    }

    fn due(&self) -> Deadline {
        Deadline::Never
    }

    #[inline]
    fn attempt(&self, parcel: &mut Parcel) -> bool {
        (self.shared.take_room())
            .map(|room| parcel.put(room))
            .is_some()
    }

    fn post(&self, id: &mut Id, signal: &Arc<Signal>) -> bool {
        self.shared.post(End::Send, id, signal)
    }

    fn withdraw(&self, id: Id, parcel: &mut Parcel) -> bool {
        let is_met =
            (self.shared.rendezvous(End::Send, &mut None)).is_some_and(|mut it| it.withdraw(id));
        if is_met {
            parcel.put(Room::Promised(id));
        }
        is_met
    }

    unsafe fn abandon(&self, parcel: &mut Parcel) {
        // SAFETY: a sender fills a parcel with its room.
        self.shared.settle(unsafe { parcel.take() }, &mut None);
    }
}

impl<T> Endpoint for Receiver<T> {
    fn identity(&self) -> (usize, End) {
        (self.address(), End::Recv)
    }

    #[inline]
    fn side(&self) -> Option<Side<'_>> {
        self.source.channel().map(|shared| shared.side(End::Recv))
    }

    fn due(&self) -> Deadline {
        self.source.due()
    }

    #[inline]
    fn attempt(&self, parcel: &mut Parcel) -> bool {
        let mut received = None;
        let popped = match self.source.channel() {
            Some(shared) => shared.pop_or_meet(&mut received),
            None => self.source.try_recv(&mut received),
        };
        (popped != Popped::Empty)
            .then(|| parcel.put(received))
            .is_some()
    }

    fn post(&self, id: &mut Id, signal: &Arc<Signal>) -> bool {
        (self.source.channel()).is_some_and(|shared| shared.post(End::Recv, id, signal))
    }

    fn withdraw(&self, id: Id, parcel: &mut Parcel) -> bool {
        let mut received = None::<T>;
        let call = (self.source.channel()).and_then(|it| it.rendezvous(End::Recv, &mut received));
        let is_met = call.is_some_and(|mut call| call.withdraw(id) && call.await_promise(id));
        if is_met {
            parcel.put(received);
        }
        is_met
    }

    unsafe fn abandon(&self, parcel: &mut Parcel) {
        // SAFETY: a receiver fills a parcel with an optional message.
        let message = unsafe { parcel.take::<Option<T>>() };
        // Otherwise it is a timer's `Instant`.
        if let Some(shared) = self.source.channel() {
            shared.abandon(message);
        }
    }
}
