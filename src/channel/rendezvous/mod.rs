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
//!
//! No waker is called or dropped under the lock, and no message is dropped there.

mod boxed;
mod state;

use std::marker::PhantomData;
use std::mem;
use std::sync::{Arc, PoisonError};
use std::task::{Poll, Waker, ready};

use super::buffer::{Popped, Pushed};
use super::wait::{Deadline, End, Kind, OwnSignal, Side, Signal, Waiter, block_on};
use crate::panics::Panics;
use crate::sync::{Mutex, MutexGuard};
use boxed::{Boxed, Message};
use state::{Found, Offer, State, Wakeups};

/// Names an offer, and the promise that it may become. They rise, and 0 is none.
pub(super) type Id = u64;

/// Every message in it is a `T`.
pub(super) struct Rendezvous<T>(Mutex<State>, PhantomData<std::sync::Mutex<T>>);

impl<T> Rendezvous<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State::default()), PhantomData)
    }

    /// A call from `side`, which sends from `message` or receives into it.
    #[inline]
    pub(super) fn call<'a>(&'a self, side: Side<'a>, message: &'a mut Option<T>) -> Call<'a> {
        let state = &self.0;
        Call {
            state,
            side,
            message,
        }
    }

    /// Returns whether it was open until now.
    pub(super) fn close(&self) -> bool {
        close(&self.0)
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.0).closed
    }

    pub(super) fn is_ready(&self, end: End) -> bool {
        lock(&self.0).is_ready(end, None)
    }

    pub(super) fn on_offer(&self) -> usize {
        lock(&self.0).on_offer()
    }

    pub(super) fn arrivals(&self) -> usize {
        lock(&self.0).arrivals as usize
    }

    /// Takes a message that is already here, and so never waits for a selected send.
    pub(super) fn take_message(&self) -> Option<T> {
        let mut received = None;
        // SAFETY: every message here is a `T`.
        unsafe { received.put(take_message(&self.0)?) };
        received
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A panic is not passed on, since the caller may hold a message.
fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        Panics::default().catch(|| waker.wake());
    }
}

fn close(state: &Mutex<State>) -> bool {
    let mut state = lock(state);
    let was_open = !mem::replace(&mut state.closed, true);
    // The offers stay until their owners take them back.
    let offers = state.offers.iter_mut().flatten();
    let wakers = Vec::from_iter(offers.map(|(_, offer)| match offer {
        Offer::Thread(signal) => Arc::clone(signal).into(),
        Offer::Message(_, waker) => mem::replace(waker, Waker::noop().clone()),
    }));
    drop(state);
    wakers.into_iter().map(Some).for_each(wake);
    was_open
}

fn take_message(state: &Mutex<State>) -> Option<Boxed> {
    let mut wakeups = Wakeups::default();
    let found = lock(state).take(false, false, &mut wakeups);
    wake(wakeups.waker);
    match found {
        Found::Message(message) => Some(message),
        _ => None,
    }
}

/// One call on a rendezvous, whatever the type of its messages.
pub(super) struct Call<'a> {
    state: &'a Mutex<State>,
    side: Side<'a>,
    /// Of the same type as every message in `state`.
    message: &'a mut dyn Message,
}

/// The state of a task's receive.
#[derive(Default)]
pub(super) struct ReceivingTask {
    waiter: Waiter,
    /// Whether it is one of `State::tasks`.
    is_counted: bool,
    promise: Option<Id>,
}

