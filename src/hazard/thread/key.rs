//! A pthread key whose destructor is the last to hear of a thread's exit.
//!
//! Rust's thread-local destructors run before those of pthread keys, and one that is registered
//! after that never runs. A key that is set from another key's destructor still has its own run.

pub(super) use platform::Key;

#[cfg(all(target_os = "linux", not(miri)))]
mod platform {
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

    use crate::sync::MODEL;

    const UNMADE: usize = usize::MAX;
    const DELETED: usize = usize::MAX - 1;

    /// One of the above, or the key shifted left over a bit for `may_be_unloaded`.
    static KEY: AtomicUsize = AtomicUsize::new(UNMADE);

    #[derive(Clone, Copy)]
    pub(crate) struct Key(usize);

    impl Key {
        /// The process's key. Every call names the same `destructor`.
        pub(crate) fn get_or_create(destructor: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
            if MODEL {
                return None;
            }
            // Loom cannot see this: models have no key. Pairs with the exchange in `create`, and
            // so sees the C library's own record of the key.
            match KEY.load(Acquire) {
                UNMADE => Self::create(destructor),
                DELETED => None,
                key => Some(Self(key)),
            }
        }

        fn create(destructor: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
            let mut raw = 0;
            // SAFETY: the call writes only `raw`.
            if unsafe { libc::pthread_key_create(&raw mut raw, Some(destructor)) } != 0 {
                return None;
            }
            let key = Self((raw as usize) << 1 | usize::from(is_in_shared_library()));
            // Loom cannot see this: models have no key. Pairs with the load in `get_or_create`.
            if KEY
                .compare_exchange(UNMADE, key.0, AcqRel, Acquire)
                .is_err()
            {
                key.delete();
                return Self::get_or_create(destructor);
            }
            if key.may_be_unloaded() {
                extern "C" fn at_unload() {
                    Key(KEY.swap(DELETED, Relaxed)).delete();
                }
                // A process has only so many keys. In a shared library, `dlclose` runs this too.
                // SAFETY: the function takes no argument, and does not unwind.
                unsafe { libc::atexit(at_unload) };
            }
            Some(key)
        }

        /// Whether `dlclose` could unmap the destructor. A key does nothing to prevent that.
        pub(crate) fn may_be_unloaded(self) -> bool {
            self.0 & 1 == 1
        }

        fn raw(self) -> libc::pthread_key_t {
            (self.0 >> 1) as _
        }

        pub(crate) fn get(self) -> *mut c_void {
            // SAFETY: the key was created.
            unsafe { libc::pthread_getspecific(self.raw()) }
        }

        /// Returns whether it worked. The destructor runs for a value that is not null.
        pub(crate) fn set(self, value: *mut c_void) -> bool {
            // SAFETY: the key was created.
            unsafe { libc::pthread_setspecific(self.raw(), value) == 0 }
        }

        fn delete(self) {
            // SAFETY: the key was created, and `KEY` does not name it.
            unsafe { libc::pthread_key_delete(self.raw()) };
        }
    }

    /// Whether this code is in another object than the program's own headers.
    fn is_in_shared_library() -> bool {
        let base_of = |address: *const c_void| {
            let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
            // SAFETY: the call does not follow `address`, and zeroes are a valid `Dl_info`.
            unsafe {
                libc::dladdr(address, info.as_mut_ptr());
                info.assume_init().dli_fbase
            }
        };
        // SAFETY: the call takes no pointer.
        let program = unsafe { libc::getauxval(libc::AT_PHDR) };
        base_of((&raw const KEY).cast()) != base_of(std::ptr::without_provenance(program as usize))
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod platform {
    use std::ffi::c_void;

    #[derive(Clone, Copy)]
    pub(crate) enum Key {}

    impl Key {
        pub(crate) fn get_or_create(_: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
            None
        }

        pub(crate) fn may_be_unloaded(self) -> bool {
            match self {}
        }

        pub(crate) fn get(self) -> *mut c_void {
            match self {}
        }

        pub(crate) fn set(self, _: *mut c_void) -> bool {
            match self {}
        }
    }
}
