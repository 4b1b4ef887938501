//! Priority inversion: a `SCHED_FIFO` consumer preempts an ordinary producer on their one CPU. The
//! producer cannot run again until the consumer sleeps, so a consumer that waits for it spins.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, hint, io, mem, thread};

use hazq::rt::{Settings, ThreadConfig};
use hazq::{Queue, channel};

use common::isolated;

/// How often the consumer has to arrive in the middle of a push.
const PREEMPTIONS: usize = 1000;
/// More CPU time than a turn of the consumer could honestly take.
const STUCK: Duration = Duration::from_millis(200);

/// Runs `test` in a process of its own, or says that it cannot.
fn with_real_time(test: impl FnOnce()) {
    match ThreadConfig::new().fifo(1).spawn(|| ()) {
        Ok(thread) => thread.join().unwrap(),
        Err(refusal) => {
            let required = env::var_os("HAZQ_REQUIRE_REAL_TIME").is_some();
            assert!(!required, "{refusal}");
            // Not `eprintln!`, which the harness hides when a test passes.
            let test = thread::current();
            let _ = writeln!(io::stderr(), "SKIPPED {}: {refusal}", test.name().unwrap());
            return;
        }
    }
    isolated(|| {
        // The kernel kills the process if a real-time thread runs this many µs without sleeping.
        let limit = libc::rlimit {
            rlim_cur: 2_000_000,
            rlim_max: 2_000_000,
        };
        // SAFETY: the pointer is to a live value.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_RTTIME, &limit) }, 0);
        test();
    });
}

/// Unlike the time of day, this stands still while other programs have the CPU.
fn cpu_time() -> Duration {
    // SAFETY: zero is valid for the struct, and the pointer is to a live value.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        let clock = libc::CLOCK_THREAD_CPUTIME_ID;
        assert_eq!(libc::clock_gettime(clock, &mut time), 0);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The CPU time of the consumer's longest turn. It stops at the first that is `STUCK`.
fn longest_turn(produce: impl Fn() + Sync, mut consume: impl FnMut() + Send) -> Duration {
    let one_cpu = ThreadConfig::new().cpus(Settings::current().unwrap().cpus.pop());
    let producing = AtomicBool::new(false);
    thread::scope(|scope| {
        let consumer = scope.spawn(|| {
            one_cpu.clone().fifo(1).apply().unwrap();
            let (mut preemptions, mut longest) = (0, Duration::ZERO);
            while preemptions < PREEMPTIONS && longest < STUCK {
                thread::sleep(Duration::from_micros(100));
                preemptions += usize::from(producing.load(SeqCst));
                let start = cpu_time();
                consume();
                longest = longest.max(cpu_time() - start);
            }
            longest
        });
        one_cpu.apply().unwrap();
        while !consumer.is_finished() {
            producing.store(true, SeqCst);
            produce();
            producing.store(false, SeqCst);
        }
        consumer.join().unwrap()
    })
}

/// The consumer adds an item of its own, and drains the queue. That item comes last, wherever the
/// producer was stopped.
fn assert_no_inversion(push: impl Fn(bool) + Sync, pop: impl Fn() -> Option<bool> + Sync) {
    let consume = || {
        push(true);
        while !pop().expect("the consumer's own item is missing") {}
    };
    let longest = longest_turn(|| push(false), consume);
    println!("the longest turn took {longest:?}");
    assert!(longest < STUCK);
}

#[test]
fn the_queue_never_keeps_a_real_time_consumer_waiting() {
    with_real_time(|| {
        let queue = Queue::with_capacity(1 << 16);
        assert_no_inversion(|item| queue.push(item), || queue.pop());
    });
}

#[test]
fn the_channel_never_keeps_a_real_time_consumer_waiting() {
    with_real_time(|| {
        let (sender, receiver) = channel::unbounded();
        let send = |item| sender.try_send(item).unwrap();
        assert_no_inversion(send, || receiver.try_recv().ok());
    });
}

#[test]
fn a_consumer_that_spins_for_an_unfinished_push_is_caught() {
    with_real_time(|| {
        let (queue, unfinished) = (Queue::new(), AtomicBool::new(false));
        let produce = || {
            unfinished.store(true, SeqCst);
            queue.push(());
            unfinished.store(false, SeqCst);
        };
        let consume = || {
            let give_up = cpu_time() + STUCK;
            while unfinished.load(SeqCst) && cpu_time() < give_up {
                hint::spin_loop();
            }
            while queue.pop().is_some() {}
        };
        assert!(longest_turn(produce, consume) >= STUCK);
    });
}
