//! A sender or a receiver as a select sees it, whatever the type of its messages.
//!
//! A select commits to an operation before its caller completes it. So an attempt that succeeds
//! leaves a [`Parcel`] behind: a receiver's holds the message, as an `Option<T>` that is `None` if
//! the channel is disconnected, and a sender's holds the [`Room`] for one.

use std::ptr::NonNull;
use std::sync::Arc;

use super::parcel::Parcel;
use crate::channel::buffer::{Popped, Pushed, Reserved};
use crate::channel::rendezvous::Offer;
use crate::channel::shared::Shared;
use crate::channel::wait::{Deadline, End, Patience, Side, Signal};
use crate::channel::{Receiver, Sender};

/// An `Arc<Offer<T>>`, which a select has posted at a rendezvous.
pub(super) struct Posted(NonNull<()>);

/// What one or more cases' channels have done so far.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// The sum of their `Buffer::progress`.
    pub(super) count: usize,
    /// Whether every case receives from a channel whose capacity is not 0.
    pub(super) only_buffered_receives: bool,
}

impl Progress {
    pub(super) const NONE: Self = Self {
        count: 0,
        only_buffered_receives: true,
    };

    /// A timer keeps no count.
    const TIMER: Self = Self {
        count: 0,
        only_buffered_receives: false,
    };

    #[inline]
    fn of<T>(shared: &Shared<T>, end: End) -> Self {
        Self {
            count: shared.buffer.progress(),
            only_buffered_receives: end == End::Recv && shared.buffer.rendezvous().is_none(),
        }
    }

    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            count: self.count.wrapping_add(other.count),
            only_buffered_receives: self.only_buffered_receives && other.only_buffered_receives,
        }
    }
}

pub(super) trait Endpoint {
    /// The channel's address, and which end of it this is.
    fn identity(&self) -> (usize, End);
    /// `None` for a timer.
    fn side(&self) -> Option<Side<'_>>;
    fn due(&self) -> Deadline;
    fn progress(&self) -> Progress;
    /// Commits to the operation, if that needs no wait, and fills `parcel`.
    fn attempt(&self, parcel: &mut Parcel) -> bool;
    /// Like `attempt`, but fails if a waiter has been overtaken, and its grace is not over.
    fn attempt_at_once(&self, parcel: &mut Parcel) -> bool {
        self.side().is_none_or(Side::admits_newcomer) && self.attempt(parcel)
    }

    /// At capacity 0, posts an offer unless the operation could proceed.
    fn post(&self, signal: &Arc<Signal>) -> Option<Posted>;

    /// Takes the offer back. If it has been met, fills `parcel` and returns `true`.
    ///
    /// # Safety
    ///
    /// This endpoint posted it.
    unsafe fn withdraw(&self, posted: Posted, parcel: &mut Parcel) -> bool;

    /// Empties the parcel of an operation that will not be completed.
    ///
    /// # Safety
    ///
    /// This endpoint filled it, and it has not been emptied.
    unsafe fn abandon(&self, parcel: &mut Parcel);
}

/// What a selected send holds.
pub(super) enum Room<T> {
    Reserved,
    /// At capacity 0: a receiver that waits for this very message.
    Promised(Arc<Offer<T>>),
    Closed,
}

impl<T> Shared<T> {
    fn take_room(&self) -> Option<Room<T>> {
        if let Some(place) = self.buffer.rendezvous() {
            return match place.promise() {
                Ok(promise) => Some(Room::Promised(promise)),
                Err(refusal) => (refusal == Pushed::Closed).then_some(Room::Closed),
            };
        }
        loop {
            match self.buffer.reserve() {
                Reserved::Done => return Some(Room::Reserved),
                Reserved::Closed => return Some(Room::Closed),
                Reserved::Full => return None,
                Reserved::Withdrawn => self.waiters(End::Send).wake(1).ignore(),
            }
        }
    }

    /// Leaves the message in `unsent` if the channel is closed.
    pub(super) fn use_room(&self, room: Room<T>, unsent: &mut Option<T>) {
        match room {
            Room::Reserved => {
                let pushed = self.buffer.push_reserved(unsent);
                // For a moment the message and its reservation both counted, and may have turned
                // a sender away.
                if self.waiters(End::Send).is_in_use() && self.buffer.can_send() {
                    self.waiters(End::Send).wake(1).ignore();
                }
                match pushed {
                    Pushed::Done => {
                        let panics = self.waiters(End::Recv).wake(1);
                        self.side(End::Recv).rouse();
                        panics.resume();
                    }
                    Pushed::Full => _ = self.send(unsent, Patience::Forever),
                    Pushed::Closed => {}
                }
            }
            Room::Promised(promise) => {
                self.place().keep(&promise, unsent);
                self.announce(End::Send);
            }
            Room::Closed => {}
        }
    }

    pub(super) fn give_back(&self, room: Room<T>) {
        match room {
            Room::Reserved => {
                self.buffer.cancel_reservation();
                self.waiters(End::Send).wake(1).ignore();
                self.side(End::Send).rouse();
            }
            Room::Promised(promise) => promise.break_promise(),
            Room::Closed => {}
        }
    }

    fn post(&self, end: End, signal: &Arc<Signal>) -> Option<Posted> {
        let offer = self.place().post(end, signal)?;
        self.announce(end);
        NonNull::new(Arc::into_raw(offer).cast_mut().cast()).map(Posted)
    }
}

impl Posted {
    /// # Safety
    ///
    /// It was posted at a channel of `T`.
    unsafe fn into_offer<T>(self) -> Arc<Offer<T>> {
        // SAFETY: `post` made the pointer from such an `Arc`, and this consumes it.
        unsafe { Arc::from_raw(self.0.cast().as_ptr()) }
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

    fn progress(&self) -> Progress {
        Progress::of(&self.shared, End::Send)
    }

    #[inline]
    fn attempt(&self, parcel: &mut Parcel) -> bool {
        (self.shared.take_room())
            .map(|room| parcel.put(room))
            .is_some()
    }

    fn post(&self, signal: &Arc<Signal>) -> Option<Posted> {
        self.shared.post(End::Send, signal)
    }

    unsafe fn withdraw(&self, posted: Posted, parcel: &mut Parcel) -> bool {
        // SAFETY: the caller says that this endpoint posted it.
        let offer = unsafe { posted.into_offer::<T>() };
        let is_met = self.shared.place().withdraw_send(&offer);
        if is_met {
            parcel.put(Room::Promised(offer));
        }
        is_met
    }

    unsafe fn abandon(&self, parcel: &mut Parcel) {
        // SAFETY: a sender fills a parcel with its room.
        self.shared.give_back(unsafe { parcel.take() });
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

    fn progress(&self) -> Progress {
        (self.source.channel()).map_or(Progress::TIMER, |shared| Progress::of(shared, End::Recv))
    }

    #[inline]
    fn attempt(&self, parcel: &mut Parcel) -> bool {
        parcel.put_if(|received| self.source.try_recv(received) != Popped::Empty)
    }

    fn post(&self, signal: &Arc<Signal>) -> Option<Posted> {
        self.source.channel()?.post(End::Recv, signal)
    }

    unsafe fn withdraw(&self, posted: Posted, parcel: &mut Parcel) -> bool {
        // SAFETY: the caller says that this endpoint posted it.
        let offer = unsafe { posted.into_offer::<T>() };
        let mut received = None;
        if let Some(shared) = self.source.channel() {
            shared.place().withdraw_recv(&offer, &mut received);
        }
        let is_met = received.is_some();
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
