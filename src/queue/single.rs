//! Moving one item: the fast paths, which are all that is compiled for each type.

use core::mem::MaybeUninit;

use super::access::Caller;
use super::{Popped, Queue};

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
        let mut item = value as *const MaybeUninit<T> as *const T;
        // SAFETY: the caller's promises.
        unsafe {
            if let Some(lease) = caller.lease {
                if lease.push(item, sole) {
                    return true;
                }
            }
            // Only a copy's address leaves this function, so a small value can stay in registers
            // until here.
            let copy;
            if const { size_of::<T>() <= 4 * size_of::<usize>() } {
                copy = core::ptr::read(value);
                item = copy.as_ptr();
            }
            (caller.lease.is_none() && self.list.push_as_guest(item, caller.may_allocate))
                || self.list.push(caller, item as *const u8, 1).is_some()
        }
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
        vacant: impl FnOnce(Popped) -> R,
    ) -> R {
        // SAFETY: the caller's promise, and each path moves an item to its value before it reports one.
        unsafe {
            if let Some(lease) = caller.lease {
                // Apart from the one below, whose address leaves this function.
                let mut value = MaybeUninit::<T>::uninit();
                let out = &raw mut value as *mut T;
                match lease.pop(out, sole) {
                    Some(Popped::Done) => return found(core::ptr::read(out)),
                    Some(why) => return vacant(why),
                    None => {}
                }
            }
            let mut value = MaybeUninit::<T>::uninit();
            let out = &raw mut value as *mut T;
            let fast = match caller.lease {
                Some(_) => None,
                None => self.list.pop_as_guest(out),
            };
            match fast.unwrap_or_else(|| self.list.pop(caller, out.cast(), 1).link.outcome()) {
                Popped::Done => found(core::ptr::read(out)),
                why => vacant(why),
            }
        }
    }
}
