//! How late jobs run, and what that costs.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hazq::timer::{MissedTicks, Periodic, Ticker};
use peers::{Suite, Table, quantile};

use super::contenders::{Hazq, Pool, Portable, Stp, StpNoSlack, Tokio, Tolerant};
use super::meters::{BareTimer, cpu_time, sleeps_of_others};

const ROWS: [&str; 4] = ["p50", "p90", "p99", "CPU per timer"];
const PERIOD: Duration = Duration::from_millis(1);

/// The values of `ROWS` for the latenesses that `measure` returns.
fn summary(measure: impl FnOnce() -> Vec<Duration>) -> [f64; 4] {
    let cpu_before = cpu_time();
    let mut late = measure();
    let cpu = (cpu_time() - cpu_before) / late.len() as u32;
    let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|fraction| quantile(&mut late, fraction));
    [p50, p90, p99, cpu].map(|time| time.as_secs_f64() * 1e6)
}

/// Waits for `count` delays in turn, by `wait`, which returns the time at which it ran.
fn one_at_a_time(count: usize, wait: impl Fn(Duration) -> Instant) -> [f64; 4] {
    let mut random = fastrand::Rng::with_seed(1);
    let lateness = |_| {
        let delay = Duration::from_micros(random.u64(200..=1500));
        let deadline = Instant::now() + delay;
        wait(delay) - deadline
    };
    summary(|| (0..count).map(lateness).collect())
}

pub fn lone_timers(suite: &mut Suite) {
    fn add<P: Pool>(table: &mut Table<'_>, count: usize) {
        table.cells(ROWS, P::NAME, move || {
            let (pool, (ran, runs)) = (P::start(), mpsc::channel());
            one_at_a_time(count, |delay| {
                let ran = ran.clone();
                pool.after(delay, move || ran.send(Instant::now()).unwrap());
                runs.recv().unwrap()
            })
        });
    }
    let count = suite.scale(1000).min(400);
    let mut table = Table::new("Lateness of lone timers", "µs")
        .note("One timer at a time, 0.2 to 1.5 ms ahead. CPU includes the thread that sets it.")
        .against(Stp::NAME)
        .aside(BareTimer::NAME)
        .publish(&["hazq", Stp::NAME, StpNoSlack::NAME])
        .publish_rows(&["p50", "p99", "CPU"])
        .max_rounds(5);
    add::<Hazq>(&mut table, count);
    add::<Hazq<false>>(&mut table, count);
    add::<Portable>(&mut table, count);
    add::<Stp>(&mut table, count);
    add::<StpNoSlack>(&mut table, count);
    add::<Tokio>(&mut table, count / 2);
    table.cells(ROWS, BareTimer::NAME, move || {
        let timer = BareTimer::new();
        one_at_a_time(count, |delay| {
            timer.arm(delay, Duration::ZERO);
            timer.wait();
            Instant::now()
        })
    });
    suite.run(table);
}

pub fn timer_series(suite: &mut Suite) {
    fn add<P: Pool>(table: &mut Table<'_>, count: u32) {
        table.cells(ROWS, P::NAME, move || {
            let (pool, late) = (P::start(), Arc::new(Mutex::new(Vec::new())));
            summary(|| {
                for number in 1..=count {
                    let (late, deadline) = (Arc::clone(&late), Instant::now() + number * PERIOD);
                    pool.after(number * PERIOD, move || {
                        let lateness = deadline.elapsed();
                        late.lock().unwrap().push(lateness);
                    });
                }
                thread::sleep((count + 20) * PERIOD);
                late.lock().unwrap().clone()
            })
        });
    }
    let count = suite.scale(1000).min(400) as u32;
    let mut table = Table::new("Lateness of timers 1 ms apart", "µs")
        .note("All are set at the start, so each wake-up also arms the next.")
        .against(Stp::NAME)
        .max_rounds(3);
    add::<Hazq>(&mut table, count);
    add::<Stp>(&mut table, count);
    add::<StpNoSlack>(&mut table, count);
    suite.run(table);
}

/// Gives `start` a body to call at each tick, the first one period from now.
fn ticks<K>(count: usize, start: impl FnOnce(Box<dyn FnMut() + Send>) -> K) -> [f64; 4] {
    summary(|| {
        let ((done, wait), mut late) = (mpsc::channel(), Vec::with_capacity(count));
        let mut due = Instant::now();
        let _keep = start(Box::new(move || {
            due += PERIOD;
            late.push(due.elapsed());
            if late.len() == count {
                let _ = done.send(std::mem::take(&mut late));
            }
        }));
        wait.recv().unwrap()
    })
}

