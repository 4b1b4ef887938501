//! Two corrections to loom's choice of schedules: it misses some, and repeats many.
//!
//! **Missed.** Loom reorders a write only with the very last access to its atomic. So in the usual
//! "load, then compare and swap", a thread's own load hides every other thread's. Here each load
//! also touches a witness of its own, which the next write touches too. Loom finds the race on the
//! witness, and tries the writer before the load. Nor does loom ever switch threads at a `SeqCst`
//! fence, though the order of two such fences decides what later loads can read. Here each is a
//! write to one object that they all share.
//!
//! **Repeated.** Loom preempts a thread only after it has explored letting that thread go on. If
//! the thread then resumes, and nothing that ran meanwhile conflicts with its access, the schedule
//! is one of those over again, and is not explored further. This is the method of sleep sets. It
//! holds for two threads and no preemption bound, and is used only there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use loom::sync::{Condvar, Notify};

/// Names an atomic. Its address would do, if that were the same in each replay of a schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct AtomicId(u64);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Load,
    /// A store, or a read-modify-write even if it fails.
    Write,
}

/// An access that a thread has reached and not yet made.
struct Pending {
    ticket: u64,
    atomic: AtomicId,
    access: Access,
    preempted: bool,
    conflicted: bool,
}

#[derive(Default)]
struct Race {
    skips_repeats: bool,
    /// The loads that no write has followed yet, oldest first, with their witnesses.
    loads: Vec<(AtomicId, Notify)>,
    pending: Vec<Pending>,
    /// What each `SeqCst` fence accesses. Nobody waits on it, so it orders no memory.
    fences: Rc<Condvar>,
}

// Std's and not loom's: all the threads of a model share one real thread, and so these.
thread_local! {
    static ISSUED: Cell<u64> = const { Cell::new(0) };
    static RACE: RefCell<Option<Race>> = const { RefCell::new(None) };
}

/// Runs one execution of a model with the corrections.
pub(crate) fn corrected<R>(skips_repeats: bool, model: impl FnOnce() -> R) -> R {
    RACE.set(Some(Race {
        skips_repeats,
        ..Race::default()
    }));
    let result = model();
    RACE.set(None);
    result
}

/// Runs the part of a model in which only one thread can run at a time, exploring nothing.
pub(crate) fn in_turns<R>(set_up: impl FnOnce() -> R) -> R {
    let race = RACE.take();
    loom::stop_exploring();
    let result = set_up();
    loom::explore();
    RACE.set(race);
    result
}

fn unique_number() -> u64 {
    ISSUED.replace(ISSUED.get() + 1)
}

fn with_race(change: impl FnOnce(&mut Race)) {
    RACE.with_borrow_mut(|race| race.as_mut().map(change));
}

/// Call this just before a `SeqCst` fence. Loom may run other threads here.
pub(super) fn order_among_fences() {
    if let Some(fences) = RACE.with_borrow(|race| Some(Rc::clone(&race.as_ref()?.fences))) {
        let access = AtomicId::FENCES.begin(Access::Write);
        fences.notify_one();
        access.end();
    }
}

impl AtomicId {
    const FENCES: Self = Self(u64::MAX);

    pub(super) fn unique() -> Self {
        Self(unique_number())
    }

    /// Call this just before loom's access, at which loom may run other threads.
    pub(super) fn begin(self, access: Access) -> Ticket {
        let ticket = unique_number();
        with_race(|race| {
            (race.pending.iter_mut()).for_each(|other| other.preempted = true);
            race.pending.push(Pending {
                ticket,
                atomic: self,
                access,
                preempted: false,
                conflicted: false,
            });
        });
        Ticket(ticket)
    }
}

/// An access that has begun.
#[must_use]
pub(super) struct Ticket(u64);

impl Ticket {
    pub(super) fn end(self) {
        with_race(|race| {
            if let Some(index) = race.pending.iter().position(|own| own.ticket == self.0) {
                let made = race.pending.swap_remove(index);
                race.skip_if_repeated(&made);
                race.witness(&made);
            }
        });
    }
}

impl Race {
    fn skip_if_repeated(&mut self, made: &Pending) {
        if self.skips_repeats && made.preempted && !made.conflicted {
            loom::skip_branch();
        }
        for other in &mut self.pending {
            let writes = made.access == Access::Write || other.access == Access::Write;
            other.preempted = true;
            other.conflicted |= writes && other.atomic == made.atomic;
        }
    }

    fn witness(&mut self, made: &Pending) {
        if made.access == Access::Load {
            let witness = Notify::new();
            touch(&witness);
            return self.loads.push((made.atomic, witness));
        }
        // Newest first: loom then knows that the same thread's older loads need no reordering.
        while let Some(newest) = self.loads.iter().rposition(|load| load.0 == made.atomic) {
            touch(&self.loads.remove(newest).1);
        }
    }
}

/// An access that orders no memory, since nobody waits. With exploration off no other thread can
/// run here, and loom puts a race with it down to the real access just before.
fn touch(witness: &Notify) {
    loom::stop_exploring();
    witness.notify();
    loom::explore();
}
