//! A preallocated queue keeps its guarantee while as many threads as it was planned for are frozen
//! inside calls, each at a random instruction and in a node of its own.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{iter, thread};

use hazq::Queue;

use super::with_guests_only;
use crate::interrupter::Interrupter;
use common::access::{Access, BUSY};
use common::heap::calls_during;
use common::watchdog;

/// The most items that a stalled thread has in the queue, or on their way in or out.
const BATCH: usize = 2;
const THAWS: usize = 300;

/// Pushes and pops `warm` times, and then makes calls until `socket` is closed. At each freeze it says so there, and waits to be thawed.
fn stall(mut queue: impl Access<u64>, socket: UnixStream, warm: usize) {
    (0..warm).for_each(|_| _ = queue.try_push(0).map(|()| queue.pop()));
    let dismissed = AtomicBool::new(false);
    let stay_frozen = || {
        let mut socket = &socket;
        let thawed = socket.write_all(&[0]).and(socket.read_exact(&mut [0]));
        dismissed.fetch_or(thawed.is_err(), SeqCst);
    };
    let mut out = Vec::with_capacity(BATCH);
    let calls = Interrupter::run(&stay_frozen, |interrupter| {
        calls_during(|| {
            while !dismissed.load(SeqCst) {
                interrupter.during(|| {
                    assert_eq!(queue.try_push(0), Ok(()));
                    queue.pop();
                    queue.push_batch(iter::repeat_n(0, BATCH));
                    queue.pop_batch(&mut out, BATCH);
                    out.clear();
                });
            }
        })
    });
    assert_eq!(calls, 0, "a stalled thread allocated");
}

/// One thread runs at a time: this one, or one that it has thawed until that freezes again.
fn check(mut queue: impl Access<u64>, capacity: usize, threads: usize, warm: usize) {
    let room = capacity - threads * BATCH;
    thread::scope(|scope| {
        let start = |_| {
            let ((mut ours, theirs), queue) = (UnixStream::pair().unwrap(), queue.clone());
            scope.spawn(move || stall(queue, theirs, warm));
            ours.read_exact(&mut [0]).unwrap();
            ours
        };
        let mut stalled = Vec::from_iter((0..threads).map(start));
        let calls = calls_during(|| {
            for _ in 0..THAWS {
                for _ in 0..fastrand::usize(1..=3).max(fastrand::usize(..300) / room) {
                    while queue.pop().is_some() {}
                    (0..room).for_each(|_| assert_eq!(queue.try_push(0), Ok(())));
                }
                (0..fastrand::usize(..room)).for_each(|_| _ = queue.pop());
                let socket = &mut stalled[fastrand::usize(..threads)];
                socket.write_all(&[0]).unwrap();
                socket.read_exact(&mut [0]).unwrap();
            }
        });
        assert_eq!(calls, 0);
    });
}

#[test]
fn the_capacity_holds_beside_frozen_calls() {
    let _watchdog = watchdog();
    for (capacity, threads) in [(4, 1), (20, 8), (1_000, 8), (100, 24)] {
        println!("{capacity} items, {threads} threads");
        let queue = || Queue::with_capacity_for_threads(capacity, threads);
        with_guests_only(capacity, threads, |queue| {
            check(queue, capacity, threads, 0)
        });
        check(&queue(), capacity, threads, BUSY);
        check(queue().split(), capacity, threads, 0);
    }
}
