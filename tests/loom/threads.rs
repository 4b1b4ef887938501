//! Loom's threads, with thread-locals that end as std's do.
//!
//! Loom destroys a thread's locals all at once, in an order that differs from run to run, and
//! possibly after `join` has returned and the statics are gone. Here they go one at a time, in
//! order of first use, before the thread ends. Those without a destructor stay readable.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) use loom::thread::{JoinHandle, Thread, ThreadId, current, panicking, park, yield_now};

struct Local {
    key: *const (),
    needs_drop: bool,
    /// `None` once its destructor has begun.
    value: Option<Rc<dyn Any>>,
}

#[derive(Default)]
struct Locals {
    all: RefCell<Vec<Local>>,
    /// Set once the destructors have run. Only the drop of a static can come later.
    ended: Cell<bool>,
    number: Cell<usize>,
}

impl Locals {
    fn next_to_destroy(&self) -> Option<Rc<dyn Any>> {
        let mut locals = self.all.borrow_mut();
        let mut mortal = locals.iter_mut().filter(|local| local.needs_drop);
        mortal.find_map(|local| local.value.take())
    }
}

impl Drop for Locals {
    fn drop(&mut self) {
        // Their destructors would touch loom's state, which may be gone.
        let undestroyed = std::iter::from_fn(|| self.next_to_destroy().map(std::mem::forget));
        assert!(
            undestroyed.count() == 0 || panicking(),
            "start models with `explore`, and threads with `crate::sync::thread::spawn`"
        );
    }
}

loom::thread_local! {
    static LOCALS: Locals = Locals::default();
}

/// Runs `body`, and then the destructors of this thread's locals.
pub(crate) fn run_to_exit<R>(body: impl FnOnce() -> R) -> R {
    let result = body();
    while let Some(value) = LOCALS.with(Locals::next_to_destroy) {
        drop(value);
    }
    LOCALS.with(|locals| locals.ended.set(true));
    result
}

#[track_caller]
pub(crate) fn spawn<R: 'static>(body: impl FnOnce() -> R + 'static) -> JoinHandle<R> {
    SPAWNED.set(SPAWNED.get() + 1);
    let number = SPAWNED.get();
    loom::thread::spawn(move || {
        LOCALS.with(|locals| locals.number.set(number));
        run_to_exit(body)
    })
}

/// 0 for the model's first thread, and then in order of spawning.
pub(crate) fn number() -> usize {
    LOCALS.try_with(|locals| locals.number.get()).unwrap_or(0)
}

/// Starts a thread, and returns once it has run `prepare`. It runs `race` when it is unparked.
/// Call it inside [`in_turns`](super::in_turns).
pub(crate) fn spawn_prepared<S, R: 'static>(
    prepare: impl FnOnce() -> S + 'static,
    race: impl FnOnce(S) -> R + 'static,
) -> JoinHandle<R> {
    let parent = current();
    let handle = spawn(move || {
        let state = prepare();
        parent.unpark();
        park();
        race(state)
    });
    park();
    handle
}

std::thread_local! {
    static SPAWNED: Cell<usize> = const { Cell::new(0) };
}

/// How many threads the model has spawned since this was last called.
pub(crate) fn take_spawn_count() -> usize {
    SPAWNED.take()
}

#[derive(Debug)]
pub(crate) struct AccessError;

pub(crate) struct LocalKey<T>(fn() -> T);

impl<T: 'static> LocalKey<T> {
    pub(crate) const fn new(initial: fn() -> T) -> Self {
        Self(initial)
    }

    pub(crate) fn with<R>(&'static self, access: impl FnOnce(&T) -> R) -> R {
        self.try_with(access).expect("destroyed thread-local")
    }

    pub(crate) fn try_with<R>(
        &'static self,
        access: impl FnOnce(&T) -> R,
    ) -> Result<R, AccessError> {
        let key = std::ptr::from_ref(self).cast();
        let value = LOCALS.with(
            |Locals {
                 all: locals, ended, ..
             }| {
                if let Some(local) = locals.borrow().iter().find(|local| local.key == key) {
                    return local.value.clone();
                }
                let needs_drop = std::mem::needs_drop::<T>();
                if needs_drop && ended.get() {
                    return None;
                }
                let value: Option<Rc<dyn Any>> = Some(Rc::new(self.0()));
                locals.borrow_mut().push(Local {
                    key,
                    needs_drop,
                    value: value.clone(),
                });
                value
            },
        );
        Ok(access(value.ok_or(AccessError)?.downcast_ref().unwrap()))
    }
}
