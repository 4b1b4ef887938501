//! The hazard domain, through its public API.

#![cfg(not(loom))]

#[path = "../common/mod.rs"]
mod common;

mod background;
mod cell;
mod garbage;
mod raw;
#[cfg(target_os = "linux")]
mod seccomp;
mod tagged;
mod threads;

use hazq::hazard::Domain;

/// Retires `value` in a box that was never shared.
fn retire<T: Send + 'static>(domain: &Domain, value: T) {
    // SAFETY: nobody else has seen the box.
    unsafe { domain.retire(Box::into_raw(Box::new(value))) };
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
