//! The scheduler, `Timers`, `Ticker` and the sleep futures, as a user meets them.
//!
//! The machine may be busy, so no test depends on anything being prompt every time.

#![cfg(all(not(loom), feature = "timer"))]

#[path = "../common/mod.rs"]
mod common;

mod cancel;
mod capacity;
#[cfg(target_os = "linux")]
mod descriptor;
mod embedded;
#[cfg(target_os = "linux")]
mod fork;
mod model;
mod one_shot;
mod panics;
mod periodic;
#[cfg(target_os = "linux")]
mod resources;
mod shutdown;
mod sleep;
mod stress;
mod virtual_time;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hazq::rt::ThreadConfig;
use hazq::timer::{Builder, Handle, Scheduler};

const HOUR: Duration = Duration::from_secs(3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

/// Runs `test` on each driver that the platform has, with the dispatcher as a shared role and again
/// as a thread of its own.
fn in_every_mode(builder: Builder, test: impl Fn(Scheduler)) {
    let _watchdog = common::watchdog();
    let second_driver = cfg!(target_os = "linux").then(|| builder.clone().portable_driver());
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
