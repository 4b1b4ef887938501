//! Models of the scheduler. Each protocol is modelled alone, on the shipped types, and `pool` puts
//! them together.

mod decisions;
mod engine;
mod free_list;
mod hand_over;
mod handshakes;
mod pool;
mod ready_queue;
mod wake_up;

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};

use crate::sync::{AtomicBool, thread};
use crate::timer::clock::Clock;
use crate::timer::dispatch::dispatcher::{Dispatcher, Next};
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::Key;
use crate::timer::store::slot::JobKind;

/// Runs `first` on a new thread and `second` on this one.
pub(super) fn race<S: 'static, A: 'static, B>(
    shared: &Arc<S>,
    first: impl FnOnce(&S) -> A + 'static,
    second: impl FnOnce(&S) -> B,
) -> (A, B) {
    let theirs = Arc::clone(shared);
    let other = thread::spawn(move || first(&theirs));
    let ours = second(shared);
    (other.join().unwrap(), ours)
}

/// An eventfd.
#[derive(Default)]
struct Bell(AtomicBool);

impl Driver for Bell {
    fn wake(&self) {
        self.0.fetch_or(true, Release);
    }

    fn arm(&self, _: u64) {
        unreachable!("the model plays the dispatcher");
    }

    fn wait(&self) {
        unreachable!("the model plays the dispatcher");
    }
}

impl Bell {
    fn take(&self) -> bool {
        self.0.swap(false, AcqRel)
    }
}

/// A store of numbers, with the means to play each part by hand.
struct Rig {
    store: JobStore<u8>,
    bell: Arc<Bell>,
}

impl Rig {
    fn new(capacity: u32) -> Arc<Self> {
        let bell = Arc::new(Bell::default());
        let store = JobStore::new(
            capacity,
            capacity,
            Clock::new(None),
            Arc::<Bell>::downgrade(&bell),
        );
        Arc::new(Self { store, bell })
    }

    fn submit(&self, value: u8, deadline: u64) -> Key {
        let mut owned = self.store.slab.acquire().unwrap();
        let key = owned.key();
        owned.fill(value);
        self.store.submit(owned, deadline, JobKind::Once);
        key
    }

    fn cancel(&self, key: Key) -> Option<u8> {
        self.store.take(key)
    }

    fn run(&self, due: HeapEntry) -> Option<u8> {
        let (owned, _) = self.store.claim(due)?;
        Some(self.store.vacate(owned))
    }

    /// Files the inbox once, and returns what the heap then says at `now`.
    fn look(&self, dispatcher: &mut Dispatcher, now: u64) -> Next {
        while dispatcher.collect(&self.store) {}
        dispatcher.next(&self.store, now, &mut { usize::MAX })
    }

    /// The first entry, once it is due.
    fn dispatch(&self, dispatcher: &mut Dispatcher) -> HeapEntry {
        match self.look(dispatcher, 1000) {
            Next::Due(entry) => entry,
            other => panic!("the job is lost: {other:?}"),
        }
    }
}
