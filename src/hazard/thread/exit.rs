//! A value for each thread, which is dropped when that thread exits, however late it was made.
//!
//! The value is on the heap, and whatever will report the exit holds the pointer. A thread-local
//! only remembers it: on targets without native ones, even those that have no destructor are freed
//! in any order as the thread exits, and come back empty if they are used again.
//!
//! A pthread key reports the exit where there is one. A thread-local's destructor does elsewhere.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;

use crate::sync::thread_local;
use crate::sys::thread_key::Key;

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

type Finish = unsafe fn(*mut c_void);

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
#[inline]
pub(super) unsafe fn with<T: Default, R>(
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
    // SAFETY: `register` allocated it for this `T`, and only the thread's exit frees it.
    Some(access(unsafe { &*registered.cast::<T>() }))
}

fn set_current(current: Current) {
    let _ = CURRENT.try_with(|cell| cell.set(current));
}

/// The value that `CURRENT` has forgotten, if any.
fn find(key: Option<&Key>) -> Option<*mut c_void> {
    match key {
        Some(key) => Some(key.get()).filter(|registered| !registered.is_null()),
        None => Some(DESTRUCTOR.try_with(|it| it.0.get()).ok()??.1),
    }
}

fn register<T: Default>(key: Option<&Key>) -> Option<*mut c_void> {
    const { assert!(size_of::<T>() > 0) };
    // Not the global allocator, which may be what is loading an `Atomic`, with a lock held.
    // SAFETY: the layout is not empty.
    let raw = NonNull::new(unsafe { System.alloc(Layout::new::<T>()) })?;
    // SAFETY: the memory is new, and fits a `T`.
    unsafe { raw.cast().write(T::default()) };
    let raw = raw.as_ptr().cast();
    let arm = |it: &Destructor| it.0.set(Some((finish::<T> as Finish, raw)));
    let is_armed = match key {
        Some(key) => key.set(raw),
        None => DESTRUCTOR.try_with(arm).is_ok(),
    };
    if !is_armed {
        // SAFETY: nothing else will call it.
        unsafe { finish::<T>(raw) };
    }
    is_armed.then_some(raw)
}

/// # Safety
///
/// `register::<T>` allocated `raw` on this thread, and this is the first call with it.
unsafe fn finish<T>(raw: *mut c_void) {
    set_current(Current::Unavailable);
    // SAFETY: the caller's promise.
    unsafe {
        raw.cast::<T>().drop_in_place();
        System.dealloc(raw.cast(), Layout::new::<T>());
    }
}
