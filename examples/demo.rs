//! Moves millions of items through the queue and runs 100,000 timed jobs, checks the results, and
//! prints what it measured: `cargo run --release --example demo`.

fn main() -> std::io::Result<()> {
    if cfg!(debug_assertions) {
        println!("This is a debug build. Add --release for meaningful figures.\n");
    }
    queues::compare();
    #[cfg(all(target_os = "linux", feature = "timer"))]
    jobs::measure()?;
    #[cfg(not(all(target_os = "linux", feature = "timer")))]
    println!("\nThe scheduler's part needs Linux and the `timer` feature.");
    Ok(())
}

/// A bar as long as `part` is of `whole`, and never invisible unless it is zero.
fn bar(part: usize, whole: usize) -> String {
    "#".repeat((40 * part).div_ceil(whole))
}

mod queues {
    use std::collections::VecDeque;
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread;
    use std::time::Instant;

    const PRODUCERS: u32 = 2;
    const CONSUMERS: usize = 2;
    const ITEMS_EACH: u32 = 2_500_000;
    const ITEMS: usize = (PRODUCERS * ITEMS_EACH) as usize;

    /// A producer's number, and the item's place in that producer's sequence.
    type Item = (u32, u32);

    pub fn compare() {
        println!("Queue: {ITEMS} items, {PRODUCERS} producers, {CONSUMERS} consumers");
        let (queue, locked) = (hazq::Queue::new(), Mutex::new(VecDeque::new()));
        let ours = items_per_second(|item| queue.push(item), || queue.pop());
        let theirs = items_per_second(
            |item| locked.lock().unwrap().push_back(item),
            || locked.lock().unwrap().pop_front(),
        );
        for (name, rate) in [("hazq::Queue", ours), ("Mutex<VecDeque>", theirs)] {
            let bar = super::bar(rate as usize / 1000, ours.max(theirs) as usize / 1000);
            println!("  {name:<16} {:6.1} million a second  {bar}", rate / 1e6);
        }
        let ratio = ours / theirs;
        println!("  {ratio:.1} times the mutex; none lost, doubled or out of order");
    }

    fn items_per_second(push: impl Fn(Item) + Sync, pop: impl Fn() -> Option<Item> + Sync) -> f64 {
        let producing = AtomicUsize::new(PRODUCERS as usize);
        let produce = |producer| {
            (0..ITEMS_EACH).for_each(|place| push((producer, place)));
            producing.fetch_sub(1, SeqCst);
        };
        let consume = || {
            let (mut taken, mut last_look) = (Vec::with_capacity(ITEMS), false);
            loop {
                match pop() {
                    Some(item) => taken.push(item),
                    None if last_look => return taken,
                    None => {
                        last_look = producing.load(SeqCst) == 0;
                        thread::yield_now();
                    }
                }
            }
        };
        let start = Instant::now();
        let taken = thread::scope(|scope| {
            for producer in 0..PRODUCERS {
                scope.spawn(move || produce(producer));
            }
            let consumers = [(); CONSUMERS].map(|()| scope.spawn(consume));
            consumers.map(|consumer| consumer.join().unwrap())
        });
        let rate = ITEMS as f64 / start.elapsed().as_secs_f64();
        check(&taken);
        rate
    }

    /// Each item was taken once, and each consumer saw each producer's items in order.
    fn check(taken: &[Vec<Item>]) {
        let mut seen = vec![false; ITEMS];
        for items in taken {
            let mut latest = [None; PRODUCERS as usize];
            for &(producer, place) in items {
                let previous = latest[producer as usize].replace(place);
                assert!(previous < Some(place), "an item came out of order");
                let seen = &mut seen[(producer * ITEMS_EACH + place) as usize];
                assert!(!std::mem::replace(seen, true), "an item was doubled");
            }
        }
        assert!(!seen.contains(&false), "an item was lost");
    }
}

#[cfg(all(target_os = "linux", feature = "timer"))]
mod jobs {
    use std::time::{Duration, Instant};
    use std::{io, thread};

    use hazq::Queue;
    use hazq::timer::{Handle, Scheduler, Shutdown};

    const THREADS: usize = 4;
    const JOBS: usize = 100_000;
    const LONE_JOBS: usize = 500;

    /// Each job that has run: its deadline, and when it did.
    static RUNS: Queue<(Instant, Instant)> = Queue::new();

    fn job(deadline: Instant) -> impl FnOnce() + Send {
        move || RUNS.push((deadline, Instant::now()))
    }

    pub fn measure() -> io::Result<()> {
        println!("\nScheduler: {JOBS} jobs from {THREADS} threads, 1 ms to 2 s ahead");
        let scheduler = Scheduler::new(2)?;
        let cancelled = thread::scope(|scope| {
            let threads = [(); THREADS].map(|()| scope.spawn(|| schedule_some(&scheduler)));
            let counts = threads.into_iter().map(|thread| thread.join().unwrap());
            counts.sum::<io::Result<usize>>()
        })?;
        scheduler.shutdown(Shutdown::Drain);
        assert_eq!(RUNS.len() + cancelled, JOBS, "a job was lost or doubled");
        println!("  {} ran and {cancelled} were cancelled", RUNS.len());
        print_lateness();

        // With few deadlines the scheduler can afford to wake early and spin for each.
        println!("\nScheduler: {LONE_JOBS} jobs, 1 ms apart");
        let (scheduler, start) = (Scheduler::new(2)?, Instant::now());
        for number in 1..=LONE_JOBS {
            let deadline = start + Duration::from_millis(number as u64);
            scheduler.schedule_at(deadline, job(deadline))?;
        }
        scheduler.shutdown(Shutdown::Drain);
        print_lateness();
        Ok(())
    }

    /// Schedules one thread's share and cancels a fifth. Returns how many were cancelled in time.
    fn schedule_some(scheduler: &Handle) -> io::Result<usize> {
        let mut timers = Vec::new();
        for _ in 0..JOBS / THREADS {
            let deadline = Instant::now() + Duration::from_micros(fastrand::u64(1000..2_000_000));
            timers.push(scheduler.schedule_at(deadline, job(deadline))?);
        }
        Ok(timers
            .iter()
            .step_by(5)
            .filter(|timer| timer.cancel())
            .count())
    }

    /// Empties `RUNS` into a histogram.
    fn print_lateness() {
        let lateness = |(deadline, ran): (Instant, Instant)| {
            let late = ran.checked_duration_since(deadline);
            late.expect("a job ran early").as_secs_f64() * 1e6
        };
        let mut micros = Vec::from_iter(std::iter::from_fn(|| RUNS.pop()).map(lateness));
        micros.sort_by(f64::total_cmp);
        let [p50, p99, max] = [50, 99, 100].map(|p| micros[(micros.len() - 1) * p / 100]);
        println!("  lateness: p50 {p50:.1} µs, p99 {p99:.1} µs, maximum {max:.1} µs; none early");

        let mut rest = micros.as_slice();
        let limits = (0..).flat_map(|power| [1, 3].map(|digit| digit * 10u64.pow(power)));
        for limit in limits {
            let (bucket, later) = rest.split_at(rest.partition_point(|&late| late < limit as f64));
            let bar = super::bar(bucket.len(), micros.len());
            println!(
                "  {:>12} {:>7}  {bar}",
                format!("< {limit} µs"),
                bucket.len()
            );
            if later.is_empty() {
                break;
            }
            rest = later;
        }
    }
}
