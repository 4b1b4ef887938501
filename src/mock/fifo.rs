//! A queue on which each call is one step of a model.

use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::steps::{Conflict, Release, execution};
use crate::array_queue::{Popped, Pushed, Reserved};

pub(super) struct Fifo<T> {
    pub(super) capacity: Option<usize>,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// The execution that the rest belongs to.
    execution: Option<usize>,
    conflict: Conflict,
    items: VecDeque<Item<T>>,
    /// The pops whose room no push has taken yet, oldest first.
    vacated: VecDeque<Release>,
    reserved: usize,
    popped: usize,
    closed: Option<Release>,
}

struct Item<T> {
    value: T,
    pushed: Release,
    /// Only a [`View`] of at least this much shows the item.
    needs: View,
}

/// How many of a sole producer's pushes a thread has seen. Other pushes are seen at once.
pub(super) type View = usize;
pub(super) const EVERYTHING: View = usize::MAX;

/// Where a push finds room.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Free,
    Reserved,
    /// In place of the oldest item if need be.
    Forced,
    /// Only while there are fewer items than this.
    Below(usize),
}

impl<T> State<T> {
    const fn new() -> Self {
        Self {
            execution: None,
            conflict: Conflict::NONE,
            items: VecDeque::new(),
            vacated: VecDeque::new(),
            reserved: 0,
            popped: 0,
            closed: None,
        }
    }

    fn visible(&self, view: View) -> usize {
        let hidden = self.items.iter().position(|item| item.needs > view);
        hidden.unwrap_or(self.items.len())
    }
}

impl<T> Fifo<T> {
    pub(super) const fn new(capacity: Option<usize>) -> Self {
        Self {
            capacity,
            state: Mutex::new(State::new()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = execution();
        if now.is_some() && now != state.execution {
            if state.execution.is_some() {
                // A `static` starts each execution empty. The old items may hold loom's objects,
                // which cannot be dropped any more.
                mem::forget(mem::replace(&mut *state, State::new()));
            }
            (state.execution, state.conflict) = (now, Conflict::new());
        }
        state
    }

    /// Runs `step` as one step, and then acquires what it names.
    fn step<R>(&self, step: impl FnOnce(&mut State<T>) -> (R, Option<Release>)) -> R {
        let conflict = self.lock().conflict.clone();
        conflict.step();
        let (result, release) = step(&mut self.lock());
        release.inspect(Release::acquire);
        result
    }

    /// Whether any item needs a view. This is no step.
    pub(super) fn can_hide(&self) -> bool {
        self.lock().items.iter().any(|item| item.needs > 0)
    }

    /// How many items have left. This is no step.
    pub(super) fn popped(&self) -> usize {
        self.lock().popped
    }

    fn is_full(&self, state: &State<T>) -> bool {
        (self.capacity).is_some_and(|capacity| state.items.len() + state.reserved >= capacity)
    }

    /// Takes the value out of `unsent` if it is `Done`, and leaves there any that it displaces.
    pub(super) fn push(&self, unsent: &mut Option<T>, room: Room, needs: View) -> Pushed {
        let pushed = Release::now();
        self.step(|state| {
            state.reserved -= usize::from(room == Room::Reserved);
            if state.closed.is_some() {
                return (Pushed::Closed, state.closed.clone());
            }
            let is_full = match room {
                Room::Below(limit) => state.items.len() >= limit,
                _ => self.is_full(state),
            };
            if is_full && (room != Room::Forced || state.items.is_empty()) {
                return (Pushed::Full, None);
            }
            let value = unsent.take().expect("this send has already completed");
            let earlier = if is_full {
                state.popped += 1;
                state.items.pop_front().map(|oldest| {
                    *unsent = Some(oldest.value);
                    oldest.pushed
                })
            } else if self.capacity == Some(state.items.len() + state.vacated.len()) {
                state.vacated.pop_front()
            } else {
                None
            };
            state.items.push_back(Item {
                value,
                pushed,
                needs,
            });
            (Pushed::Done, earlier)
        })
    }

    /// Like `push`, but returns the value that was refused or displaced.
    pub(super) fn offer(&self, value: T, room: Room, needs: View) -> Option<T> {
        let mut unsent = Some(value);
        self.push(&mut unsent, room, needs);
        unsent
    }

    pub(super) fn pop(&self, view: View) -> Result<T, Popped> {
        let popped = self.capacity.map(|_| Release::now());
        self.step(|state| match state.items.front() {
            Some(item) if item.needs <= view => {
                let item = state.items.pop_front().expect("it has a front");
                state.vacated.extend(popped);
                state.popped += 1;
                (Ok(item.value), Some(item.pushed))
            }
            None if state.closed.is_some() => (Err(Popped::Closed), state.closed.clone()),
            _ => (Err(Popped::Empty), None),
        })
    }

    pub(super) fn len(&self, view: View) -> usize {
        self.step(|state| {
            let len = state.visible(view);
            let newest = len.checked_sub(1).map(|last| &state.items[last]);
            (len, newest.map(|item| item.pushed.clone()))
        })
    }

    pub(super) fn is_empty(&self, view: View) -> bool {
        self.step(|state| {
            let oldest = state.items.front().filter(|item| item.needs <= view);
            (oldest.is_none(), oldest.map(|item| item.pushed.clone()))
        })
    }

    pub(super) fn can_pop(&self) -> bool {
        self.step(|state| {
            let oldest = state.items.front().map(|item| item.pushed.clone());
            let cause = oldest.or_else(|| state.closed.clone());
            (cause.is_some(), cause)
        })
    }

    /// Says whether there is room, and sets it aside if `take` is true.
    pub(super) fn reserve(&self, take: bool) -> Reserved {
        self.step(|state| match &state.closed {
            Some(closed) => (Reserved::Closed, Some(closed.clone())),
            None if self.is_full(state) => (Reserved::Full, None),
            None => {
                state.reserved += usize::from(take);
                (Reserved::Done, None)
            }
        })
    }

    pub(super) fn cancel_reservation(&self) {
        self.step(|state| (state.reserved -= 1, None));
    }

    /// Returns whether the queue was open until now.
    pub(super) fn close(&self) -> bool {
        let closing = Release::now();
        self.step(|state| {
            let earlier = state.closed.clone();
            state.closed.get_or_insert(closing);
            (earlier.is_none(), earlier)
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.step(|state| (state.closed.is_some(), state.closed.clone()))
    }
}

impl<T> Drop for Fifo<T> {
    fn drop(&mut self) {
        // Loom does not see std's `Arc`, through which the last owner comes after the others.
        let items = mem::take(&mut self.lock().items);
        items.iter().for_each(|item| item.pushed.acquire());
    }
}

/// Appends up to `max` values from `pop`, and returns how many.
pub(super) fn pop_batch<T>(out: &mut Vec<T>, max: usize, pop: impl FnMut() -> Option<T>) -> usize {
    let before = out.len();
    out.extend(std::iter::from_fn(pop).take(max));
    out.len() - before
}
