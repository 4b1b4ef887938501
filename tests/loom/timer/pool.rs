//! The pool's threads on a modelled kernel and ready queue. A lost wake-up leaves a job
//! or a thread waiting for ever, which loom reports as a deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use loom::sync::{Condvar, Mutex};

use super::super::Depth::TwoPreemptions;
use super::super::assert_outcomes;
use crate::sync::thread;
use crate::timer::clock::{Clock, NEVER};
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::dispatch::timekeeper::Timekeeper;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::slot::JobKind;
use crate::timer::workers::pool::{Pool, Work};

/// Deadlines that have passed when a model starts, and that have not.
const OVERDUE: u64 = 10;
const AHEAD: u64 = 2000;

/// An edge-triggered epoll. Its clock stands still until a thread waits for the timer.
#[derive(Default)]
struct Kernel {
    events: Mutex<Events>,
    waiters: Condvar,
    /// Loom does not see this. It changes only under the mutex.
    timer_fired_at: AtomicU64,
}

#[derive(Default)]
struct Events {
    woken: bool,
    armed: Option<u64>,
}

impl Driver for Kernel {
    fn wake(&self) {
        self.events.lock().unwrap().woken = true;
        self.waiters.notify_one();
    }

    fn now(&self) -> u64 {
        self.timer_fired_at.load(Relaxed).max(OVERDUE)
    }

    fn arm(&self, time: u64) {
        self.events.lock().unwrap().armed = (time != NEVER).then_some(time);
        self.waiters.notify_one();
    }

    fn wait(&self) {
        let mut events = self.events.lock().unwrap();
        while !std::mem::take(&mut events.woken) {
            if let Some(time) = events.armed.take() {
                return self.timer_fired_at.store(time, Relaxed);
            }
            events = self.waiters.wait(events).unwrap();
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
    type Queue = super::ready_queue::OneWordQueue;

    fn store(&self) -> &JobStore<Job> {
        &self.store
    }

    fn run(&self, due: HeapEntry, _: u64, _: usize) -> bool {
        let (owned, _) = self.store.claim(due).expect("nothing is cancelled");
        self.store.vacate(owned)(self);
        self.runs.fetch_add(1, Relaxed);
        false
    }
}

impl Jobs {
    fn submit(&self, job: Job) {
        self.submit_as(JobKind::Once, OVERDUE, job);
    }

    fn submit_as(&self, kind: JobKind, deadline: u64, job: Job) {
        let mut owned = self.store.slab.acquire().unwrap();
        owned.fill(job);
        self.store.submit(owned, deadline, kind);
    }
}

/// Runs two threads of a pool until `jobs` are done, and returns how many ran. The last one shuts
/// down. A `late` job is submitted while the first thread is already at work.
fn runs(workers: usize, dedicated: bool, jobs: &[Job], late: Option<Job>) -> u8 {
    let kernel = Arc::new(Kernel::default());
    let work = Arc::new(Jobs {
        store: JobStore::new(2, 2, Clock::new(None), Arc::<Kernel>::downgrade(&kernel)),
        runs: AtomicU8::new(0),
        latch: Kernel::default(),
    });
    jobs.iter().for_each(|&job| work.submit(job));
    let idle_workers = dedicated.then(|| Arc::<Kernel>::default() as _);
    let pool = Arc::new(Pool::new(
        Arc::clone(&work),
        kernel,
        idle_workers,
        workers,
        Timekeeper::new(0, false, Some(0)),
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

const LAST: Job = |jobs| jobs.store.close(|| AHEAD);
const SUBMITS_LAST: Job = |jobs| jobs.submit(LAST);
const UNBLOCKS: Job = |jobs| jobs.latch.wake();
const BLOCKS: Job = |jobs| {
    jobs.latch.wait();
    LAST(jobs);
};

/// The first job submits the second, which the spare thread queues as the only permit comes back.
#[test]
fn a_job_queued_as_the_last_permit_comes_back() {
    assert_outcomes(TwoPreemptions, [2], || {
        runs(1, false, &[SUBMITS_LAST], None)
    });
}

#[test]
fn a_second_due_job_behind_one_that_blocks() {
    assert_outcomes(TwoPreemptions, [2], || {
        runs(2, false, &[BLOCKS, UNBLOCKS], None)
    });
}

/// The thread that wakes for the second job finds the role taken, by one that then blocks.
#[test]
fn an_errand_left_to_a_thread_that_blocks() {
    assert_outcomes(TwoPreemptions, [2], || {
        runs(2, false, &[BLOCKS], Some(UNBLOCKS))
    });
}

/// The spare thread sets the timer for the second job, and either thread wakes for it.
#[test]
fn a_job_whose_deadline_has_to_be_waited_for() {
    assert_outcomes(TwoPreemptions, [2], || {
        runs(
            1,
            false,
            &[|jobs| jobs.submit_as(JobKind::Once, AHEAD, LAST)],
            None,
        )
    });
}

/// The only permit is taken, and the job behind may have filled the ready queue.
#[test]
fn a_job_that_blocks_on_a_sleep() {
    let sleeps: Job = |jobs| {
        jobs.submit_as(JobKind::Waker, AHEAD, UNBLOCKS);
        jobs.latch.wait();
    };
    assert_outcomes(TwoPreemptions, [3], move || {
        runs(1, false, &[sleeps, LAST], None)
    });
}

/// The ready queue's limit is one job here, so the dispatcher can stall.
#[test]
fn a_dedicated_dispatcher_and_its_worker_wake_each_other() {
    assert_outcomes(TwoPreemptions, [3], || {
        runs(1, true, &[SUBMITS_LAST, |_| ()], None)
    });
}
