//! A dependent's loom models, on plain loom. `scripts/outside` runs them outside the checkout too.

#![cfg(all(loom, feature = "loom"))]

mod channel;
mod queues;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use loom::cell::UnsafeCell;
use loom::thread;

/// Asserts that `model` produces every one of the `legal` outcomes, and no other.
#[track_caller]
fn assert_outcomes<R: Ord + Debug + Send + 'static>(
    legal: impl IntoIterator<Item = R>,
    model: impl Fn() -> R + Send + Sync + 'static,
) {
    let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&outcomes);
    loom::model(move || {
        let outcome = model();
        seen.lock().unwrap().insert(outcome);
    });
    assert_eq!(*outcomes.lock().unwrap(), legal.into_iter().collect());
}

/// Asserts that loom rejects `model`, with a message that contains `reason`.
#[track_caller]
fn assert_fails<R>(reason: &str, model: impl Fn() -> R + Send + Sync + 'static) {
    let verdict = catch_unwind(AssertUnwindSafe(|| loom::model(move || drop(model()))));
    let panic = verdict.expect_err("the model passed");
    let message = (panic.downcast_ref::<String>().map(String::as_str))
        .or(panic.downcast_ref::<&str>().copied());
    assert!(message.unwrap().contains(reason), "{message:?}");
}

/// What loom says of a data race.
const RACE: &str = "Causality violation";

/// One thread writes some data and then calls `publish`. Another calls `observe`, and reads the
/// data if that returns true. Loom reports a race unless the two calls order them.
fn hand_over<K: 'static>(
    publish: impl FnOnce() -> K + 'static,
    observe: impl FnOnce() -> bool,
) -> bool {
    let data = std::rc::Rc::new(UnsafeCell::new(()));
    let written = data.clone();
    let writer = thread::spawn(move || {
        written.with_mut(|_| ());
        publish()
    });
    let observed = observe();
    if observed {
        data.with(|_| ());
    }
    writer.join().unwrap();
    observed
}

/// Runs `first` on this thread and `second` on another.
fn race<A, B: 'static>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + 'static) -> (A, B) {
    let second = thread::spawn(second);
    (first(), second.join().unwrap())
}

/// Two owners of `value`. The `Arc` is not loom's, so it orders nothing.
fn share<T>(value: T) -> (Arc<T>, Arc<T>) {
    let value = Arc::new(value);
    (Arc::clone(&value), value)
}
