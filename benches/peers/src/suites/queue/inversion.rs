//! Priority inversion: a `SCHED_FIFO` consumer shares one CPU with an ordinary producer.
//!
//! The consumer wakes often, and so preempts the producer in the middle of a push. If `pop` then
//! waits for that push by spinning or yielding, the producer cannot run to finish it. Only the
//! kernel's real-time throttling would end that, and it can be switched off. So the consumer gets
//! its priority from a watchdog on another CPU, which takes it away again at a fixed time.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, hint, io, mem, thread};

use peers::workloads::{Fifo, Item, Load, Observer, Workload, checksum};
use peers::{Suite, quantile};

use super::rivals::{HAZQ, SEG_QUEUE, usual_contenders};
use super::table;
use super::tails::Stopwatch;

/// How long the consumer goes on waking.
const RUN: Duration = Duration::from_millis(250);
/// When it loses its priority, if it has not finished.
const LIMIT: Duration = Duration::from_millis(500);
const NAP: Duration = Duration::from_micros(100);
/// More than the producer pushes in a nap, so that a bounded queue is seldom full.
const ROOM: usize = 1 << 16;

pub fn run(suite: &mut Suite) {
    let table = table("Priority inversion", "µs per pop")
        .publish(&[HAZQ, SEG_QUEUE])
        .publish_rows(&["maximum"]);
    let throttling = ["runtime", "period"].map(|name| {
        let value = fs::read_to_string(format!("/proc/sys/kernel/sched_rt_{name}_us"));
        format!(
            "`sched_rt_{name}_us` is {}",
            value.as_deref().map_or("unknown", str::trim)
        )
    });
    let mut table = table
        .max_rounds(3)
        .note(format!("For {RUN:?}, a `SCHED_FIFO` consumer sleeps {NAP:?} and drains the queue, in turn."))
        .note("An ordinary producer has the rest of that CPU, alone or beside an ordinary busy thread.")
        .note(format!(
            "A watchdog demotes the consumer {LIMIT:?} after the start. A stall of {:?} or more \
             may have been cut there.",
            LIMIT - RUN
        ))
        .note(format!("Real-time throttling: {}.", throttling.join(" and ")));

    let cpus = two_cpus_and_privilege();
    if let Err(reason) = &cpus {
        table = table.note(format!("**Not measured:** {reason}."));
    }
    let cpus = cpus.ok();
    for (name, busy_neighbour) in [("alone", false), ("busy thread", true)] {
        for (queue, run) in usual_contenders::<u64, Inversion>() {
            table.cells(
                [format!("{name}, p99.9"), format!("{name}, maximum")],
                queue,
                move || {
                    // The run is as long as the clock says, whatever the load.
                    cpus.map_or([f64::NAN; 2], |cpus| {
                        run(
                            Inversion {
                                cpus,
                                busy_neighbour,
                            },
                            Load::new(0),
                        )
                    })
                },
            );
        }
    }
    suite.run(table);
}

#[derive(Clone, Copy)]
struct Inversion {
    /// The CPU that is fought over, and the watchdog's.
    cpus: [usize; 2],
    busy_neighbour: bool,
}

impl Workload for Inversion {
    type Outcome = [f64; 2];