impl Call<'_> {
    /// Calls `change` under the lock, and then wakes those who can proceed.
    fn with<R>(
        &mut self,
        change: impl FnOnce(&mut State, &mut dyn Message, &mut Wakeups) -> R,
    ) -> R {
        let mut wakeups = Wakeups::default();
        let result = change(&mut lock(self.state), self.message, &mut wakeups);
        self.run(wakeups);
        result
    }

    fn run(&self, wakeups: Wakeups) {
        wake(wakeups.waker);
        let list = self.side.list;
        list.notify(End::Recv, wakeups.receiver.into()).ignore();
        // The only senders in the wait list are selects that wait for readiness.
        if list.has_sleepers(End::Send) && lock(self.state).is_ready(End::Send, None) {
            list.notify(End::Send, 1).ignore();
        }
    }

    fn put(&mut self, message: Boxed) {
        // SAFETY: every `Boxed` in this module comes from a message of this channel.
        unsafe { self.message.put(message) }
    }

    /// Posts a thread's offer as `id`, unless the operation could proceed. Returns whether it did.
    pub(super) fn post(&mut self, id: &mut Id, signal: &Arc<Signal>) -> bool {
        let end = self.side.end;
        self.with(|state, _, wakeups| {
            let must_wait = !state.is_ready(end, Some(signal));
            if must_wait {
                state.post(end, id, Offer::Thread(Arc::clone(signal)), wakeups);
            }
            must_wait
        })
    }

    /// Takes back a thread's offer, and returns whether it has become a promise instead.
    pub(super) fn withdraw(&mut self, id: Id) -> bool {
        let end = self.side.end;
        self.with(|state, _, _| state.withdraw(end, id).is_none())
    }
}

/// Sending.
impl Call<'_> {
    pub(super) fn try_send(&mut self) -> Pushed {
        self.with(|state, unsent, wakeups| {
            if let Some(promise) = state.promise_to_thread() {
                (promise.message, wakeups.waker) = (Some(unsent.take()), promise.waker.take());
            } else if state.has_spare_task() {
                state.accept(unsent.take(), wakeups);
            } else {
                return state.refusal();
            }
            Pushed::Done
        })
    }

    /// Returns `false` if time ran out. The message has been sent unless the caller still has it.
    pub(super) fn send(&mut self, deadline: Deadline) -> bool {
        let mut id = 0;
        block_on(deadline, &mut |waker| {
            self.poll_send(&mut id, waker, Kind::Thread)
        }) || !self.cancel_send(id)
    }

    /// `id` is 0 at first. Once it is ready, the caller has its message only if the channel is closed.
    pub(super) fn poll_send(&mut self, id: &mut Id, waker: &Waker, kind: Kind) -> Poll<()> {
        let mut waker = Some(waker.clone());
        if *id != 0 {
            let mut state = lock(self.state);
            let (index, closed) = (state.find(End::Send, *id), state.closed);
            match index.map(|index| &mut state.offers[End::Send as usize][index].1) {
                Some(Offer::Message(_, old)) if !closed => {
                    mem::swap(old, waker.as_mut().expect("it has not been taken"));
                    return Poll::Pending;
                }
                Some(_) => drop(state),
                None => return Poll::Ready(()),
            }
            self.cancel_send(*id);
            return Poll::Ready(());
        }
        self.with(|state, unsent, wakeups| {
            if let Some(promise) = state.promise_to_thread() {
                (promise.message, wakeups.waker) = (Some(unsent.take()), promise.waker.take());
            } else if let Some(waker) = waker.take_if(|_| !state.closed) {
                state.post(End::Send, id, Offer::Message(unsent.take(), waker), wakeups);
            }
        });
        match (*id, kind) {
            (0, _) => return Poll::Ready(()),
            (_, Kind::Thread) => self.side.notify_extra_task(),
            _ => Waiter::notify_extra_task(self.side),
        }
        Poll::Pending
    }

    /// Takes back an offer with its message. Returns `false` if that has been received.
    pub(super) fn cancel_send(&mut self, id: Id) -> bool {
        let Some(Offer::Message(message, _)) =
            self.with(|state, _, _| state.withdraw(End::Send, id))
        else {
            return false;
        };
        self.put(message);
        true
    }

    /// Binds a receiver to wait for a selected send. The error is `Full` or `Closed`.
    pub(super) fn promise(&mut self) -> Result<Id, Pushed> {
        self.with(|state, _, _| {
            if let Some(promise) = state.promise_to_thread() {
                return Ok(promise.id);
            }
            if !state.has_spare_task() {
                return Err(state.refusal());
            }
            let id = state.next_id();
            Ok(state.add_promise(id, true, None).id)
        })
    }

    /// Keeps a promise. The caller still has its message if that was for a task, and the channel has
    /// been closed since.
    pub(super) fn keep_promise(&mut self, id: Id) {
        let task = self.with(|state, unsent, wakeups| {
            let index = state.promise_index(id)?;
            let task =
                (state.promises[index].is_to_task).then(|| state.promises.swap_remove(index));
            let to_thread = match task {
                None => Some(&mut state.promises[index]),
                Some(_) => state.promise_to_thread(),
            };
            if let Some(promise) = to_thread {
                (promise.message, wakeups.waker) = (Some(unsent.take()), promise.waker.take());
            } else if !state.closed {
                state.accept(unsent.take(), wakeups);
            }
            task?.waker
        });
        wake(task);
    }

    /// Lets the receiver that was promised a message look for another.
    pub(super) fn break_promise(&mut self, id: Id) {
        self.with(|state, _, wakeups| {
            let promise = state
                .promise_index(id)
                .map(|at| state.promises.swap_remove(at));
            wakeups.waker = promise.and_then(|promise| promise.waker);
            state.arrivals += 1;
        });
    }
}

