//! The scheduler, `Timers`, `Ticker` and the sleep futures, as a user meets them.
//!
//! The machine may be busy, so no test depends on anything being prompt every time.

#![cfg(all(not(loom), feature = "timer"))]

mod cancel;
mod capacity;
#[cfg(all(target_os = "linux", not(miri)))]
mod descriptor;
mod embedded;
#[cfg(all(target_os = "linux", not(miri)))]
mod fork;
mod model;
mod one_shot;
mod panics;
mod periodic;
#[cfg(all(target_os = "linux", not(miri)))]
mod resources;
mod shutdown;
mod sleep;
mod stress;
mod virtual_time;

use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use futures_lite::future::{block_on, poll_once};
use hazq::rt::ThreadConfig;
use hazq::timer::{Builder, Handle, Scheduler};

const HOUR: Duration = Duration::from_secs(3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

/// `count`, or a hundredth of it under Miri.
const fn scaled(count: usize) -> usize {
    if cfg!(miri) {
        count.div_ceil(100)
    } else {
        count
    }
}

/// Runs `test` on each driver that the platform has, with the dispatcher as a shared role and again
/// as a thread of its own.
fn in_every_mode(builder: Builder, test: impl Fn(Scheduler)) {
    let _watchdog = common::watchdog();
    let has_two = cfg!(all(target_os = "linux", not(miri)));
    let second_driver = has_two.then(|| builder.clone().portable_driver());
    for builder in [builder].into_iter().chain(second_driver) {
        test(builder.clone().build().unwrap());
        let dedicated = builder.dedicated_dispatcher(ThreadConfig::new());
        test(dedicated.build().unwrap());
    }
}

/// Returns once `condition` holds. The watchdog ends the test if it never does.
fn wait_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        thread::sleep(us(200));
    }
}

/// The value of `cell`, once another thread has set it.
fn once_set<T>(cell: &OnceLock<T>) -> &T {
    wait_until(|| cell.get().is_some());
    cell.get().unwrap()
}

/// Returns once the dispatcher has seen the jobs so far. It takes no worker, but counts as a run.
fn let_it_dispatch(scheduler: &Handle) {
    // A sleep that is due at its first poll never reaches the dispatcher.
    for nap in (0..).map(|doublings| us(50 << doublings)) {
        let mut sleep = scheduler.sleep(nap);
        if block_on(poll_once(&mut sleep)).is_none() {
            return block_on(sleep).unwrap();
        }
    }
}

/// Keeps one worker busy from when this returns until the result is dropped.
#[must_use]
fn occupy_worker(scheduler: &Handle) -> mpsc::Sender<()> {
    let ((started, has_started), (hold, released)) = (mpsc::channel(), mpsc::channel());
    let job = move || {
        started.send(()).unwrap();
        let _ = released.recv();
    };
    scheduler.schedule(job).unwrap();
    has_started.recv().unwrap();
    hold
}

/// A job that sends `value`.
fn sending<T: Send + 'static>(to: &mpsc::Sender<T>, value: T) -> impl FnOnce() + Send + use<T> {
    let to = to.clone();
    move || to.send(value).unwrap()
}

/// A job that only holds `capture`.
fn holding<T: Send + 'static>(capture: T) -> impl FnOnce() + Send {
    move || drop(capture)
}
