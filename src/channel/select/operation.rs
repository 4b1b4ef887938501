//! An operation that has been selected, and has yet to be completed.

use std::fmt;
use std::mem::{self, ManuallyDrop};

use super::endpoint::{Endpoint, Parcel, Room};
use super::run::{Case, run};
use crate::channel::sender::outcome;
use crate::channel::wait::Timeout;
use crate::channel::{Receiver, RecvError, SendError, Sender};

/// An operation that a [`Select`](super::Select) has committed to. It holds the message of a
/// receive, or room for that of a send, so completing it does not wait.
///
/// # Panics
///
/// If it is dropped without being completed. The room of a send is then given back, and the message
/// of a receive is dropped with the channel.
#[must_use = "a selected operation must be completed"]
pub struct SelectedOperation<'a> {
    index: usize,
    endpoint: &'a (dyn Endpoint + 'a),
    /// Filled by `endpoint`.
    parcel: Parcel,
}

/// Runs a select, and commits to the operation that it finds.
#[inline]
pub fn choose<'a>(
    cases: &mut [Case<'a>],
    biased: bool,
    timeout: Timeout,
) -> Option<SelectedOperation<'a>> {
    let mut parcel = Parcel::empty();
    let case = &cases[run(cases, biased, timeout, Some(&mut parcel))?];
    Some(SelectedOperation {
        index: case.index,
        endpoint: case.endpoint,
        parcel,
    })
}

impl SelectedOperation<'_> {
    /// The number that [`Select::send`](super::Select::send) or
    /// [`Select::recv`](super::Select::recv) returned for this operation.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Completes a send. It fails if the channel is disconnected.
    ///
    /// # Panics
    ///
    /// If the operation is not a send to the channel of `sender`.
    #[track_caller]
    pub fn send<T>(self, sender: &Sender<T>, message: T) -> Result<(), SendError<T>> {
        let unsent = &mut Some(message);
        sender.shared.settle(self.into_room(sender), unsent);
        outcome(unsent, SendError)
    }

    /// Completes a receive. It fails if the channel is empty and disconnected.
    ///
    /// # Panics
    ///
    /// If the operation is not a receive from the channel of `receiver`.
    #[inline]
    #[track_caller]
    pub fn recv<T>(self, receiver: &Receiver<T>) -> Result<T, RecvError> {
        // SAFETY: a receiver of `T` fills a parcel with an `Option<T>`.
        unsafe { self.unpack::<Option<T>>(receiver) }.ok_or(RecvError)
    }

    #[track_caller]
    fn into_room<T>(self, sender: &Sender<T>) -> Room {
        // SAFETY: a sender of `T` fills a parcel with a `Room`.
        unsafe { self.unpack(sender) }
    }

    /// # Safety
    ///
    /// `endpoint` fills a parcel with a `V`.
    #[inline]
    #[track_caller]
    unsafe fn unpack<V>(self, endpoint: &impl Endpoint) -> V {
        assert!(
            endpoint.identity() == self.endpoint.identity(),
            "a selected operation must be completed with the sender or receiver that was selected"
        );
        // SAFETY: two endpoints that are alive, at the same end and address, have the same type:
        // a channel is invariant in that of its messages. `never` shares an address among types,
        // but is never selected. The parcel is not used again.
        unsafe { ManuallyDrop::new(self).parcel.take() }
    }
}

impl Drop for SelectedOperation<'_> {
    fn drop(&mut self) {
        // SAFETY: this endpoint filled the parcel, and `unpack` would have forgotten `self`.
        unsafe { self.endpoint.abandon(&mut self.parcel) };
        if !std::thread::panicking() {
            panic!("a `SelectedOperation` was dropped without being completed");
        }
    }
}

impl fmt::Debug for SelectedOperation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectedOperation").finish_non_exhaustive()
    }
}

/// The room of a send that `select!` has chosen. It borrows nothing, so the expression for the
/// message may use what owns the sender. If that expression leaves early, the room is given back.
#[expect(missing_debug_implementations)]
pub struct Permit<T>(Room, Sender<T>);

impl<T> Permit<T> {
    /// Takes the room of a send to `sender`.
    pub fn new(operation: SelectedOperation<'_>, sender: &Sender<T>) -> Self {
        Self(operation.into_room(sender), sender.clone())
    }

    /// Completes the send.
    pub fn send(mut self, message: T) -> Result<(), SendError<T>> {
        let unsent = &mut Some(message);
        self.settle(unsent);
        outcome(unsent, SendError)
    }

    fn settle(&mut self, unsent: &mut Option<T>) {
        self.1
            .shared
            .settle(mem::replace(&mut self.0, Room::Closed), unsent);
    }
}

impl<T> Drop for Permit<T> {
    fn drop(&mut self) {
        self.settle(&mut None);
    }
}