    fn run<Q: Fifo>(self, _: Load) -> [f64; 2] {
        let [shared_cpu, watchdog_cpu] = self.cpus;
        let queue = Q::new(ROOM);
        let consumer_id = AtomicI32::new(0);
        let finished = AtomicBool::new(false);
        // The consumer and the watchdog meet when both are in place, and again before the
        // consumer exits, so that its thread id stays valid.
        let meeting = Barrier::new(2);

        let produce = || {
            pin(shared_cpu);
            let ids = (0..).take_while(|_| !finished.load(Relaxed));
            ids.map(|id| queue.push(Q::Item::new(id))).count()
        };
        let consume = || {
            pin(shared_cpu);
            // SAFETY: `gettid` has no preconditions.
            consumer_id.store(unsafe { libc::gettid() }, Relaxed);
            meeting.wait();
            meeting.wait();
            let popped = drain_periodically(&queue);
            finished.store(true, Relaxed);
            meeting.wait();
            popped
        };
        let watch = || {
            pin(watchdog_cpu);
            meeting.wait();
            let (consumer, start) = (consumer_id.load(Relaxed), Instant::now());
            let promoted = set_policy(consumer, libc::SCHED_FIFO);
            meeting.wait();
            while !finished.load(Relaxed) && start.elapsed() < LIMIT {
                thread::sleep(Duration::from_millis(5));
            }
            let demoted = set_policy(consumer, libc::SCHED_OTHER);
            finished.store(true, Relaxed);
            meeting.wait();
            promoted
                .and(demoted)
                .expect("the consumer's policy could not be changed");
        };

        let (pushed, (mut stopwatch, mut sum)) = thread::scope(|scope| {
            scope.spawn(watch);
            if self.busy_neighbour {
                scope.spawn(|| {
                    pin(shared_cpu);
                    while !finished.load(Relaxed) {
                        hint::spin_loop();
                    }
                });
            }
            let producer = scope.spawn(produce);
            let popped = scope.spawn(consume).join();
            // Makes room for a producer that is waiting at a full queue.
            let last = queue.pop().map_or(0, Item::id);
            let (stopwatch, sum) = popped.expect("the consumer failed");
            (
                producer.join().expect("the producer failed"),
                (stopwatch, sum + last),
            )
        });
        while let Some(item) = queue.pop() {
            sum += item.id();
        }
        checksum(sum, pushed);
        // A stall in the very first pop may leave no other sample.
        stopwatch.pops.push(stopwatch.longest);
        [quantile(&mut stopwatch.pops, 0.999), stopwatch.longest].map(|nanos| nanos as f64 / 1e3)
    }
}

/// Returns the timings, and the sum of the ids popped.
fn drain_periodically(queue: &impl Fifo) -> (Stopwatch, u64) {
    let (mut stopwatch, mut sum) = (Stopwatch::default(), 0);
    let end = Instant::now() + RUN;
    while Instant::now() < end {
        match stopwatch.pop(|| queue.pop()) {
            Some(item) => sum += item.id(),
            None => thread::sleep(NAP),
        }
    }
    (stopwatch, sum)
}

/// Two CPUs that this process may use, or why the workload cannot run here.
fn two_cpus_and_privilege() -> Result<[usize; 2], String> {
    // SAFETY: all zeroes are the empty set.
    let mut allowed: libc::cpu_set_t = unsafe { mem::zeroed() };
    // SAFETY: the size is that of `allowed`. On failure, the set stays empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) };
    // SAFETY: every index is below `CPU_SETSIZE`.
    let mut cpus =
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| unsafe { libc::CPU_ISSET(cpu, &allowed) });
    let (first, second) = cpus
        .next()
        .zip(cpus.next())
        .ok_or("the watchdog needs a second CPU")?;

    let probe = thread::spawn(|| set_policy(0, libc::SCHED_FIFO));
    probe
        .join()
        .expect("the probe does not panic")
        .map_err(|error| {
            format!("`SCHED_FIFO` needs root, `CAP_SYS_NICE` or `ulimit -r 1`: {error}")
        })?;
    Ok([second, first])
}

fn pin(cpu: usize) {
    // SAFETY: all zeroes are the empty set, `cpu` came from such a set, and the size is its own.
    let status = unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    assert_eq!(
        status,
        0,
        "cannot move to CPU {cpu}: {}",
        io::Error::last_os_error()
    );
}

/// Gives a thread (0 for this one) the lowest priority of `policy`.
fn set_policy(thread: libc::pid_t, policy: libc::c_int) -> io::Result<()> {
    // SAFETY: `sched_param` is plain integers, and outlives the call that reads it.
    let status = unsafe {
        let mut parameters: libc::sched_param = mem::zeroed();
        parameters.sched_priority = libc::sched_get_priority_min(policy);
        libc::sched_setscheduler(thread, policy, &parameters)
    };
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
