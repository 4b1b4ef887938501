//! What the two parties to a rendezvous share.

use std::mem;
use std::sync::PoisonError;
use std::task::Waker;

use crate::panics::Panics;
use crate::sync::{Mutex, MutexGuard};

/// The module's table says what each means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Open,
    Promised,
    Done,
    Void,
}

pub(in crate::channel) struct Offer<T> {
    pub(super) number: u64,
    state: Mutex<State<T>>,
}

struct State<T> {
    stage: Stage,
    message: Option<T>,
    /// Of the party that waits for the next stage.
    waker: Option<Waker>,
}

/// No user code runs under these locks, so a poisoned one is as good as any.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Offer<T> {
    pub(super) fn new(number: u64, message: Option<T>, waker: Option<Waker>) -> Self {
        let stage = Stage::Open;
        let state = Mutex::new(State {
            stage,
            message,
            waker,
        });
        Self { number, state }
    }

    pub(super) fn stage(&self) -> Stage {
        lock(&self.state).stage
    }

    pub(super) fn advance(&self, stage: Stage, wakeups: &mut Wakeups) {
        let mut state = lock(&self.state);
        state.stage = stage;
        wakeups.add(state.waker.take());
    }

    /// Takes a sender's message. A sender that selects has none yet, and so now promises it.
    pub(super) fn take_or_expect(&self, wakeups: &mut Wakeups) -> Option<T> {
        let mut state = lock(&self.state);
        state.stage = match state.message {
            Some(_) => Stage::Done,
            None => Stage::Promised,
        };
        wakeups.add(state.waker.take());
        state.message.take()
    }

    /// Has a receiver wait on for a message that is sure to come.
    pub(super) fn expect(&self) {
        lock(&self.state).stage = Stage::Promised;
    }

    /// Gives a receiver the message, unless it has given up.
    pub(super) fn deliver(&self, message: &mut Option<T>, wakeups: &mut Wakeups) {
        let mut state = lock(&self.state);
        if state.stage != Stage::Void {
            (state.stage, state.message) = (Stage::Done, message.take());
            wakeups.add(state.waker.take());
        }
    }

    /// Moves out any `message` if the exchange is over, and otherwise swaps in a new `waker`.
    pub(super) fn collect(&self, message: &mut Option<T>, waker: &mut Option<Waker>) -> Stage {
        let mut state = lock(&self.state);
        match state.stage {
            Stage::Open | Stage::Promised => mem::swap(&mut state.waker, waker),
            Stage::Done | Stage::Void => mem::swap(&mut state.message, message),
        }
        state.stage
    }

    /// Gives up an offer that is no longer listed, and moves out any `message`.
    pub(super) fn void(&self, message: &mut Option<T>) {
        let mut state = lock(&self.state);
        state.stage = Stage::Void;
        mem::swap(&mut state.message, message);
        let waker = state.waker.take();
        drop(state);
        drop(waker);
    }

    /// Lets the receiver that was promised a message look for another.
    pub(in crate::channel) fn break_promise(&self) {
        let mut wakeups = Wakeups::default();
        self.advance(Stage::Void, &mut wakeups);
        wakeups.run();
    }
}

/// Wakers to call once the locks are released. The first needs no allocation.
#[derive(Default)]
pub(super) struct Wakeups(Option<Waker>, Vec<Waker>);

impl Wakeups {
    fn add(&mut self, waker: Option<Waker>) {
        match self.0 {
            None => self.0 = waker,
            Some(_) => self.1.extend(waker),
        }
    }

    pub(super) fn run(self) {
        let mut panics = Panics::default();
        for waker in self.0.into_iter().chain(self.1) {
            panics.catch(|| waker.wake());
        }
        panics.ignore();
    }
}
