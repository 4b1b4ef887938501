//! A value for each thread, which is dropped when that thread exits, however late it was made.
//!
//! The value is on the heap, and whatever will report the exit holds the pointer. A thread-local
//! only remembers it: on targets without native ones, even those that have no destructor are freed
//! in any order as the thread exits, and come back empty if they are used again.
//!
//! A pthread key reports the exit where there is one. A thread-local's destructor does elsewhere,
//! and in a shared library too, because that makes the loader keep the code mapped until then.
//! Whichever runs first disarms the other.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::key::Key;
use crate::hazard::support::system_box::SystemBox;
use crate::sync::thread_local;

#[derive(Clone, Copy)]
enum Current {
    Unknown,
    At(*mut c_void),
    /// The value has been dropped, or is being registered, which may call the allocator.
    Unavailable,
}

thread_local! {
    static CURRENT: Cell<Current> = const { Cell::new(Current::Unknown) };
    static DESTRUCTOR: Destructor = const { Destructor(Cell::new(None)) };
}

pub(super) trait PerThread: Default {
    /// Runs as the thread exits, while `with` still reaches the value.
    fn before_drop(&self);
}

struct Registered<T> {
    value: T,
    key: Option<Key>,
    in_destructor: Cell<bool>,
}

type Finish = unsafe extern "C" fn(*mut c_void);

struct Destructor(Cell<Option<(Finish, *mut c_void)>>);

impl Drop for Destructor {
    fn drop(&mut self) {
        if let Some((finish, registered)) = self.0.take() {
            // SAFETY: `register` paired the two, and `finish` has not run, or this would be empty.
            unsafe { finish(registered) }
        }
    }
}

#[derive(PartialEq)]
pub(super) enum IfAbsent {
    Create,
    Skip,
}

/// Calls `access` with this thread's value, if it has one or can still have one.
///
/// # Safety
///
/// Every call names the same `T`.
pub(super) unsafe fn with<T: PerThread, R>(
    if_absent: IfAbsent,
    access: impl FnOnce(&T) -> R,
) -> Option<R> {
    let registered = match CURRENT.try_with(Cell::get).ok()? {
        Current::At(registered) => registered,
        Current::Unknown if if_absent == IfAbsent::Create => {
            set_current(Current::Unavailable);
            let key = Key::get_or_create(finish::<T>);
            let registered = find(key).or_else(|| register::<T>(key))?;
            set_current(Current::At(registered));
            registered
        }
        _ => return None,
    };
    // SAFETY: `register` boxed it for this `T`, and only the thread's exit frees it.
    Some(access(unsafe {
        &(*registered.cast::<Registered<T>>()).value
    }))
}

fn set_current(current: Current) {
    let _ = CURRENT.try_with(|cell| cell.set(current));
}

/// The value that `CURRENT` has forgotten, if any.
fn find(key: Option<Key>) -> Option<*mut c_void> {
    match key {
        Some(key) => Some(key.get()).filter(|registered| !registered.is_null()),
        None => Some(DESTRUCTOR.try_with(|it| it.0.get()).ok()??.1),
    }
}

fn register<T: PerThread>(key: Option<Key>) -> Option<*mut c_void> {
    let boxed = SystemBox::new_at(|_| Registered {
        value: T::default(),
        key,
        in_destructor: Cell::new(false),
    });
    let raw = boxed.into_raw();
    let in_key = key.is_some_and(|key| key.set(raw.cast()));
    let arm = |it: &Destructor| it.0.set(Some((finish::<T> as Finish, raw.cast())));
    let needs_destructor = !in_key || key.is_some_and(Key::may_be_unloaded);
    if needs_destructor && DESTRUCTOR.try_with(arm).is_ok() {
        // SAFETY: it was boxed just above.
        unsafe { &*raw }.in_destructor.set(true);
    } else if !in_key {
        // SAFETY: nothing holds the pointer.
        drop(unsafe { SystemBox::from_raw(raw) });
        return None;
    }
    Some(raw.cast())
}

/// # Safety
///
/// `register::<T>` returned `raw` on this thread, and this is the first call with it.
unsafe extern "C" fn finish<T: PerThread>(raw: *mut c_void) {
    // SAFETY: the caller's promise.
    let registered = unsafe { SystemBox::from_raw(raw.cast::<Registered<T>>()) };
    set_current(Current::At(raw));
    registered.value.before_drop();
    set_current(Current::Unavailable);
    if let Some(key) = registered.key.filter(|key| key.get() == raw) {
        key.set(ptr::null_mut());
    }
    if registered.in_destructor.get() {
        let _ = DESTRUCTOR.try_with(|it| it.0.take());
    }
}
