//! Moves millions of items through the queue and runs 100,000 timed jobs, checks the results, and
//! prints what it measured: `cargo run --release --example demo`.

fn main() -> std::io::Result<()> {
    if cfg!(debug_assertions) {
        println!("This is a debug build. Add --release for meaningful figures.\n");
    }
    queues::compare();
    #[cfg(feature = "timer")]
    jobs::measure()?;
    #[cfg(not(feature = "timer"))]
    println!("\nThe scheduler's part needs the `timer` feature.");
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

    use hazq::Queue;

    const ITEMS: u32 = 5_000_000;

    /// A producer's number, and the item's place in that producer's sequence.
    type Item = (u32, u32);

    pub fn compare() {
        for pairs in [1, 2] {
            println!("Queue: {ITEMS} items, {pairs} producing and {pairs} consuming");
            let (queue, locked) = (&Queue::new(), &Mutex::new(VecDeque::new()));
            let (mut producer, mut consumer) = Queue::new().split();
            let owned = items_per_second(
                pairs,
                move |item| producer.push(item),
                move || consumer.pop(),
            );
            let shared = items_per_second(pairs, |item| queue.push(item), || queue.pop());
            let mutex = items_per_second(
                pairs,
                |item| locked.lock().unwrap().push_back(item),
                || locked.lock().unwrap().pop_front(),
            );
            let fastest = owned.max(shared).max(mutex);
            for (name, rate) in [
                ("Queue::split", owned),
                ("&Queue", shared),
                ("Mutex<VecDeque>", mutex),
            ] {
                let bar = super::bar(rate as usize / 1000, fastest as usize / 1000);
                println!("  {name:<16} {:6.1} million a second  {bar}", rate / 1e6);
            }
        }
        println!("  none lost, doubled or out of order");
    }

    /// Gives each of `pairs` producers a clone of `push`, and as many consumers one of `pop`.
    fn items_per_second(
        pairs: usize,
        push: impl FnMut(Item) + Clone + Send,
        pop: impl FnMut() -> Option<Item> + Clone + Send,
    ) -> f64 {
        let each = ITEMS / pairs as u32;
        let producing = &AtomicUsize::new(pairs);
        let start = Instant::now();
        let taken: Vec<_> = thread::scope(|scope| {
            for (producer, mut push) in (0..).zip(vec![push; pairs]) {
                scope.spawn(move || {
                    (0..each).for_each(|place| push((producer, place)));
                    producing.fetch_sub(1, SeqCst);
                });
            }
            let spawn = |pop| scope.spawn(move || consume(pop, producing));
            let consumers: Vec<_> = vec![pop; pairs].into_iter().map(spawn).collect();
            consumers.into_iter().map(|it| it.join().unwrap()).collect()
        });
        let rate = f64::from(ITEMS) / start.elapsed().as_secs_f64();
        check(&taken, each);
        rate
    }

    fn consume(mut pop: impl FnMut() -> Option<Item>, producing: &AtomicUsize) -> Vec<Item> {
        let (mut taken, mut last_look) = (Vec::with_capacity(ITEMS as usize), false);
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
    }

    /// Each item was taken once, and each consumer saw each producer's items in order.
    fn check(taken: &[Vec<Item>], each: u32) {
        let mut seen = vec![false; ITEMS as usize];
        for items in taken {
            let mut latest = vec![None; taken.len()];
            for &(producer, place) in items {
                let previous = latest[producer as usize].replace(place);
                assert!(previous < Some(place), "an item came out of order");
                let seen = &mut seen[(producer * each + place) as usize];
                assert!(!std::mem::replace(seen, true), "an item was doubled");
            }
        }
        assert!(!seen.contains(&false), "an item was lost");
    }
}

#[cfg(feature = "timer")]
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
