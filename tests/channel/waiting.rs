//! Threads that block.

use std::thread;
use std::time::{Duration, Instant};

use hazq::channel::*;

use crate::blocked::{Thread, spawn_blocked};
use crate::task::Task;
use crate::{both_kinds, full};
use common::watchdog;

#[test]
fn a_timeout_of_zero_or_forever_returns_what_is_there() {
    let _watchdog = watchdog();
    for (sender, receiver) in both_kinds(1) {
        for timeout in [Duration::ZERO, Duration::MAX] {
            assert_eq!(sender.send_timeout(1, timeout), Ok(()));
            assert_eq!(receiver.recv_timeout(timeout), Ok(1));
        }
        let past = Instant::now();
        assert_eq!(sender.send_deadline(2, past), Ok(()));
        assert_eq!(receiver.recv_deadline(past), Ok(2));
        let nothing = receiver.recv_timeout(Duration::ZERO);
        assert_eq!(nothing, Err(RecvTimeoutError::Timeout));
        drop(sender);
        let gone = receiver.recv_deadline(past);
        assert_eq!(gone, Err(RecvTimeoutError::Disconnected));
    }
}

#[test]
fn the_longest_timeout_waits_like_no_timeout() {
    let _watchdog = watchdog();
    let (sender, receiver) = full(1);
    let main = Thread::current();
    thread::scope(|scope| {
        spawn_blocked(scope, || sender.send_timeout(2, Duration::MAX).unwrap());
        assert_eq!(receiver.recv_timeout(Duration::MAX), Ok(1));
    });
    let sending = thread::spawn(move || {
        main.await_sleep();
        sender.send(3).unwrap();
        main.await_sleep();
    });
    let gone = Err(RecvTimeoutError::Disconnected);
    for expected in [Ok(2), Ok(3), gone] {
        assert_eq!(receiver.recv_timeout(Duration::MAX), expected);
    }
    sending.join().unwrap();
}

#[test]
fn a_wait_never_times_out_early() {
    const WAIT: Duration = Duration::from_millis(30);
    let _watchdog = watchdog();
    let (_sender, empty) = unbounded::<u8>();
    let (full, _receiver) = full(0);
    let waits: [&dyn Fn() -> bool; 4] = [
        &|| empty.recv_timeout(WAIT) == Err(RecvTimeoutError::Timeout),
        &|| empty.recv_deadline(Instant::now() + WAIT) == Err(RecvTimeoutError::Timeout),
        &|| full.send_timeout(1, WAIT) == Err(SendTimeoutError::Timeout(1)),
        &|| full.send_deadline(1, Instant::now() + WAIT) == Err(SendTimeoutError::Timeout(1)),
    ];
    for times_out in waits {
        // Where the channel parks through std, a stray token ends the first sleep at once.
        thread::current().unpark();
        let start = Instant::now();
        assert!(times_out());
        assert!(start.elapsed() >= WAIT);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_wait_takes_almost_no_cpu() {
    /// This thread's user and system time, in ticks of 10 ms: fields 14 and 15 in proc(5).
    fn cpu_ticks() -> u64 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let times = after_name.skip(11).take(2);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded();
    let before = cpu_ticks();
    assert!(receiver.recv_timeout(Duration::from_millis(500)).is_err());
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(500));
        sender.send(())
    });
    receiver.recv().unwrap();
    assert!(cpu_ticks() - before <= 3);
}

#[test]
fn a_receiver_that_times_out_as_a_message_arrives_leaves_it_to_another() {
    const WAIT: Duration = Duration::from_micros(500);
    let _watchdog = watchdog();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (sender, receiver) = unbounded();
        let (hasty, patient) = thread::scope(|scope| {
            let hasty = scope.spawn(|| receiver.recv_timeout(WAIT));
            // Aims at the timeout. The outcome is right wherever it falls.
            thread::sleep(WAIT + Duration::from_micros(random.u64(..200)));
            let patient = Task::pending(receiver.recv_async());
            sender.send(7).unwrap();
            (hasty.join().unwrap(), patient)
        });
        if hasty != Ok(7) {
            assert_eq!(patient.finish(), Ok(7));
        }
    }
}

#[test]
fn each_message_wakes_another_sleeper() {
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded();
    thread::scope(|scope| {
        let sleepers =
            Vec::from_iter((0..20).map(|_| spawn_blocked(scope, || receiver.recv().unwrap())));
        (0..20).for_each(|bit| sender.send(1 << bit).unwrap());
        let received = sleepers.into_iter().map(|thread| thread.join().unwrap());
        assert_eq!(received.sum::<u32>(), (1 << 20) - 1);
    });
}
