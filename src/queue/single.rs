//! Moving one item: the fast paths, which are all that is compiled for each type.

use core::mem::MaybeUninit;

use super::access::Caller;
use super::pop::Outcome;
use super::{Queue, Vacant};

impl<T> Queue<T> {
    /// Pushes one value, or hands it back if the queue is closed or may not allocate.
    ///
    /// # Safety
    /// As for [`push_one`](Self::push_one).
    #[inline(always)]
    pub(super) unsafe fn push_or_return(
        &self,
        caller: Caller<'_>,
        sole: bool,
        value: T,
    ) -> Result<(), T> {
        let value = &MaybeUninit::new(value);
        // SAFETY: the caller's promise, and the value is used again only if it was refused.
        unsafe {
            match self.push_one(caller, sole, value) {
                true => Ok(()),
                false => Err(value.assume_init_read()),
            }
        }
    }

    /// Pushes one value, unless the queue is closed or may not allocate.
    ///
    /// The value is lent because, unoptimised, each move takes its size in stack.
    ///
    /// # Safety
    /// `caller` is true of the back end, and so is `sole` as `KeptCursor::push` means it.
    /// The value is initialised, and is given up if this succeeds.
    #[inline(always)]
    pub(super) unsafe fn push_one(
        &self,
        caller: Caller<'_>,
        sole: bool,
        value: &MaybeUninit<T>,
    ) -> bool {
        let item = value as *const MaybeUninit<T> as *const u8;
        // SAFETY: the caller's promises.
        unsafe {
            let pushed = match caller.lease {
                Some(lease) => lease.push(item, size_of::<T>(), sole),
                None => self.push_as_guest(item, caller.may_allocate),
            };
            pushed || self.list.push(caller, item, 1).is_some()
        }
    }

    /// # Safety
    /// As for [`push_one`](Self::push_one).
    #[inline(never)]
    unsafe fn push_as_guest(&self, item: *const u8, may_allocate: bool) -> bool {
        // SAFETY: the caller's promises.
        unsafe { self.list.push_as_guest(item, size_of::<T>(), may_allocate) }
    }

    /// Pops one item.
    ///
    /// # Safety
    /// `caller` is true of the front end. With `sole`, there is no other consumer.
    #[inline(always)]
    pub(super) unsafe fn pop_one<R>(
        &self,
        caller: Caller<'_>,
        sole: bool,
        found: impl FnOnce(T) -> R,
        vacant: impl FnOnce(Vacant) -> R,
    ) -> R {
        let mut value = MaybeUninit::<T>::uninit();
        let out = &raw mut value as *mut u8;
        // SAFETY: the caller's promise, and each path moves an item to `value` before it reports one.
        unsafe {
            let outcome = match caller.lease {
                Some(lease) => lease.pop(out, size_of::<T>(), sole),
                None => self.pop_as_guest(out),
            };
            match outcome {
                Outcome::Popped => {}
                Outcome::Empty => return vacant(Vacant::Empty),
                Outcome::Undecided => {
                    if let Err(why) = self.list.pop(caller, out, 1) {
                        return vacant(why);
                    }
                }
            }
            found(out.cast::<T>().read())
        }
    }

    /// # Safety
    /// `out` has room for an item.
    #[inline(never)]
    unsafe fn pop_as_guest(&self, out: *mut u8) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { self.list.pop_as_guest(out, size_of::<T>()) }
    }
}
