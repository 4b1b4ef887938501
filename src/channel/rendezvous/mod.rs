//! A channel of capacity 0, where a message passes straight from a sender to a receiver.
//!
//! A sender or a receiving thread that comes first *posts* an offer and waits. The other party takes
//! the oldest offer, under the channel's lock. A select posts several, so whoever takes a thread's
//! offer first claims its [`Signal`]. A sender that selects has no message yet, and *promises* one.
//!
//! A receiving task may be dropped at any time, or never be polled, so nothing is ever handed to one.
//! It is only counted here, and waits in the channel's wait list like a task at any other capacity.
//! A send that can wait posts its offer for the task to take. One that cannot is *accepted* if a task
//! is to spare: its message joins a queue from which any receiver takes, before it takes an offer.
//! So does a message that was promised to the tasks.
//!
//! No waker is called or dropped under the lock, and no message is dropped there.

mod boxed;
mod state;

use std::mem;
use std::sync::{Arc, PoisonError};
use std::task::{Poll, Waker};

use super::buffer::{Popped, Pushed};
use super::wait::{Deadline, End, Kind, Side, Signal, Waiter, block_on, with_own_signal};
use crate::panics::Panics;
use crate::sync::{Mutex, MutexGuard};
use boxed::{Boxed, Message};
pub(super) use state::Taker;
use state::{Found, Offer, State};

/// Names an offer, and the promise that it may become. They rise, and 0 is none.
pub(super) type Id = u64;

pub(super) struct Rendezvous(Mutex<State>);

impl Rendezvous {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State::default()))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A call from `side`, which sends from `message` or receives into it.
    ///
    /// # Safety
    ///
    /// `T` is the same in every call on this rendezvous.
    #[inline]
    pub(super) unsafe fn call<'a, T>(
        &'a self,
        side: Side<'a>,
        message: &'a mut Option<T>,
    ) -> Call<'a> {
        Call {
            rendezvous: self,
            side,
            message,
        }
    }

    /// Returns whether it was open until now.
    pub(super) fn close(&self) -> bool {
        let mut state = self.lock();
        let was_open = !mem::replace(&mut state.closed, true);
        // The offers stay until their owners take them back.
        let offers = state.offers.iter_mut().flatten();
        let wakers = Vec::from_iter(offers.map(|(_, offer)| match offer {
            Offer::Thread(signal) => Arc::clone(signal).into(),
            Offer::Message(_, waker) => mem::replace(waker, Waker::noop().clone()),
        }));
        drop(state);
        wakers.into_iter().for_each(wake);
        was_open
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().closed
    }

    pub(super) fn is_ready(&self, end: End) -> bool {
        self.lock().is_ready(end, None)
    }

    pub(super) fn on_offer(&self) -> usize {
        self.lock().on_offer()
    }

    pub(super) fn arrivals(&self) -> usize {
        self.lock().arrivals as usize
    }
}

/// A panic is not passed on, since the caller may hold a message.
fn wake(waker: Waker) {
    Panics::default().catch(|| waker.wake());
}

/// One call on a rendezvous, whatever the type of its messages.
pub(super) struct Call<'a> {
    rendezvous: &'a Rendezvous,
    side: Side<'a>,
    /// Of the same type as every message in the rendezvous.
    message: &'a mut dyn Message,
}

impl Call<'_> {
    /// Calls `change` under the lock, and then wakes those who can proceed.
    fn with<R>(&mut self, change: impl FnOnce(&mut State, &mut dyn Message) -> R) -> R {
        let mut state = self.rendezvous.lock();
        let result = change(&mut state, self.message);
        self.unlock(state);
        result
    }

    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let wakeups = mem::take(&mut state.wakeups);
        drop(state);
        wakeups.waker.into_iter().for_each(wake);
        let (list, end) = (self.side.list, End::Send);
        list.notify(End::Recv, wakeups.receiver.into()).ignore();
        // The only senders in the wait list are selects that wait for readiness.
        Side { end, ..self.side }.notify_if_ready();
    }

    fn put(&mut self, message: Boxed) {
        // SAFETY: every `Boxed` in this module comes from a message of this channel.
        unsafe { self.message.put(message) }
    }

    /// Posts a thread's offer as `id`, unless the operation could proceed. Returns whether it did.
    pub(super) fn post(&mut self, id: &mut Id, signal: &Arc<Signal>) -> bool {
        let end = self.side.end;
        self.with(|state, _| {
            let must_wait = !state.is_ready(end, Some(signal));
            if must_wait {
                state.post(end, id, Offer::Thread(Arc::clone(signal)));
            }
            must_wait
        })
    }

    /// Takes back an offer, and its message if it has one. Returns whether it had been met instead.
    pub(super) fn withdraw(&mut self, id: Id) -> bool {
        let end = self.side.end;
        match self.with(|state, _| state.withdraw(end, id)) {
            None => return true,
            Some(Offer::Message(message, _)) => self.put(message),
            Some(Offer::Thread(_)) => {}
        }
        false
    }
}