/// Receiving.
impl Call<'_> {
    /// Waits only for a message that a selected send has promised it.
    pub(super) fn try_recv(&mut self) -> Popped {
        loop {
            match self.with(|state, _, wakeups| state.take(true, false, wakeups)) {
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
        let (signal, mut id) = (OwnSignal::new(), 0);
        loop {
            signal.reset();
            if !deadline.has_passed() && self.post(&mut id, &signal) {
                signal.spin_or_sleep(deadline);
                if (signal.stop_claims() || self.withdraw(id)) && self.await_promise(id) {
                    return true;
                }
            } else if self.try_recv() != Popped::Empty {
                return true;
            } else if deadline.has_passed() {
                return false;
            }
        }
    }

    /// Waits until a promise to this thread has been kept or broken. Returns whether it was kept.
    pub(super) fn await_promise(&mut self, id: Id) -> bool {
        let mut message = None;
        if self.poll_promise(id, None, &mut message).is_pending() {
            let poll =
                &mut |waker: &Waker| self.poll_promise(id, Some(waker.clone()), &mut message);
            block_on(Deadline::Never, poll);
        }
        message.map(|message| self.put(message)).is_some()
    }

    /// A promise to a task ends with no `message`, since that joins the accepted ones.
    fn poll_promise(
        &self,
        id: Id,
        mut waker: Option<Waker>,
        message: &mut Option<Boxed>,
    ) -> Poll<()> {
        let mut state = lock(self.state);
        match state.promise_index(id) {
            Some(at) if state.promises[at].message.is_none() => {
                mem::swap(&mut state.promises[at].waker, &mut waker);
                return Poll::Pending;
            }
            Some(at) => *message = state.promises.swap_remove(at).message,
            None => {}
        }
        Poll::Ready(())
    }

    /// Once it is ready, no message means that the channel is closed.
    pub(super) fn poll_recv(
        &mut self,
        task: &mut ReceivingTask,
        waker: &Waker,
        kind: Kind,
    ) -> Poll<()> {
        let ReceivingTask {
            waiter,
            is_counted,
            promise,
        } = task;
        loop {
            if let Some(id) = *promise {
                ready!(self.poll_promise(id, Some(waker.clone()), &mut None));
                *promise = None;
            }
            ready!(waiter.poll(self.side, kind, waker, false, &mut || {
                match self.with(|state, _, wakeups| state.take_as_task(is_counted, wakeups)) {
                    Found::Message(message) => self.put(message),
                    Found::Promise(id) => *promise = Some(id),
                    Found::Nothing => return false,
                    Found::Closed => {}
                }
                true
            }));
            if promise.is_none() {
                return Poll::Ready(());
            }
        }
    }

    pub(super) fn cancel_recv(&mut self, mut task: ReceivingTask) {
        self.with(|state, _, _| state.tasks -= usize::from(task.is_counted));
        task.waiter.leave(self.side);
    }
}
