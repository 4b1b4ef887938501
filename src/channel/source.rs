//! What a receiver reads: a channel, a timer or nothing.

use super::buffer::Popped;
use super::shared::Channel;
use super::timer::Timer;
use super::wait::{Deadline, End, Kind, Signal, Timeout};
use crate::sync::Arc;

/// Where a receiver's messages come from.
pub(super) enum Source<T> {
    Channel(Arc<Channel<T>>),
    Timer(std::sync::Arc<Timer<T>>),
    Never,
}

impl<T> Source<T> {
    #[inline]
    pub(super) fn channel(&self) -> Option<&Channel<T>> {
        match self {
            Self::Channel(shared) => Some(shared),
            _ => None,
        }
    }

    /// When a timer's next message is due.
    pub(super) fn due(&self) -> Deadline {
        match self {
            Self::Timer(timer) => timer.due(),
            _ => Deadline::Never,
        }
    }

    #[inline]
    pub(super) fn try_recv(&self, received: &mut Option<T>) -> Popped {
        match self {
            Self::Channel(shared) => shared.try_recv(received),
            Self::Timer(timer) if timer.try_recv(received) => Popped::Done,
            _ => Popped::Empty,
        }
    }

    /// Returns `false` if time ran out. Otherwise no message means that the channel is disconnected.
    #[inline]
    pub(super) fn recv(&self, received: &mut Option<T>, timeout: Timeout) -> bool {
        self.recv_at_once(received, Kind::Thread) || self.wait_to_recv(received, timeout)
    }

    /// Whether a call that has just arrived is over without waiting.
    #[inline]
    pub(super) fn recv_at_once(&self, received: &mut Option<T>, kind: Kind) -> bool {
        (self.channel())
            .is_some_and(|it| it.admits(End::Recv, kind) && it.pop(received) != Popped::Empty)
    }

    #[cold]
    fn wait_to_recv(&self, received: &mut Option<T>, timeout: Timeout) -> bool {
        let deadline = timeout.deadline();
        loop {
            let is_last = deadline.has_passed();
            match self.channel() {
                Some(shared) if !is_last => return shared.wait_to_recv(received, deadline),
                _ if self.try_recv(received) != Popped::Empty => return true,
                _ if is_last => return false,
                _ => Signal::new().sleep(None, deadline.min(self.due())),
            }
        }
    }
}
