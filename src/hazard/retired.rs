//! An object that awaits its deleter.

use std::any::Any;
use std::mem::{self, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::thread;

/// Room for a deleter that captures one pointer, such as a handle to its pool.
type Captures = MaybeUninit<*mut ()>;

pub(super) struct Retired {
    object: *mut (),
    captures: Captures,
    call: unsafe fn(*mut (), Captures),
}

// SAFETY: the deleter is `Send`, and whoever retires an object lets any thread delete it.
unsafe impl Send for Retired {}

impl Retired {
    #[inline]
    pub(super) fn new<T, D: FnOnce(*mut T) + Send + 'static>(object: *mut T, deleter: D) -> Self {
        if size_of::<D>() <= size_of::<Captures>() && align_of::<D>() <= align_of::<Captures>() {
            // SAFETY: just checked.
            unsafe { Self::inline(object, deleter) }
        } else {
            // SAFETY: a box of a sized type is one pointer.
            unsafe { Self::inline(object, Box::new(deleter)) }
        }
    }

    /// # Safety
    ///
    /// `D` fits in `Captures`, in size and alignment.
    #[inline]
    unsafe fn inline<T, D: FnOnce(*mut T)>(object: *mut T, deleter: D) -> Self {
        unsafe fn call<T, D: FnOnce(*mut T)>(object: *mut (), captures: Captures) {
            // SAFETY: `captures` holds a `D`, and `delete` consumes it.
            let deleter = unsafe { captures.as_ptr().cast::<D>().read() };
            deleter(object.cast());
        }
        let mut captures = Captures::uninit();
        // SAFETY: the caller's promise.
        unsafe { captures.as_mut_ptr().cast::<D>().write(deleter) };
        Self {
            object: object.cast(),
            captures,
            call: call::<T, D>,
        }
    }

    pub(super) fn address(&self) -> usize {
        self.object.addr()
    }

    /// Runs the deleter. A panic waits in `first_panic`, so that it costs no other object its turn.
    #[inline]
    pub(super) fn delete(self, first_panic: &mut FirstPanic) {
        // SAFETY: `inline` made `call` for these captures.
        first_panic.catch(|| unsafe { (self.call)(self.object, self.captures) });
    }
}

/// The first panic among a run of deleters.
#[derive(Default)]
pub(super) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `action`, and never unwinds.
    #[inline]
    pub(super) fn catch(&mut self, action: impl FnOnce()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(action)) {
            self.keep(payload);
        }
    }

    #[cold]
    fn keep(&mut self, payload: Box<dyn Any + Send>) {
        if self.0.is_none() {
            self.0 = Some(payload);
        } else if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            // Dropping this one could panic in its turn.
            mem::forget(another);
        }
    }

    /// Passes the panic on, unless the thread is already unwinding and would abort.
    pub(super) fn resume(self) {
        if let Some(payload) = self.0.filter(|_| !thread::panicking()) {
            panic::resume_unwind(payload);
        }
    }
}
