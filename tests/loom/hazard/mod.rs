//! Models of the hazard domain. Its threshold is 1 here, so every retirement scans.

mod cell;
mod free_list;
mod guests;
mod lists;
mod protect;
mod support;
mod threads;

use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use super::{Depth, assert_outcomes};
use crate::hazard::{Atomic, Domain};
use crate::sync::{UnsafeCell, repeat, thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Unborn,
    Alive,
    Dropped,
}

/// Loom cannot see a use after free, so each object stands for one of these cells. Creating and
/// dropping the object write it, and using the object reads it: loom reports any that race.
struct Canaries([UnsafeCell<Life>; 4]);

// SAFETY: loom checks every access.
unsafe impl Sync for Canaries {}

struct Object {
    id: usize,
    canaries: Arc<Canaries>,
}

impl Canaries {
    fn new() -> Arc<Self> {
        Arc::new(Self(repeat![UnsafeCell::new(Life::Unborn); 4]))
    }

    fn life(&self, id: usize) -> Life {
        // SAFETY: loom checks the access.
        self.0[id].with(|life| unsafe { *life })
    }

    fn advance(&self, id: usize, from: Life, to: Life) {
        // SAFETY: loom checks the access.
        let was = self.0[id].with_mut(|life| unsafe { life.replace(to) });
        assert_eq!(was, from);
    }

    fn object(self: &Arc<Self>, id: usize) -> Object {
        self.advance(id, Life::Unborn, Life::Alive);
        let canaries = Arc::clone(self);
        Object { id, canaries }
    }

    /// Uses `object`, and returns its id.
    fn read(&self, object: &Object) -> usize {
        assert_eq!(self.life(object.id), Life::Alive);
        object.id
    }

    fn alive(&self) -> usize {
        (0..4).filter(|&id| self.life(id) == Life::Alive).count()
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.canaries.advance(self.id, Life::Alive, Life::Dropped);
    }
}

/// A cell that holds object 0, in a domain of its own.
struct World {
    canaries: Arc<Canaries>,
    cell: Atomic<Object>,
}

impl World {
    /// Registers this thread too. `threads` has the models in which registrations race.
    fn new() -> Self {
        let world = Self::unregistered();
        world.reclaim();
        world
    }

    fn unregistered() -> Self {
        let canaries = Canaries::new();
        let domain = Domain::builder().hard_cap(9).build();
        let cell = Atomic::new_in(canaries.object(0), &domain);
        Self { canaries, cell }
    }

    /// The cell holds object 1. Object 0 is in its backlog, and has no guard any more.
    fn with_backlog() -> Self {
        let world = Self::new();
        world.store_offloaded(1);
        world
    }

    fn swap(&self, id: usize) -> usize {
        self.canaries
            .read(&self.cell.swap(self.canaries.object(id)))
    }

    fn store_offloaded(&self, id: usize) {
        let _offload = self.cell.domain().offload();
        self.store(id);
    }

    fn load(&self) -> usize {
        self.canaries.read(&self.cell.load())
    }

    fn store(&self, id: usize) {
        self.cell.store(self.canaries.object(id));
    }

    fn reclaim(&self) -> usize {
        self.cell.domain().reclaim()
    }
}

impl Drop for World {
    /// With every thread joined, a scan must leave the current object and no other.
    fn drop(&mut self) {
        if !thread::panicking() {
            self.reclaim();
            assert_eq!(self.canaries.alive(), 1);
        }
    }
}

/// Runs `role` on a new thread.
fn start<S: 'static, R: 'static>(state: &Rc<S>, role: fn(&S) -> R) -> thread::JoinHandle<R> {
    let state = Rc::clone(state);
    thread::spawn(move || role(&state))
}

/// Asserts that `first` racing `second` gives exactly the `legal` pairs of results.
#[track_caller]
fn assert_race<S: 'static, A, B>(
    legal: impl IntoIterator<Item = (A, B)>,
    set_up: fn() -> S,
    first: fn(&S) -> A,
    second: fn(&S) -> B,
) where
    A: Ord + Debug + Send + 'static,
    B: Ord + Debug + Send + 'static,
{
    assert_race_to(Depth::Exhaustive, legal, set_up, first, second);
}

/// The same, for calls with too many steps to try every schedule.
#[track_caller]
fn assert_race_to<S: 'static, A, B>(
    depth: Depth,
    legal: impl IntoIterator<Item = (A, B)>,
    set_up: fn() -> S,
    first: fn(&S) -> A,
    second: fn(&S) -> B,
) where
    A: Ord + Debug + Send + 'static,
    B: Ord + Debug + Send + 'static,
{
    assert_outcomes(depth, legal, move || {
        let state = Rc::new(set_up());
        let other = start(&state, second);
        (first(&state), other.join().unwrap())
    });
}
