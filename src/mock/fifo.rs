//! A queue on which each call is one step of a model.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::steps::{Conflict, Release, execution};
use crate::outcome::{Popped, Pushed, Reserved};

pub(crate) struct Fifo {
    pub(crate) capacity: Option<usize>,
    state: Mutex<State>,
}

struct State {
    /// The execution that the rest belongs to.
    execution: Option<usize>,
    conflict: Conflict,
    items: VecDeque<Item>,
    /// The pops whose room no push has taken yet, oldest first.
    vacated: VecDeque<Release>,
    reserved: usize,
    popped: usize,
    closed: Option<Release>,
}

struct Item {
    bytes: Bytes,
    pushed: Release,
    /// Only a [`View`] of at least this much shows the item.
    needs: View,
}

/// An item of any type. Dropping this does not drop the item.
pub(crate) struct Bytes {
    memory: Vec<MaybeUninit<u8>>,
    layout: Layout,
}

impl Bytes {
    pub(crate) fn vacant(layout: Layout) -> Self {
        let memory = vec![MaybeUninit::uninit(); layout.size() + layout.align()];
        Self { memory, layout }
    }

    /// # Safety
    /// `item` is valid for reads of the layout's size.
    pub(crate) unsafe fn copy_of(item: *const u8, layout: Layout) -> Self {
        let mut bytes = Self::vacant(layout);
        // SAFETY: the caller's promise, and there is room.
        unsafe { bytes.start().copy_from(item, layout.size()) };
        bytes
    }

    /// # Safety
    /// `out` is valid for writes of the item.
    pub(crate) unsafe fn move_to(mut self, out: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { out.copy_from(self.start(), self.layout.size()) };
    }

    /// The item's address, which is aligned, and stays as this moves.
    pub(crate) fn start(&mut self) -> *mut u8 {
        let memory = self.memory.as_mut_ptr().cast::<u8>();
        memory.wrapping_add(memory.align_offset(self.layout.align()))
    }
}

/// How many of a sole producer's pushes a thread has seen. Other pushes are seen at once.
pub(crate) type View = usize;
pub(crate) const EVERYTHING: View = usize::MAX;

/// Where a push finds room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Room {
    Free,
    /// In place of the oldest item if need be.
    Forced,
    /// Only while there are fewer items than this.
    Below(usize),
}

impl State {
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

    /// Whether there is an item to pop, and the call that is the cause of that answer.
    fn front(&self, view: View) -> (Result<(), Popped>, Option<Release>) {
        match self.items.front() {
            Some(item) if item.needs <= view => (Ok(()), Some(item.pushed.clone())),
            None if self.closed.is_some() => (Err(Popped::Closed), self.closed.clone()),
            _ => (Err(Popped::Empty), None),
        }
    }
}

impl Fifo {
    pub(crate) const fn new(capacity: Option<usize>) -> Self {
        Self {
            capacity,
            state: Mutex::new(State::new()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = execution();
        if now.is_some() && now != state.execution {
            if state.execution.is_some() {
                // A `static` starts each execution empty. The old state holds loom's objects,
                // which cannot be dropped any more.
                mem::forget(mem::replace(&mut *state, State::new()));
            }
            (state.execution, state.conflict) = (now, Conflict::new());
        }
        state
    }

    /// Runs `step` as one step, and then acquires what it names.
    fn step<R>(&self, step: impl FnOnce(&mut State) -> (R, Option<Release>)) -> R {
        let conflict = self.lock().conflict.clone();
        conflict.step();
        let (result, release) = step(&mut self.lock());
        release.inspect(Release::acquire);
        result
    }

    /// Whether any item needs a view. This is no step.
    pub(crate) fn can_hide(&self) -> bool {
        self.lock().items.iter().any(|item| item.needs > 0)
    }

    /// How many items have left. This is no step.
    pub(crate) fn popped(&self) -> usize {
        self.lock().popped
    }

    fn is_full(&self, state: &State) -> bool {
        (self.capacity).is_some_and(|capacity| state.items.len() + state.reserved >= capacity)
    }

    /// Returns the item that it displaced, if any.
    pub(crate) fn push(
        &self,
        bytes: Bytes,
        room: Room,
        needs: View,
    ) -> Result<Option<Bytes>, Pushed> {
        let pushed = Release::now();
        self.step(|state| {
            if state.closed.is_some() {
                return (Err(Pushed::Closed), state.closed.clone());
            }
            let is_full = match room {
                Room::Below(limit) => state.items.len() >= limit,
                _ => self.is_full(state),
            };
            if is_full && (room != Room::Forced || state.items.is_empty()) {
                return (Err(Pushed::Full), None);
            }
            let (displaced, earlier) = if is_full {
                state.popped += 1;
                state
                    .items
                    .pop_front()
                    .map(|oldest| (oldest.bytes, oldest.pushed))
                    .unzip()
            } else if self.capacity == Some(state.items.len() + state.vacated.len()) {
                (None, state.vacated.pop_front())
            } else {
                (None, None)
            };
            state.items.push_back(Item {
                bytes,
                pushed,
                needs,
            });
            (Ok(displaced), earlier)
        })
    }

    pub(crate) fn pop(&self, view: View) -> Result<Bytes, Popped> {
        let popped = self.capacity.map(|_| Release::now());
        self.step(|state| match state.front(view) {
            (Ok(()), pushed) => {
                let item = state.items.pop_front().expect("it has a front");
                state.vacated.extend(popped);
                state.popped += 1;
                (Ok(item.bytes), pushed)
            }
            (Err(refused), closed) => (Err(refused), closed),
        })
    }

    /// What a pop would answer.
    pub(crate) fn peek(&self, view: View) -> Result<(), Popped> {
        self.step(|state| state.front(view))
    }

    pub(crate) fn len(&self, view: View) -> usize {
        self.step(|state| {
            let len = state
                .items
                .iter()
                .take_while(|item| item.needs <= view)
                .count();
            let newest = len.checked_sub(1).map(|last| &state.items[last]);
            (len, newest.map(|item| item.pushed.clone()))
        })
    }

    /// Says whether there is room, and sets it aside if `take` is true.
    pub(crate) fn reserve(&self, take: bool) -> Reserved {
        self.step(|state| match &state.closed {
            Some(closed) => (Reserved::Closed, Some(closed.clone())),
            None if self.is_full(state) => (Reserved::Full, None),
            None => {
                state.reserved += usize::from(take);
                (Reserved::Done, None)
            }
        })
    }

    pub(crate) fn cancel_reservation(&self) {
        self.step(|state| (state.reserved -= 1, None));
    }

    /// Returns whether the queue was open until now.
    pub(crate) fn close(&self) -> bool {
        let closing = Release::now();
        self.step(|state| {
            let earlier = state.closed.clone();
            state.closed.get_or_insert(closing);
            (earlier.is_none(), earlier)
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.step(|state| (state.closed.is_some(), state.closed.clone()))
    }

    /// Pops for the queue's only user. This is no step.
    pub(crate) fn pop_unshared(&mut self) -> Option<Bytes> {
        let item = self.lock().items.pop_front()?;
        // Loom does not see std's `Arc`, through which the last owner comes after the others.
        item.pushed.acquire();
        Some(item.bytes)
    }
}
