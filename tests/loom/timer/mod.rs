//! Models of the scheduler. Each protocol is modelled alone, on the shipped types, and `pool` puts
//! them together.

mod decisions;
mod engine;
mod free_list;
mod hand_over;
mod handshakes;
mod pool;
mod wake_up;

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};

use crate::sync::{AtomicBool, thread};
use crate::timer::agenda::Agenda;
use crate::timer::dispatcher::{Dispatcher, Next};
use crate::timer::driver::Wake;
use crate::timer::heap::Reminder;
use crate::timer::key::Key;
use crate::timer::slab::Ending;
use crate::timer::slot::Stop;

/// Runs `first` on a new thread and `second` on this one.
fn race<S: 'static, A: 'static, B>(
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

impl Wake for Bell {
    fn wake(&self) {
        self.0.fetch_or(true, Release);
    }
}

impl Bell {
    fn take(&self) -> bool {
        self.0.swap(false, AcqRel)
    }
}

/// An agenda of numbers, with the means to play each part by hand.
struct Rig {
    agenda: Agenda<u8>,
    bell: Arc<Bell>,
}

impl Rig {
    fn new(capacity: u32) -> Arc<Self> {
        let bell = Arc::new(Bell::default());
        let agenda = Agenda::new(capacity, capacity, Arc::<Bell>::downgrade(&bell));
        Arc::new(Self { agenda, bell })
    }

    fn submit(&self, value: u8, deadline: u64) -> Key {
        let mut lease = self.agenda.slab.acquire().unwrap();
        let key = lease.key();
        lease.fill(value);
        self.agenda.submit(lease, deadline, false);
        key
    }

    fn cancel(&self, key: Key) -> Option<u8> {
        match self.agenda.cancel(key) {
            Stop::Removed(lease, _) => Some(self.agenda.vacate(lease, Ending::Other)),
            Stop::Flagged | Stop::TooLate => None,
        }
    }

    fn run(&self, due: Reminder) -> Option<u8> {
        let (lease, _) = self.agenda.claim(due)?;
        Some(self.agenda.vacate(lease, Ending::Other))
    }

    /// Files the inbox once, and returns what the heap then says at `now`.
    fn look(&self, dispatcher: &mut Dispatcher, now: u64) -> Next {
        while dispatcher.collect(&self.agenda) {}
        dispatcher.next(&self.agenda, now, &mut { usize::MAX })
    }

    /// The first reminder, once it is due.
    fn dispatch(&self, dispatcher: &mut Dispatcher) -> Reminder {
        match self.look(dispatcher, 1000) {
            Next::Due(reminder) => reminder,
            other => panic!("the job is lost: {other:?}"),
        }
    }
}