pub fn control_loop(suite: &mut Suite) {
    let count = suite.scale(1000).min(400);
    let timing = Periodic::fixed_rate(PERIOD).missed_ticks(MissedTicks::Burst);
    let mut table = Table::new("Lateness of a 1 kHz loop", "µs")
        .against(Stp::NAME)
        .aside(BareTimer::NAME)
        .max_rounds(5);
    table.cells(ROWS, "hazq", move || {
        let pool: Hazq = Pool::start();
        ticks(count, |mut body| {
            pool.0.schedule_periodic(timing, move |_| body()).unwrap()
        })
    });
    table.cells(ROWS, "hazq Ticker", move || {
        ticks(count, |mut body| {
            let mut ticker = Ticker::with_timing(timing).unwrap();
            for _ in 0..count {
                ticker.wait();
                body();
            }
        })
    });
    table.cells(ROWS, Stp::NAME, move || {
        let pool = Stp::start();
        ticks(count, |body| {
            pool.0.execute_at_fixed_rate(PERIOD, PERIOD, body)
        })
    });
    table.cells(ROWS, StpNoSlack::NAME, move || {
        let StpNoSlack(pool) = Pool::start();
        ticks(count, |body| {
            pool.0.execute_at_fixed_rate(PERIOD, PERIOD, body)
        })
    });
    table.cells(ROWS, Tokio::NAME, move || {
        let pool = Tokio::start();
        ticks(count, |mut body| {
            let first = tokio::time::Instant::now() + PERIOD;
            pool.0.spawn(async move {
                let mut interval = tokio::time::interval_at(first, PERIOD);
                loop {
                    interval.tick().await;
                    body();
                }
            })
        })
    });
    table.cells(ROWS, BareTimer::NAME, move || {
        let timer = BareTimer::new();
        ticks(count, |mut body| {
            timer.arm(PERIOD, PERIOD);
            let expiries = std::iter::repeat_with(|| 0..timer.wait()).flatten();
            expiries.take(count).for_each(|_| body());
        })
    });
    suite.run(table);
}

pub fn dense_timers(suite: &mut Suite) {
    const GAP: Duration = Duration::from_micros(30);
    const WATCH: Duration = Duration::from_millis(200);
    const ROWS: [&str; 5] = [
        "% of a core",
        "wake-ups a second",
        "mean lateness, µs",
        "p50 lateness, µs",
        "p99 lateness, µs",
    ];

    /// Watches the first timers of a stream, while the rest are pending.
    fn measure<P: Pool>(pending: u32) -> [f64; 5] {
        let watched = (WATCH.as_nanos() / GAP.as_nanos()) as u32;
        let pool = P::start();
        let hour_ahead = |number| Duration::from_secs(3600) + number * GAP;
        (0..pending).for_each(|number| _ = pool.after(hour_ahead(number), || ()));
        pool.settle();
        let late = Arc::new(Mutex::new(Vec::with_capacity(watched as usize)));
        let first = Instant::now() + Duration::from_millis(20);
        for deadline in (0..watched).map(|number| first + number * GAP) {
            let late = Arc::clone(&late);
            pool.after(
                deadline.saturating_duration_since(Instant::now()),
                move || {
                    let lateness = deadline.elapsed();
                    late.lock().unwrap().push(lateness);
                },
            );
        }
        let (sleeps, cpu) = (sleeps_of_others(), cpu_time());
        thread::sleep((first + WATCH + PERIOD).saturating_duration_since(Instant::now()));
        let (cpu, sleeps) = (cpu_time() - cpu, sleeps_of_others() - sleeps);
        let mut late = late.lock().unwrap().clone();
        let mean = late.iter().sum::<Duration>() / late.len() as u32;
        let [p50, p99] = [0.5, 0.99].map(|fraction| quantile(&mut late, fraction));
        let [mean, p50, p99] = [mean, p50, p99].map(|time| time.as_secs_f64() * 1e6);
        let share = 100.0 * cpu.div_duration_f64(WATCH);
        [share, sleeps as f64 / WATCH.as_secs_f64(), mean, p50, p99]
    }

    let pending = suite.scale(100_000) as u32;
    let mut table = Table::new("Timers 30 µs apart", "the unit of each row")
        .note("For 200 ms, with 100,000 more pending.")
        .against(Stp::NAME)
        .aside(StpNoSlack::NAME)
        .max_rounds(5);
    table.cells(ROWS, "hazq", move || measure::<Hazq>(pending));
    table.cells(ROWS, Tolerant::NAME, move || measure::<Tolerant>(pending));
    table.cells(ROWS, Stp::NAME, move || measure::<Stp>(pending));
    table.cells(ROWS, StpNoSlack::NAME, move || {
        measure::<StpNoSlack>(pending)
    });
    suite.run(table);
}
