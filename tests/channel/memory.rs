//! When the channel calls the allocator, and how much it keeps.

use std::sync::Barrier;
use std::task::Waker;
use std::thread;
use std::time::Duration;

use hazq::channel::*;

use crate::blocked::spawn_blocked;
use crate::full;
use crate::task::poll_with;
use common::{heap, isolated, watchdog};

/// Has half of `threads` send and half receive. One half is asleep before the other starts.
fn assert_no_allocation((sender, receiver): (Sender<u64>, Receiver<u64>), threads: usize) {
    let _watchdog = watchdog();
    let work = |sends: bool| {
        let calls = heap::calls_during(|| {
            for number in 0..2000 {
                if sends {
                    sender.send(number).unwrap();
                } else {
                    receiver.recv_timeout(Duration::from_secs(90)).unwrap();
                }
            }
        });
        assert_eq!(calls, 0, "at capacity {:?}", sender.capacity());
    };
    for senders_first in [true, false] {
        thread::scope(|scope| {
            for _ in 0..threads / 2 {
                spawn_blocked(scope, move || work(senders_first));
            }
            for _ in 0..threads / 2 {
                scope.spawn(move || work(!senders_first));
            }
        });
    }
}

#[test]
fn a_bounded_channel_never_allocates() {
    for capacity in [1, 16, 1000] {
        assert_no_allocation(bounded(capacity), 8);
    }
}

#[test]
fn a_channel_made_for_more_threads_never_allocates() {
    assert_no_allocation(bounded_for_threads(64, 24), 24);
}

#[test]
fn a_channel_for_too_many_threads_is_refused() {
    for (capacity, threads) in [(0, 1 << 31), (1, 1 << 31), (1, usize::MAX)] {
        let panic = std::panic::catch_unwind(|| bounded_for_threads::<u8>(capacity, threads));
        let message = *panic.unwrap_err().downcast::<&str>().unwrap();
        assert!(message.contains("at most 2^24 threads"));
    }
}

#[test]
fn a_large_bounded_channel_fills_and_drains_without_allocating() {
    let (sender, receiver) = bounded(300_000);
    let calls = heap::calls_during(|| {
        for _ in 0..3 {
            while sender.try_send(0_u64).is_ok() {}
            assert_eq!(receiver.try_iter().count(), 300_000);
        }
    });
    assert_eq!(calls, 0);
}

#[test]
fn an_unbounded_channel_stops_allocating_once_warm() {
    let (sender, receiver) = unbounded();
    let pairs = |count: u64| {
        for number in 0..count {
            sender.send(number).unwrap();
            assert_eq!(receiver.recv(), Ok(number));
        }
    };
    pairs(100_000);
    assert_eq!(heap::calls_during(|| pairs(1_000_000)), 0);
}

#[test]
fn waiters_that_give_up_leave_nothing_behind() {
    let _watchdog = watchdog();
    let (_sender, receiver) = unbounded::<u8>();
    let (sender, _receiver) = full(0);
    let give_up = || {
        let brief = Duration::from_micros(200);
        assert!(receiver.recv_timeout(brief).is_err());
        assert!(sender.send_timeout(1, brief).is_err());
        for _ in 0..100 {
            assert!(poll_with(&mut receiver.recv_async(), Waker::noop()).is_pending());
            assert!(poll_with(&mut sender.send_async(1), Waker::noop()).is_pending());
        }
    };
    give_up();
    assert_eq!(heap::calls_during(|| (0..100).for_each(|_| give_up())), 0);
}

#[test]
fn memory_falls_after_a_burst_while_the_threads_idle() {
    isolated(|| {
        let before = heap::live_bytes();
        let (sender, receiver) = unbounded();
        let stage = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..1_000_000_u64).for_each(|number| sender.send(number).unwrap());
                stage.wait();
                stage.wait();
            });
            stage.wait();
            let peak = heap::live_bytes() - before;
            let received = receiver.try_iter().count();
            let kept = heap::live_bytes() - before;
            stage.wait();
            assert_eq!(received, 1_000_000);
            assert!(peak >= 8_000_000 && kept < 1 << 20, "{peak}, then {kept}");
        });
    });
}

#[test]
fn a_capacity_past_the_preallocation_limit_costs_nothing_up_front() {
    isolated(|| {
        let before = heap::live_bytes();
        let _channel = bounded::<u64>(PREALLOCATION_LIMIT / 8 + 1);
        assert!(heap::live_bytes() - before < 4096);
    });
}

#[test]
fn a_threads_first_calls_on_a_bounded_channel_do_not_allocate() {
    let (sender, receiver) = bounded(1);
    let first_calls = move || {
        heap::calls_during(|| {
            assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
            assert_eq!(sender.try_send(1), Ok(()));
            assert_eq!(receiver.try_recv(), Ok(1));
        })
    };
    assert_eq!(thread::spawn(first_calls).join().unwrap(), 0);
}

#[test]
fn a_bounded_channel_takes_little_more_than_its_messages() {
    /// The bytes of a channel that has carried a few messages.
    fn bytes<T>(capacity: usize, message: impl Fn() -> T) -> usize {
        let before = heap::live_bytes();
        let (sender, receiver) = bounded(capacity);
        for _ in 0..40 {
            sender.send(message()).unwrap();
            receiver.recv().unwrap();
        }
        (heap::live_bytes() - before) as usize
    }
    isolated(|| {
        // Without a futex, a waiter's slot also has room for a handle of its thread.
        let fixed = if cfg!(target_os = "linux") {
            1152
        } else {
            1280
        };
        let smallest = bytes(1, || 0_u64);
        assert!(smallest <= 160 + fixed, "{smallest}");
        for capacity in [1, 16, 1000] {
            assert!(bytes(capacity, || [0_u8; 256]) <= (capacity + 8) * (256 + 16) + fixed);
        }
        let before = heap::live_bytes();
        let _channel = bounded::<[u8; 1 << 20]>(1);
        assert!(heap::live_bytes() - before < 10 << 20);
    });
}

#[test]
fn a_thread_that_waits_at_a_rendezvous_allocates_only_at_first() {
    let _watchdog = watchdog();
    let (sender, receiver) = bounded(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            let receive = |count| (0..count).for_each(|_| receiver.recv().unwrap());
            receive(1);
            assert_eq!(heap::calls_during(|| receive(20)), 0);
        });
        for _ in 0..21 {
            // Only a receiver that waits can take it.
            while sender.try_send(()).is_err() {
                thread::yield_now();
            }
        }
    });
}
