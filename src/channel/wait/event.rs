//! A wait list in which every change wakes everybody, so that nobody needs a turn.
//!
//! `is_ready` is a waiter's last look before it sleeps. So it must read with `SeqCst` what the
//! notifier has written with `SeqCst`.

use std::task::{Poll, Waker};

use super::{Deadline, End, Entry, Kind, WaitList, pace};
use crate::panics::Panics;

#[derive(Default)]
pub(crate) struct Event(WaitList);

/// A task's place at one event. Its owner calls [`Event::cancel`].
#[derive(Default)]
pub(crate) struct Listener(Option<Entry>);

impl Event {
    /// Wakes all who were waiting when it began. Lock-free.
    #[inline]
    pub(crate) fn notify_all(&self) -> Panics {
        self.0.notify(End::Recv, usize::MAX)
    }

    /// Waits until `is_ready`, which must not unwind. Returns `false` if time ran out first.
    pub(crate) fn block(&self, deadline: Deadline, is_ready: &mut dyn FnMut() -> bool) -> bool {
        while !deadline.has_passed() && !pace::spin(None, deadline, is_ready) {
            // At the back each time, where a notifier that is still at work does not meet it again.
            let entry = self.0.enlist(End::Recv, Kind::Thread, None);
            if !is_ready() {
                self.0.signal(&entry).sleep(None, deadline);
            }
            self.0.leave(entry);
            if is_ready() {
                return true;
            }
        }
        is_ready()
    }

    pub(crate) fn poll(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        is_ready: &dyn Fn() -> bool,
    ) -> Poll<()> {
        self.cancel(listener);
        if !is_ready() {
            listener.0 = Some(self.0.enlist(End::Recv, Kind::Future, Some(waker)));
            if !is_ready() {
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
