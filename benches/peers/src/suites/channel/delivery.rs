//! What a steady trickle of messages costs: how late each arrives, and how much CPU it takes.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use peers::{Suite, Table, quantile};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use super::CROSSBEAM;

#[derive(Clone, Copy)]
struct Trickle {
    /// The sender's CPU and the receiver's.
    cpus: [usize; 2],
    /// Whether a busy thread shares the receiver's.
    is_shared: bool,
    rate: u32,
    messages: u32,
}

macro_rules! deliver {
    ($trickle:ident, $unbounded:path) => {
        move || {
            let (sender, receiver) = $unbounded();
            deliver(
                $trickle,
                move |time| sender.send(time).unwrap(),
                move || receiver.recv().ok(),
            )
        }
    };
}

pub fn run(suite: &mut Suite) {
    let allowed = sched_getaffinity(None).unwrap();
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let (Some(first), Some(last)) = (cpus.next(), cpus.next_back()) else {
        return println!("The tables of delivery need two CPUs.\n");
    };
    for (is_shared, title) in [
        (false, "an idle CPU"),
        (true, "a CPU shared with a busy thread"),
    ] {
        let mut table = Table::new(format!("Delivery to {title}"), "µs")
            .note("From before `send` to after a blocking `recv`, at so many messages a second.")
            .note("CPU is the receiver's CPU time and the time spent in `send`, for each message.")
            .max_rounds(3)
            .publish(&["hazq", "std mpsc", CROSSBEAM, "flume"])
            .publish_rows(&["1k/s, p50", "1k/s, CPU"]);
        for thousands in [1, 3, 10, 30, 100] {
            let trickle = Trickle {
                cpus: [first, last],
                is_shared,
                rate: 1000 * thousands,
                messages: suite.scale(250) as u32 * thousands,
            };
            let rows = ["p50", "p99", "CPU"].map(|what| format!("{thousands}k/s, {what}"));
            table.cells(
                rows.clone(),
                "hazq",
                deliver!(trickle, hazq::channel::unbounded),
            );
            table.cells(rows.clone(), "std mpsc", deliver!(trickle, mpsc::channel));
            table.cells(
                rows.clone(),
                CROSSBEAM,
                deliver!(trickle, crossbeam_channel::unbounded),
            );
            table.cells(rows, "flume", deliver!(trickle, flume::unbounded));
        }
        suite.run(table);
    }
}

fn pin(cpu: usize) {
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only).unwrap();
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

fn deliver(
    trickle: Trickle,
    send: impl Fn(Instant) + Send,
    recv: impl Fn() -> Option<Instant> + Send,
) -> [f64; 3] {
    let Trickle {
        cpus,
        is_shared,
        rate,
        messages,
    } = trickle;
    let is_busy = &AtomicBool::new(is_shared);
    thread::scope(|scope| {
        scope.spawn(move || {
            pin(cpus[1]);
            while is_busy.load(Relaxed) {
                spin_loop();
            }
        });
        let receiving = scope.spawn(move || {
            pin(cpus[1]);
            let (mut delays, before) = (Vec::with_capacity(messages as usize), thread_cpu_time());
            delays.extend(std::iter::from_fn(recv).map(|sent| sent.elapsed()));
            is_busy.store(false, Relaxed);
            (delays, thread_cpu_time() - before)
        });
        let sending = scope.spawn(move || {
            pin(cpus[0]);
            // Leaves the other threads time to start.
            let start = Instant::now() + Duration::from_millis(5);
            let send_in_time = |number| {
                let due = start + Duration::from_secs(1) * number / rate;
                while Instant::now() < due {}
                let now = Instant::now();
                send(now);
                now.elapsed()
            };
            (0..messages).map(send_in_time).sum::<Duration>()
        });
        let (mut delays, receiver_cpu) = receiving.join().unwrap();
        assert_eq!(delays.len(), messages as usize);
        let cpu = (receiver_cpu + sending.join().unwrap()) / messages;
        let [p50, p99] = [0.5, 0.99].map(|fraction| quantile(&mut delays, fraction));
        [p50, p99, cpu].map(|time| time.as_secs_f64() * 1e6)
    })
}