/// Sending.
impl Call<'_> {
    pub(super) fn try_send(&mut self) -> Pushed {
        let sent =
            self.with(|state, unsent| state.promise().map(|id| state.keep_promise(id, unsent)));
        sent.err().unwrap_or(Pushed::Done)
    }

    /// Returns `false` if time ran out. The message has been sent unless the caller still has it.
    pub(super) fn send(&mut self, deadline: Deadline) -> bool {
        let mut id = 0;
        let poll = &mut |waker: &Waker| self.poll_send(&mut id, waker, Kind::Thread);
        block_on(deadline, poll) || self.withdraw(id)
    }

    /// `id` is 0 except while it is pending. Once it is ready, the caller has its message only if
    /// the channel is closed.
    pub(super) fn poll_send(&mut self, id: &mut Id, waker: &Waker, kind: Kind) -> Poll<()> {
        let mut waker = waker.clone();
        if *id != 0 {
            if let Some(old) = self.rendezvous.lock().waiting_send(*id) {
                mem::swap(old, &mut waker);
                return Poll::Pending;
            }
            self.withdraw(mem::take(id));
            return Poll::Ready(());
        }
        let mut state = self.rendezvous.lock();
        match state.promise_to_thread() {
            Some(promise) => state.keep_promise(promise, self.message),
            None if state.closed => {}
            None => state.post(End::Send, id, Offer::Message(self.message.take(), waker)),
        }
        self.unlock(state);
        match (*id, kind) {
            (0, _) => return Poll::Ready(()),
            (_, Kind::Thread) => self.side.notify_extra_task(),
            _ => Waiter::notify_extra_task(self.side),
        }
        Poll::Pending
    }

    /// Binds a receiver to wait for a selected send. The error is `Full` or `Closed`.
    pub(super) fn promise(&mut self) -> Result<Id, Pushed> {
        self.with(|state, _| state.promise())
    }

    /// Completes a selected send, or gives it up if the caller has no message. The caller keeps its
    /// message if that was for the tasks, and the channel has been closed since.
    pub(super) fn settle_promise(&mut self, id: Id) {
        self.with(|state, unsent| match unsent.is_some() {
            true => state.keep_promise(id, unsent),
            false => state.end_promise(id),
        });
    }
}

/// Receiving.
impl Call<'_> {
    /// Only a [`Taker::Thread`] may wait here, for a message that a selected send has promised it.
    pub(super) fn try_recv(&mut self, taker: Taker) -> Popped {
        loop {
            match self.with(|state, _| state.take(taker)) {
                Found::Message(message) => self.put(message),
                Found::Promise(id) if !self.await_promise(id) => continue,
                Found::Promise(_) => {}
                Found::Nothing => return Popped::Empty,
                Found::Closed => return Popped::Closed,
            }
            return Popped::Done;
        }
    }

    /// Returns `false` if time ran out. Otherwise no message means that the channel is closed.
    pub(super) fn recv(&mut self, deadline: Deadline) -> bool {
        let mut id = 0;
        with_own_signal(|signal| {
            loop {
                signal.reset();
                if !deadline.has_passed() && self.post(&mut id, signal) {
                    signal.spin_or_sleep(deadline);
                    if (signal.stop_claims() || self.withdraw(id)) && self.await_promise(id) {
                        return true;
                    }
                } else if self.try_recv(Taker::Thread) != Popped::Empty {
                    return true;
                } else if deadline.has_passed() {
                    return false;
                }
            }
        })
    }

    /// Waits until a promise to this thread has been kept or broken. Returns whether it was kept.
    pub(super) fn await_promise(&mut self, id: Id) -> bool {
        let mut message = None;
        let poll = &mut |waker: &Waker| {
            let mut waker = Some(waker.clone());
            let mut state = self.rendezvous.lock();
            match state.promise_index(id) {
                Some(at) if state.promises[at].message.is_none() => {
                    mem::swap(&mut state.promises[at].waker, &mut waker);
                    return Poll::Pending;
                }
                Some(at) => message = state.promises.swap_remove(at).message,
                None => {}
            }
            Poll::Ready(())
        };
        // Most are kept already. The caller may hold this thread's signal, and a second is allocated.
        if poll(Waker::noop()).is_pending() {
            block_on(Deadline::Never, poll);
        }
        message.map(|message| self.put(message)).is_some()
    }

    /// Returns whether a task's receive is over. Until then, or `uncount_task`, the task
    /// `is_counted` among those that wait.
    pub(super) fn attempt_as_task(&mut self, is_counted: &mut bool) -> bool {
        if !mem::replace(is_counted, true) {
            let mut state = self.rendezvous.lock();
            state.tasks += 1;
            state.arrivals += 1;
        }
        *is_counted = self.try_recv(Taker::Task) == Popped::Empty;
        !*is_counted
    }

    pub(super) fn uncount_task(&mut self) {
        self.with(|state, _| state.tasks -= 1);
    }
}
