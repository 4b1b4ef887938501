//! A closure with its type erased, stored inline if it is small.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use crate::timer::tick::{Cadence, Tick};

/// With the pointer to its function, this makes a slot one cache line.
type Storage = MaybeUninit<[u64; 3]>;

/// A `Box<dyn Body + Send>` without the allocation.
pub(crate) struct Job {
    /// Gives a pointer to the storage the type of the body that it holds.
    cast: fn(*mut Storage) -> *mut dyn Body,
    storage: Storage,
    not_sync: PhantomData<Box<dyn Send>>,
}

trait Body {
    /// # Safety
    /// This moves the closure out, so the body is neither used nor dropped afterwards.
    unsafe fn run_once(&mut self) {
        unreachable!("a periodic job is run in place");
    }

    fn as_repeating(&mut self) -> Option<&mut Repeating> {
        None
    }
}

impl<F: FnOnce()> Body for F {
    unsafe fn run_once(&mut self) {
        // SAFETY: the caller gives the closure up.
        unsafe { std::ptr::read(self)() }
    }
}

pub(crate) struct Repeating<F: ?Sized = dyn FnMut(&Tick)> {
    pub(crate) cadence: Cadence,
    pub(crate) body: F,
}

impl<F: FnMut(&Tick) + 'static> Body for Repeating<F> {
    fn as_repeating(&mut self) -> Option<&mut Repeating> {
        Some(self)
    }
}

impl Job {
    #[inline]
    pub(crate) fn once<F: FnOnce() + Send + 'static>(body: F) -> Self {
        match fits::<F>() {
            true => Self::inline(body),
            false => Self::inline(Box::new(body)),
        }
    }

    pub(crate) fn repeating<F: FnMut(&Tick) + Send + 'static>(cadence: Cadence, body: F) -> Self {
        if fits::<Repeating<F>>() {
            return Self::inline(Repeating { cadence, body });
        }
        let body = Box::new(body);
        Self::inline(Repeating { cadence, body })
    }

    /// Runs a job made by `once`.
    #[inline]
    pub(crate) fn run(self) {
        // SAFETY: the job is given up, and is not dropped.
        unsafe { ManuallyDrop::new(self).body().run_once() }
    }

    /// The contents of a job made by `repeating`.
    pub(crate) fn as_repeating(&mut self) -> Option<&mut Repeating> {
        self.body().as_repeating()
    }

    #[inline]
    fn inline<B: Body + Send + 'static>(body: B) -> Self {
        assert!(fits::<B>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large enough and aligned enough, as just checked.
        unsafe { storage.as_mut_ptr().cast::<B>().write(body) };
        Self {
            cast: |storage| storage.cast::<B>(),
            storage,
            not_sync: PhantomData,
        }
    }

    #[inline]
    fn body(&mut self) -> &mut dyn Body {
        // SAFETY: the storage holds a body of the type that `cast` was made for.
        unsafe { &mut *(self.cast)(&raw mut self.storage) }
    }
}

impl Drop for Job {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: only `run` takes the body away, and nothing uses it after this.
        unsafe { std::ptr::drop_in_place(self.body()) }
    }
}

const fn fits<V>() -> bool {
    size_of::<V>() <= size_of::<Storage>() && align_of::<V>() <= align_of::<Storage>()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::timer::store::slot::JobSlot;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[test]
    fn a_slot_is_one_cache_line() {
        assert!(size_of::<JobSlot<Job>>() <= 64);
    }

    #[test]
    fn captures_of_any_shape_arrive_whole_and_are_dropped_once() {
        #[derive(Clone, Copy, PartialEq)]
        #[repr(align(256))]
        struct Aligned(u8);

        fn check<C: Copy + PartialEq + Send + 'static>(capture: C) {
            let runs = Arc::new(AtomicUsize::new(0));
            let job = || {
                let (runs, copy) = (Arc::clone(&runs), capture);
                Job::once(move || _ = runs.fetch_add((copy == capture).into(), Relaxed))
            };
            job().run();
            drop(job());
            assert_eq!((runs.load(Relaxed), Arc::strong_count(&runs)), (1, 1));
        }
        check(());
        check(7u64);
        check([7u64; 40]);
        check(Aligned(7));
    }
}
