//! The hazard domain, through its public API.

#![cfg(not(loom))]

mod allocator;
mod background;
mod cell;
mod garbage;
mod prompt;
mod raw;
#[cfg(target_os = "linux")]
mod seccomp;
mod tagged;
mod threads;

use std::sync::Barrier;
use std::thread;

use hazq::hazard::{Atomic, Domain, Guard};

/// Runs `body` on a new thread. Unlike the end of a scope, `join` waits for its thread-locals.
fn run_and_exit(body: impl FnOnce() + Send) {
    thread::scope(|scope| scope.spawn(body).join().unwrap());
}

/// Runs `body` while `count` threads are alive that have each run `visit`, and joins them.
fn with_threads(count: usize, visit: impl Fn() + Sync, body: impl FnOnce()) {
    let all = Barrier::new(count + 1);
    thread::scope(|scope| {
        let start = |_| {
            let small = thread::Builder::new().stack_size(128 << 10);
            let visit_and_wait = || {
                visit();
                all.wait();
                all.wait();
            };
            small.spawn_scoped(scope, visit_and_wait).unwrap()
        };
        let threads: Vec<_> = (0..count).map(start).collect();
        all.wait();
        let dismiss = on_drop(|| _ = all.wait());
        body();
        drop(dismiss);
        threads.into_iter().for_each(|it| it.join().unwrap());
    });
}

fn with_prepared_threads(count: usize, body: impl FnOnce()) {
    let queue = hazq::Queue::new();
    let use_queue = || {
        hazq::prepare_thread();
        queue.push(0);
    };
    with_threads(count, use_queue, body);
}

/// Retires `value` in a box that was never shared.
fn retire<T: Send + 'static>(domain: &Domain, value: T) {
    // SAFETY: nobody else has seen the box.
    unsafe { domain.retire(Box::into_raw(Box::new(value))) };
}

/// Stores `new` while a reader has the old value, which therefore waits even once that has gone.
fn replace_read<T: Send + Sync + 'static>(cell: &Atomic<T>, new: T) -> Guard<'_, T> {
    let reader = cell.load();
    cell.store(new);
    reader
}

/// One domain of each fence mode, which scans early so that races are met.
fn eager_domains() -> [Domain; 2] {
    [false, true].map(|mode| Domain::builder().threshold(8).asymmetric(mode).build())
}

/// `count`, or a small part of it in Miri.
const fn scaled(count: usize) -> usize {
    if cfg!(miri) { 200 } else { count }
}

/// Runs a closure when it is dropped.
struct OnDrop<F: FnOnce()>(Option<F>);

fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}
