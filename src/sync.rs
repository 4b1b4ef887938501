//! The one place that picks std or loom. Lock-free code takes its primitives from here, so the
//! models in `tests/loom` check the code that ships.

// Which of these are used depends on the platform and the features.
#![allow(unused_imports, unused_macros, dead_code)]

#[cfg(all(test, loom))]
#[path = "../tests/loom/shim.rs"]
mod chosen;

mod padded;
#[cfg(not(all(test, loom)))]
#[cfg_attr(miri, path = "sync/pair_miri.rs")]
mod pair;

#[cfg(not(all(test, loom)))]
mod chosen {
    pub(crate) use super::pair::AtomicPair;
    pub(crate) use ::alloc::alloc::{alloc, dealloc};
    pub(crate) use ::alloc::sync::Arc;
    pub(crate) use core::hint::spin_loop;
    pub(crate) use core::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, fence,
    };
    // Unoptimised, core's is several times as fast as the wrapper.
    #[cfg(target_has_atomic = "64")]
    pub(crate) use core::sync::atomic::AtomicU64;
    #[cfg(not(target_has_atomic = "64"))]
    pub(crate) use portable_atomic::AtomicU64;
    pub(crate) use portable_atomic::AtomicU128;
    #[cfg(feature = "std")]
    pub(crate) use std::{sync::Mutex, sync::MutexGuard, thread, thread_local};

    /// Whether this is a model-checking build, in which sizes and thresholds shrink.
    pub(crate) const MODEL: bool = false;

    /// `core::cell::UnsafeCell` with loom's interface, which marks where each access ends.
    #[derive(Debug, Default)]
    #[repr(transparent)]
    pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(core::cell::UnsafeCell::new(value))
        }

        #[inline(always)]
        pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }

    /// Declares a function that is `const`, except under loom, which has no const constructors.
    macro_rules! const_fn {
        ($($function:tt)*) => { $($function)* };
    }
    pub(crate) use const_fn;

    /// Declares a `static`, which loom builds anew for each execution.
    macro_rules! global {
        ($($declaration:tt)*) => { $($declaration)* };
    }
    pub(crate) use global;

    /// `[const { value }; count]`, for values that are not `const` under loom.
    macro_rules! repeat {
        ($value:expr; $count:expr) => {
            [const { $value }; $count]
        };
    }
    pub(crate) use repeat;
}

/// What the public types need so that they can also run in a dependent's model, on `crate::mock`.
#[cfg(not(all(loom, feature = "loom", not(test))))]
mod unmocked {
    pub(crate) use super::chosen::AtomicUsize as Counter;

    /// Whether a model is running, whose course must not depend on timing.
    #[inline(always)]
    pub(crate) fn in_model() -> bool {
        super::MODEL
    }

    #[cfg(feature = "std")]
    #[inline(always)]
    pub(crate) fn now() -> std::time::Instant {
        std::time::Instant::now()
    }

    #[inline(always)]
    pub(crate) fn replayable(seed: u64) -> u64 {
        seed
    }

    #[inline(always)]
    pub(crate) fn unmodelled(check: impl FnOnce() -> bool) -> bool {
        check()
    }
}

/// Ignores poisoning: no lock of this crate's is held across a change that a panic could split.
#[cfg(feature = "std")]
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    (mutex.lock()).unwrap_or_else(std::sync::PoisonError::into_inner)
}

pub(crate) use chosen::*;
pub(crate) use padded::CachePadded;
#[cfg(not(all(loom, feature = "loom", not(test))))]
pub(crate) use unmocked::*;

#[cfg(all(loom, feature = "loom", not(test)))]
pub(crate) use crate::mock::{
    Counter, Mutex, MutexGuard, in_model, unmodelled,
    waiting::{now, replayable},
};
