//! Threads, descriptors, memory and wake-ups. Each test has a process to itself.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use hazq::rt::ThreadConfig;
use hazq::timer::{ManualClock, Scheduler, Ticker, Timer, Timers};

use crate::{HOUR, holding, in_every_mode, let_it_dispatch, ms, occupy_worker, us, wait_until};
use common::{Drops, heap, isolated};

/// The numbers of threads and of open descriptors.
fn in_use() -> [usize; 2] {
    ["task", "fd"].map(|kind| fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
}

/// How often each of the scheduler's threads has gone to sleep, and whether it sleeps now.
fn threads() -> Vec<(u64, bool)> {
    let read = |task: std::io::Result<fs::DirEntry>| {
        let status = fs::read_to_string(task.ok()?.path().join("status")).ok()?;
        let field = |name| {
            Some(
                status
                    .lines()
                    .find_map(|line| line.strip_prefix(name))?
                    .trim(),
            )
        };
        field("Name:").filter(|name| name.contains("hazq-timer"))?;
        let sleeps = field("voluntary_ctxt_switches:")?.parse().ok()?;
        Some((sleeps, field("State:")?.starts_with('S')))
    };
    let threads = Vec::from_iter(fs::read_dir("/proc/self/task").unwrap().filter_map(read));
    assert!(!threads.is_empty(), "the threads have their names");
    threads
}

fn sleeps() -> u64 {
    threads().iter().map(|thread| thread.0).sum()
}

/// Waits until the scheduler's threads are all asleep at once, and returns `sleeps`.
fn settled_sleeps() -> u64 {
    wait_until(|| {
        let before = threads();
        before.iter().all(|thread| thread.1) && threads() == before
    });
    sleeps()
}

#[test]
fn dropping_is_prompt_and_gives_back_threads_and_descriptors() {
    isolated(|| {
        let baseline = in_use();
        let dedicated = Scheduler::builder().dedicated_dispatcher(ThreadConfig::new());
        for builder in [Scheduler::builder(), dedicated] {
            let scheduler = builder.workers(3).build().unwrap();
            let _outlive = (scheduler.schedule_after(HOUR, || ()), scheduler.handle());
            assert_eq!(in_use()[0], baseline[0] + 4);
            drop(scheduler);
            assert_eq!(in_use()[1], baseline[1]);
            // The kernel lists a joined thread for a moment longer.
            wait_until(|| in_use() == baseline);
        }
    });
}

/// Sets a soft limit, and returns the old one.
fn set_limit(resource: u8, limit: libc::rlim_t) -> libc::rlim_t {
    let mut limits = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limits` is valid for the write.
    let status = unsafe { libc::getrlimit(resource.into(), &mut limits) };
    assert_eq!(status, 0);
    let old = std::mem::replace(&mut limits.rlim_cur, limit);
    // SAFETY: `limits` is valid for the read.
    assert_eq!(unsafe { libc::setrlimit(resource.into(), &limits) }, 0);
    old
}

#[test]
fn running_out_of_descriptors_at_any_step_is_an_error_and_leaks_nothing() {
    isolated(|| {
        let (baseline, mut failures) = (in_use(), 0);
        for limit in 0.. {
            let old = set_limit(libc::RLIMIT_NOFILE as _, limit);
            let builder = Scheduler::builder().dedicated_dispatcher(ThreadConfig::new());
            let (timers, scheduler) = (Timers::<u8>::new().map(drop), builder.build().map(drop));
            set_limit(libc::RLIMIT_NOFILE as _, old);
            wait_until(|| in_use() == baseline);
            let Err(error) = timers.and(scheduler) else {
                break;
            };
            assert_eq!(error.raw_os_error(), Some(libc::EMFILE));
            failures += 1;
        }
        assert!(
            failures >= 6,
            "each of the six descriptors was refused once"
        );
    });
}

#[test]
fn preallocating_more_than_the_allocator_grants_is_an_error() {
    isolated(|| {
        set_limit(libc::RLIMIT_AS as _, 1 << 30);
        let scheduler = Scheduler::builder().preallocate(usize::MAX).build();
        let timers = Timers::<u64>::builder().preallocate(usize::MAX).build();
        for error in [scheduler.unwrap_err(), timers.unwrap_err()] {
            assert_eq!(error.kind(), std::io::ErrorKind::OutOfMemory);
        }
    });
}

#[test]
fn a_thread_that_cannot_start_is_an_error_and_leaks_nothing() {
    isolated(|| {
        let (baseline, fine) = (in_use(), ThreadConfig::new);
        for bad in [fine().stack_size(isize::MAX as usize), fine().fifo(200)] {
            let workers = Scheduler::builder().workers(2).worker_threads(bad.clone());
            // The dispatcher is running by the time the first worker fails.
            let second = workers.clone().dedicated_dispatcher(fine());
            for builder in [
                workers,
                second,
                Scheduler::builder().dedicated_dispatcher(bad),
            ] {
                builder.build().unwrap_err();
                wait_until(|| in_use() == baseline);
            }
        }
    });
}

#[test]
fn an_idle_scheduler_never_wakes_and_pushing_back_does_not_wake_it() {
    isolated(|| {
        in_every_mode(Scheduler::builder().workers(2), |scheduler| {
            scheduler.schedule_after(ms(1), || ()).unwrap();
            let timer = scheduler.schedule_after(HOUR, || ()).unwrap();
            wait_until(|| scheduler.stats().run == 1);
            let before = settled_sleeps();
            assert!((0..100_000).all(|_| timer.reschedule_after(HOUR)));
            // Long enough for a timer that polls.
            thread::sleep(ms(300));
            assert_eq!(settled_sleeps(), before);
        });
    });
}

#[test]
fn a_tick_costs_one_wake_up() {
    isolated(|| {
        let scheduler = Scheduler::new(2).unwrap();
        let before = settled_sleeps();
        let timer = scheduler.schedule_every(ms(2), |_| ()).unwrap();
        wait_until(|| scheduler.stats().run >= 200);
        timer.cancel_and_wait();
        let (wake_ups, runs) = (sleeps() - before, scheduler.stats().run);
        assert!(
            wake_ups < runs * 3 / 2,
            "{wake_ups} wake-ups for {runs} runs"
        );
    });
}

#[test]
fn a_dense_stream_shares_wake_ups() {
    isolated(|| {
        let scheduler = Scheduler::new(1).unwrap();
        let (before, start) = (settled_sleeps(), Instant::now() + ms(20));
        for number in 0..5000 {
            scheduler
                .schedule_at(start + us(20 * number), || ())
                .unwrap();
        }
        wait_until(|| scheduler.stats().run == 5000);
        let wake_ups = sleeps() - before;
        assert!(wake_ups < 2500, "{wake_ups} wake-ups");
    });
}

#[test]
fn a_million_cancelled_timers_behind_an_earlier_one_leave_memory_flat() {
    isolated(|| {
        let (scheduler, drops) = (Scheduler::new(1).unwrap(), Drops::default());
        scheduler.schedule_after(HOUR / 2, || ()).unwrap();
        let baseline = heap::live_bytes();
        // In batches that are large enough to be filed, so that the heap has to be swept.
        for batch in 1..=500 {
            let schedule = |_| {
                scheduler
                    .schedule_after(HOUR, holding(drops.token()))
                    .unwrap()
            };
            let timers = Vec::from_iter((0..2000).map(schedule));
            assert!(timers.iter().all(|timer| timer.cancel()));
            assert_eq!(drops.count(), batch * 2000);
            assert!(heap::live_bytes() - baseline < 1 << 20);
        }
    });
}

#[test]
fn cancelled_jobs_do_not_pile_up_behind_a_blocked_worker() {
    isolated(|| {
        let scheduler = Scheduler::new(1).unwrap();
        let (_busy, baseline) = (occupy_worker(&scheduler), heap::live_bytes());
        for _ in 0..300 {
            let timers = Vec::from_iter((0..1000).map(|_| scheduler.schedule(|| ()).unwrap()));
            let_it_dispatch(&scheduler);
            assert!(timers.iter().all(|timer| timer.cancel()));
        }
        assert!(heap::live_bytes() - baseline < 1 << 20);
    });
}

#[test]
fn jobs_that_come_due_again_and_again_do_not_pile_up_behind_a_blocked_worker() {
    isolated(|| {
        let scheduler = Scheduler::new(1).unwrap();
        let (busy, baseline) = (occupy_worker(&scheduler), heap::live_bytes());
        let timers = Vec::from_iter((0..1000).map(|_| scheduler.schedule(|| ()).unwrap()));
        let past = Instant::now();
        for _ in 0..300 {
            let back_and_forth = |it: &Timer| it.reschedule_after(HOUR) && it.reschedule(past);
            assert!(timers.iter().all(back_and_forth));
            let_it_dispatch(&scheduler);
        }
        assert!(heap::live_bytes() - baseline < 1 << 20);
        drop(busy);
        wait_until(|| scheduler.stats().pending == 0);
    });
}

#[test]
fn a_pending_job_with_its_handle_takes_100_bytes_and_all_comes_back() {
    isolated(|| {
        let cycle = |jobs: usize| {
            let (baseline, scheduler) = (heap::live_bytes(), Scheduler::new(1).unwrap());
            let schedule = |number| scheduler.schedule_after(HOUR, holding(number)).unwrap();
            let timers = Vec::from_iter((0..jobs).map(schedule));
            // This one can only run once all the others are in the heap.
            scheduler.schedule(|| ()).unwrap();
            wait_until(|| scheduler.stats().run == 1);
            let peak = heap::live_bytes() - baseline;
            drop((scheduler, timers));
            (peak / jobs as isize, heap::live_bytes() - baseline)
        };
        cycle(1);
        let (each, left) = cycle(1_000_000);
        assert!(
            each <= 100 && left < 10_000,
            "{each} bytes each, {left} left"
        );
    });
}

#[test]
fn warm_jobs_and_ticks_allocate_nothing_on_any_thread() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    isolated(|| {
        let scheduler = Scheduler::builder().preallocate(1000).build().unwrap();
        let counter = &RUNS;
        let work = |rounds| {
            let ticks = scheduler.schedule_every(us(100), move |_| _ = counter.load(SeqCst));
            for _ in 0..rounds {
                let (goal, deadline) = (RUNS.load(SeqCst) + 500, Instant::now() + us(200));
                for step in [[1u64; 2]; 500] {
                    let job = move || _ = counter.fetch_add(step[0] * step[1], SeqCst);
                    scheduler.schedule_at(deadline, job).unwrap();
                }
                wait_until(|| RUNS.load(SeqCst) == goal);
            }
            assert!(ticks.unwrap().cancel_and_wait());
        };
        work(200);
        let before = heap::all_calls();
        work(200);
        assert_eq!(heap::all_calls() - before, 0);
    });
}

#[test]
fn a_manual_clock_keeps_nothing_of_schedulers_that_have_gone() {
    isolated(|| {
        let clock = ManualClock::new();
        let churn = |count| {
            (0..count).for_each(|_| drop(Scheduler::builder().clock(&clock).build().unwrap()));
            heap::live_bytes()
        };
        let before = churn(10);
        assert!(churn(300) - before < 2_000);
    });
}

/// Were the rest of the sleep begun after the handler, the tick would be nearly a period late.
#[test]
fn a_ticker_counts_the_time_in_signal_handlers() {
    extern "C" fn linger(_: libc::c_int) {
        thread::sleep(ms(1_000));
    }
    isolated(|| {
        let mut ticker = Ticker::new(ms(1_000)).unwrap();
        let (tell, told) = std::sync::mpsc::channel();
        let waiter = thread::spawn(move || {
            // SAFETY: neither call takes a pointer.
            tell.send(unsafe { (libc::pthread_self() as usize, libc::gettid()) })
                .unwrap();
            ticker.wait();
            Instant::now()
        });
        let (id, number) = told.recv().unwrap();
        let status = || fs::read_to_string(format!("/proc/self/task/{number}/status")).unwrap();
        wait_until(|| status().contains("(sleeping)"));
        let signalled = Instant::now();
        // SAFETY: the handler only sleeps, and the thread has not been joined.
        unsafe {
            libc::signal(libc::SIGUSR1, linger as *const () as libc::sighandler_t);
            libc::pthread_kill(id as libc::pthread_t, libc::SIGUSR1);
        }
        assert!(waiter.join().unwrap() - signalled < ms(1_800));
    });
}
