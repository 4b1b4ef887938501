//! Many threads at once, with every job accounted for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use hazq::timer::{Handle, Scheduler, Shutdown};

use crate::{HOUR, in_every_mode, ms, scaled, us, wait_until};

/// What became of one job. Times are nanoseconds since the test began.
#[derive(Default)]
struct Fate {
    runs: AtomicU8,
    ran_at: AtomicU64,
}

struct Record {
    fate: Arc<Fate>,
    promised: Instant,
    cancelled: bool,
}

/// Schedules up to `count` jobs, and cancels or moves recent ones just as they come due.
fn churn(scheduler: &Handle, start: Instant, seed: u64, count: usize) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut records, mut timers) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let (fate, promised) = (
            Arc::new(Fate::default()),
            Instant::now() + us(random.u64(..60)),
        );
        let own = Arc::clone(&fate);
        let job = move || {
            own.ran_at.store(start.elapsed().as_nanos() as u64, SeqCst);
            own.runs.fetch_add(1, SeqCst);
        };
        let Ok(timer) = scheduler.schedule_at(promised, job) else {
            break;
        };
        timers.push(timer);
        records.push(Record {
            fate,
            promised,
            cancelled: false,
        });
        let recent = records.len().saturating_sub(random.usize(1..100));
        let (timer, record) = (&timers[recent], &mut records[recent]);
        let moved_to = Instant::now() + us(random.u64(..60));
        match random.u8(..4) {
            0 => record.cancelled |= timer.cancel(),
            1 if timer.reschedule(moved_to) => record.promised = moved_to,
            2 if timer.reschedule_after(HOUR) && timer.reschedule(moved_to) => {
                record.promised = moved_to;
            }
            _ => {}
        }
    }
    records
}

/// Churns on three threads while `meanwhile` runs, drains, and returns how many jobs never ran.
fn check_every_job(scheduler: &Scheduler, count: usize, meanwhile: impl Fn()) -> u64 {
    let start = Instant::now();
    let records = thread::scope(|scope| {
        let threads =
            [1, 2, 3].map(|seed| scope.spawn(move || churn(scheduler, start, seed, count)));
        meanwhile();
        Vec::from_iter(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap()),
        )
    });
    let report = scheduler.shutdown(Shutdown::Drain);
    let (mut run, mut cancelled) = (0, 0);
    for record in &records {
        let runs = record.fate.runs.load(SeqCst);
        assert!(runs + u8::from(record.cancelled) <= 1);
        let promised = (record.promised - start).as_nanos() as u64;
        assert!(runs == 0 || record.fate.ran_at.load(SeqCst) >= promised);
        run += u64::from(runs);
        cancelled += u64::from(record.cancelled);
        assert_eq!(Arc::strong_count(&record.fate), 1, "the closure is gone");
    }
    let stats = scheduler.stats();
    assert_eq!(
        (stats.run, stats.cancelled, stats.pending),
        (run, cancelled, 0)
    );
    assert_eq!(run + cancelled + report.never_ran, records.len() as u64);
    report.never_ran
}

#[test]
fn each_job_runs_once_and_not_early_unless_it_is_cancelled() {
    for workers in [1, 3] {
        in_every_mode(Scheduler::builder().workers(workers), |scheduler| {
            assert_eq!(check_every_job(&scheduler, scaled(20_000), || ()), 0);
        });
    }
}

#[test]
fn a_shutdown_in_mid_flight_reports_every_job_that_it_drops() {
    for round in 0..scaled(15) as u64 {
        in_every_mode(Scheduler::builder().workers(2), |scheduler| {
            check_every_job(&scheduler, scaled(20_000), || {
                wait_until(|| scheduler.stats().run >= round * round);
                scheduler.shutdown(Shutdown::Discard);
            });
        });
    }
}

/// Each job is scheduled just as the threads go to sleep after the one before it.
#[test]
fn no_wake_up_is_lost() {
    in_every_mode(Scheduler::builder().workers(2), |scheduler| {
        let (start, mut random) = (Instant::now(), fastrand::Rng::with_seed(1));
        for number in (1..20_000).take_while(|_| start.elapsed() < ms(300)) {
            scheduler
                .schedule_after(us(random.u64(..3)), || ())
                .unwrap();
            while scheduler.stats().run < number {
                thread::yield_now();
            }
        }
    });
}
