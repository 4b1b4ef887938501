//! A wait list in which every change wakes everybody, so that nobody needs a turn.
//!
//! An attempt is also the waiter's last look before it sleeps. So it must read with `SeqCst` what
//! the notifier has written with `SeqCst`.

use std::task::{Poll, Waker};

use super::{Deadline, End, Entry, Kind, WaitList, pace};
use crate::panics::Panics;

#[derive(Default)]
pub(crate) struct Event(WaitList);

/// A task's place at one event. Its owner calls [`Event::cancel`].
#[derive(Default)]
pub(crate) struct Listener(Option<Entry>);

impl Event {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Wakes all who were waiting when it began. Lock-free.
    #[inline]
    pub(crate) fn notify_all(&self) -> Panics {
        self.0.notify(End::Recv, usize::MAX)
    }

    /// Repeats `attempt` until it ends the wait. Returns `false` if time ran out first.
    pub(crate) fn block(&self, deadline: Deadline, attempt: &mut dyn FnMut() -> bool) -> bool {
        while !deadline.has_passed() {
            if pace::spin(None, deadline, attempt) {
                return true;
            }
            // At the back each time, where a notifier that is still at work does not meet it again.
            let entry = self.0.enlist(End::Recv, Kind::Thread, None);
            let blocked = Blocked(self, Listener(Some(entry)));
            if attempt() {
                return true;
            }
            if let Some(entry) = &blocked.1.0 {
                self.0.signal(entry).sleep(deadline);
            }
            drop(blocked);
            if attempt() {
                return true;
            }
        }
        attempt()
    }

    pub(crate) fn poll(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        attempt: &mut dyn FnMut() -> bool,
    ) -> Poll<()> {
        self.cancel(listener);
        if !attempt() {
            listener.0 = Some(self.0.enlist(End::Recv, Kind::Future, Some(waker)));
            if !attempt() {
                return Poll::Pending;
            }
            self.cancel(listener);
        }
        Poll::Ready(())
    }

    #[inline]
    pub(crate) fn cancel(&self, listener: &mut Listener) {
        if let Some(entry) = listener.0.take() {
            self.0.leave(entry);
        }
    }
}

/// Ends a thread's wait, even if it unwinds.
struct Blocked<'a>(&'a Event, Listener);

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.cancel(&mut self.1);
    }
}
