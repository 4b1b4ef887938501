//! The pool's threads with the real ready queue, on a modelled kernel. A lost wake-up leaves a job
//! or a thread waiting for ever, which loom reports as a deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use loom::sync::{Condvar, Mutex};

use super::super::Depth::ThreePreemptions;
use super::super::assert_outcomes;
use crate::sync::thread;
use crate::timer::dispatch::driver::{Driver, Wake};
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::dispatch::timekeeper::{Precision, Timekeeper};
use crate::timer::store::job_store::JobStore;
use crate::timer::store::slab::Ending;
use crate::timer::store::slot::Kind;
use crate::timer::workers::pool::{Pool, Work};

/// An edge-triggered epoll, on a clock that stands still after every deadline.
#[derive(Default)]
struct Kernel {
    edge: Mutex<bool>,
    waiters: Condvar,
}

impl Wake for Kernel {
    fn wake(&self) {
        *self.edge.lock().unwrap() = true;
        self.waiters.notify_one();
    }
}

impl Driver for Kernel {
    fn now(&self) -> u64 {
        1000
    }

    fn arm(&self, _: u64) {
        unreachable!("every job is overdue");
    }

    fn wait(&self) {
        let mut edge = self.edge.lock().unwrap();
        while !std::mem::take(&mut *edge) {
            edge = self.waiters.wait(edge).unwrap();
        }
    }
}

type Job = fn(&Jobs);

struct Jobs {
    store: JobStore<Job>,
    /// Loom does not see this, so counting adds no schedules.
    runs: AtomicU8,
    /// For one job to wait for another.
    latch: Kernel,
}

impl Work for Jobs {
    type Job = Job;

    fn store(&self) -> &JobStore<Job> {
        &self.store
    }

    fn run(&self, _: usize, due: HeapEntry) -> bool {
        let (owned, _) = self.store.claim(due).expect("nothing is cancelled");
        self.store.vacate(owned, Ending::Other)(self);
        self.runs.fetch_add(1, Relaxed);
        false
    }
}

impl Jobs {
    fn submit(&self, job: Job) {
        let mut owned = self.store.slab.acquire().unwrap();
        owned.fill(job);
        self.store.submit(owned, 10, Kind::Once);
    }
}

/// Runs two threads of a pool until `jobs` are done, and returns how many ran. The last one shuts down.
/// A `late` job is submitted while the first thread is already at work.
fn runs(workers: usize, dedicated: bool, jobs: &[Job], late: Option<Job>) -> u8 {
    let kernel = Arc::new(Kernel::default());
    let work = Arc::new(Jobs {
        store: JobStore::new(2, 2, Arc::<Kernel>::downgrade(&kernel)),
        runs: AtomicU8::new(0),
        latch: Kernel::default(),
    });
    jobs.iter().for_each(|&job| work.submit(job));
    let (idle_workers, precision) = (
        dedicated.then(|| Arc::<Kernel>::default() as _),
        Precision::EXACT,
    );
    let pool = Arc::new(Pool::new(
        Arc::clone(&work),
        kernel,
        idle_workers,
        workers,
        Timekeeper::new(0, precision),
    ));
    let theirs = Arc::clone(&pool);
    let other = thread::spawn(move || theirs.serve(1));
    late.into_iter().for_each(|job| work.submit(job));
    match dedicated {
        true => pool.keep_time(0),
        false => pool.serve(0),
    }
    other.join().unwrap();
    work.runs.load(Relaxed)
}

const LAST: Job = |jobs| jobs.store.close(|| 10);
const SUBMITS_LAST: Job = |jobs| jobs.submit(LAST);
const UNBLOCKS: Job = |jobs| jobs.latch.wake();
const BLOCKS: Job = |jobs| {
    jobs.latch.wait();
    LAST(jobs);
};

/// The first job submits the second, which the spare thread queues as the only permit comes back.
#[test]
fn a_job_queued_as_the_last_permit_comes_back() {
    assert_outcomes(ThreePreemptions, [2], || {
        runs(1, false, &[SUBMITS_LAST], None)
    });
}

#[test]
fn a_second_due_job_behind_one_that_blocks() {
    assert_outcomes(ThreePreemptions, [2], || {
        runs(2, false, &[BLOCKS, UNBLOCKS], None)
    });
}

/// The thread that wakes for the second job finds the role taken, by one that then blocks.
#[test]
fn an_errand_left_to_a_thread_that_blocks() {
    let unblocks: Job = |jobs| {
        // That this job runs is the point. The other models explore how the threads then leave.
        loom::skip_branch();
        UNBLOCKS(jobs);
    };
    assert_outcomes(ThreePreemptions, [2], move || {
        runs(2, false, &[BLOCKS], Some(unblocks))
    });
}

/// The ready queue's limit is one job here, so the dispatcher can stall.
#[test]
fn a_dedicated_dispatcher_and_its_worker_wake_each_other() {
    assert_outcomes(ThreePreemptions, [3], || {
        runs(1, true, &[SUBMITS_LAST, |_| ()], None)
    });
}
