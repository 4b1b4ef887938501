//! A closure with its type erased, stored inline if it is small.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use crate::timer::tick::{Cadence, Tick};

/// With the pointer to its functions, this makes a slot one cache line.
type Storage = MaybeUninit<[u64; 3]>;

/// A `Send` value whose type only its [`Functions`] know.
pub(crate) struct Job {
    functions: &'static Functions,
    storage: Storage,
    not_sync: PhantomData<Box<dyn Send>>,
}

/// Each takes a pointer to storage that holds a value of the type that it was made for.
struct Functions {
    call: Call,
    drop: unsafe fn(*mut Storage),
}

enum Call {
    /// Moves the closure out.
    Once(unsafe fn(*mut Storage)),
    Repeatedly(unsafe fn(*mut Storage) -> *mut Repeating),
}

pub(crate) struct Repeating<F: ?Sized = dyn FnMut(&Tick)> {
    pub(crate) cadence: Cadence,
    pub(crate) body: F,
}

impl Job {
    #[inline]
    pub(crate) fn once<F: FnOnce() + Send + 'static>(body: F) -> Self {
        if fits::<F>() {
            Self::once_inline(body)
        } else {
            Self::once_inline(Box::new(body))
        }
    }

    pub(crate) fn repeating<F: FnMut(&Tick) + Send + 'static>(cadence: Cadence, body: F) -> Self {
        if fits::<Repeating<F>>() {
            Self::repeating_inline(Repeating { cadence, body })
        } else {
            let body = Box::new(body);
            Self::repeating_inline(Repeating { cadence, body })
        }
    }

    /// Runs a job made by `once`.
    #[inline]
    pub(crate) fn run(self) {
        let Call::Once(call) = self.functions.call else {
            unreachable!("a periodic job is run in place");
        };
        // SAFETY: the function is the value's own, and the value is not dropped again.
        unsafe { call(&raw mut ManuallyDrop::new(self).storage) }
    }

    /// The contents of a job made by `repeating`.
    pub(crate) fn as_repeating(&mut self) -> Option<&mut Repeating> {
        match self.functions.call {
            // SAFETY: the function is the value's own, and the result borrows `self`.
            Call::Repeatedly(cast) => Some(unsafe { &mut *cast(&raw mut self.storage) }),
            Call::Once(_) => None,
        }
    }

    #[inline]
    fn once_inline<F: FnOnce() + Send + 'static>(body: F) -> Self {
        let functions = &Functions {
            // SAFETY: the storage holds an `F`, which the caller gives up.
            call: Call::Once(|storage| unsafe { storage.cast::<F>().read()() }),
            drop: drop_as::<F>,
        };
        // SAFETY: the functions are for `F`.
        unsafe { Self::new(functions, body) }
    }

    fn repeating_inline<F: FnMut(&Tick) + Send + 'static>(job: Repeating<F>) -> Self {
        let functions = &Functions {
            call: Call::Repeatedly(|storage| storage.cast::<Repeating<F>>()),
            drop: drop_as::<Repeating<F>>,
        };
        // SAFETY: the functions are for `Repeating<F>`.
        unsafe { Self::new(functions, job) }
    }

    /// # Safety
    /// `functions` were made for `V`.
    #[inline]
    unsafe fn new<V: Send + 'static>(functions: &'static Functions, value: V) -> Self {
        assert!(fits::<V>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large enough and aligned enough, as just checked.
        unsafe { storage.as_mut_ptr().cast::<V>().write(value) };
        Self {
            functions,
            storage,
            not_sync: PhantomData,
        }
    }
}

impl Drop for Job {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the function is the value's own, and only `run` takes the value away.
        unsafe { (self.functions.drop)(&raw mut self.storage) }
    }
}

const fn fits<V>() -> bool {
    size_of::<V>() <= size_of::<Storage>() && align_of::<V>() <= align_of::<Storage>()
}

/// # Safety
/// The storage holds a `V`, which is not used again.
unsafe fn drop_as<V>(storage: *mut Storage) {
    // SAFETY: by the contract.
    unsafe { storage.cast::<V>().drop_in_place() }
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
