//! A pthread key, whose destructor is the last to hear of a thread's exit.
//!
//! Rust's thread-local destructors will not do on Linux. One that is registered from a key's
//! destructor never runs. And to register one, glibc takes the loader's lock, which another
//! thread's `dlopen` may hold for seconds.
//!
//! # Unloading
//!
//! A key does not keep its destructor's code mapped, so `dlclose` must delete it, at a moment when
//! no thread is in that code or about to enter it. The code cannot tell that itself, but the C
//! library can, which is never unloaded. It runs destructors in the order in which their keys were
//! made, so an exiting thread goes through three:
//!
//! | key | destructor |
//! |---|---|
//! | `enter` | `pthread_rwlock_rdlock` of the gate |
//! | `value` | ours |
//! | `leave` | `pthread_rwlock_unlock` of the gate |
//!
//! Unloading deletes the keys while it holds the gate for writing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::{pthread_getspecific, pthread_key_t, pthread_rwlock_t, pthread_setspecific};

type Destructor = unsafe extern "C" fn(*mut c_void);
type GateFunction = unsafe extern "C" fn(*mut pthread_rwlock_t) -> c_int;

/// Null, or the process's one key. That is never freed: a thread may reach the gate after `dlclose`.
static KEY: AtomicPtr<Key> = AtomicPtr::new(ptr::null_mut());

pub(crate) struct Key {
    gate: UnsafeCell<pthread_rwlock_t>,
    /// `enter`, `value` and `leave`.
    keys: [pthread_key_t; 3],
    destructor: unsafe fn(*mut c_void),
    deleted: AtomicBool,
}

impl Key {
    /// The process's key, unless it has run out of them. Every call names the same `destructor`.
    pub(crate) fn get_or_create(destructor: unsafe fn(*mut c_void)) -> Option<&'static Self> {
        Self::existing().or_else(|| Self::create(destructor))
    }

    fn existing() -> Option<&'static Self> {
        // Loom cannot see this: models have no key. Partner: the exchange in `create`.
        // SAFETY: a key that has been published is never freed.
        unsafe { KEY.load(Acquire).as_ref() }
    }

    fn create(destructor: unsafe fn(*mut c_void)) -> Option<&'static Self> {
        // SAFETY: every C calling convention of Linux lets a caller ignore an `int` result.
        let as_destructor =
            |function| unsafe { mem::transmute::<GateFunction, Destructor>(function) };
        let keys = create_keys([
            as_destructor(libc::pthread_rwlock_rdlock),
            at_thread_exit,
            as_destructor(libc::pthread_rwlock_unlock),
        ])?;
        // SAFETY: the layout is not empty, and the memory is ours until it is published. It is not
        // the global allocator's, which may be what is calling.
        unsafe {
            let key = System.alloc(Layout::new::<Self>()).cast::<Self>();
            if !key.is_null() {
                key.write(Self {
                    gate: UnsafeCell::new(libc::PTHREAD_RWLOCK_INITIALIZER),
                    keys,
                    destructor,
                    deleted: AtomicBool::new(false),
                });
                // Loom cannot see this: models have no key. Partner: the load in `existing`.
                if (KEY.compare_exchange(ptr::null_mut(), key, AcqRel, Relaxed)).is_ok() {
                    // In a shared library, `dlclose` runs this too.
                    libc::atexit(at_unload);
                    return Some(&*key);
                }
                System.dealloc(key.cast(), Layout::new::<Self>());
            }
        }
        delete_keys(&keys);
        Self::existing()
    }

    /// The calling thread's value, or null.
    pub(crate) fn get(&self) -> *mut c_void {
        if self.deleted.load(Relaxed) {
            return ptr::null_mut();
        }
        // SAFETY: the key was created.
        unsafe { pthread_getspecific(self.keys[1]) }
    }

    /// Has the destructor called with `value` when this thread exits. Returns whether that worked.
    pub(crate) fn set(&self, value: *mut c_void) -> bool {
        let [enter, key, _] = self.keys;
        // SAFETY: the keys were created, and a value of `enter` is the gate.
        let set = |key, value| unsafe { pthread_setspecific(key, value) == 0 };
        if self.deleted.load(Relaxed) || !set(key, value) {
            return false;
        }
        let is_gated = set(enter, self.gate.get().cast());
        if !is_gated {
            set(key, ptr::null());
        }
        is_gated
    }
}

fn create_keys(destructors: [Destructor; 3]) -> Option<[pthread_key_t; 3]> {
    let mut keys = [0; 3];
    for (index, destructor) in destructors.into_iter().enumerate() {
        // SAFETY: the call writes only the key.
        if unsafe { libc::pthread_key_create(&raw mut keys[index], Some(destructor)) } != 0 {
            delete_keys(&keys[..index]);
            return None;
        }
    }
    Some(keys)
}

fn delete_keys(keys: &[pthread_key_t]) {
    for &key in keys {
        // SAFETY: the key was created, and is deleted once.
        unsafe { libc::pthread_key_delete(key) };
    }
}

unsafe extern "C" fn at_thread_exit(value: *mut c_void) {
    let Some(key) = Key::existing() else { return };
    let [enter, _, leave] = key.keys;
    // SAFETY: the keys were created, and `value` is what this thread gave `set`.
    unsafe {
        // A key is cleared as its destructor is called. This one's has not been if the thread's
        // first use was in the destructor of a stranger's key, whose number lies between ours.
        match pthread_getspecific(enter).is_null() {
            true => pthread_setspecific(leave, key.gate.get().cast()),
            false => pthread_setspecific(enter, ptr::null()),
        };
        (key.destructor)(value);
    }
}

/// Runs the destructor for the calling thread, and sees to it that it runs for no other.
extern "C" fn at_unload() {
    let Some(key) = Key::existing() else { return };
    // The wait has an end, because a forked child may have the gate held by a thread that it lacks.
    let is_shut = (0..1000).any(|_| {
        // SAFETY: the gate was initialised.
        let is_shut = unsafe { libc::pthread_rwlock_trywrlock(key.gate.get()) } == 0;
        if !is_shut {
            thread::sleep(Duration::from_millis(1));
        }
        is_shut
    });
    let own_value = key.get();
    key.deleted.store(true, Relaxed);
    // `value` goes first, or a thread that found `enter` gone would run its destructor ungated.
    let [enter, value, leave] = key.keys;
    delete_keys(&[value, enter, leave]);
    // SAFETY: this thread holds the gate, and the value is what it gave `set`.
    unsafe {
        if is_shut {
            libc::pthread_rwlock_unlock(key.gate.get());
        }
        if !own_value.is_null() {
            (key.destructor)(own_value);
        }
    }
}
