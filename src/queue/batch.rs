//! Moving many items for the price of one.

use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::slice;

use super::Queue;
use super::access::Caller;

/// The most items that are gathered on the stack, and the most bytes that they may take.
const GATHERED_ITEMS: usize = 128;
const GATHERED_BYTES: usize = 4096;

impl<T> Queue<T> {
    /// Passes the values to `push` in slices. It must move all of them.
    ///
    /// The iterator is user code, so it runs here and not while a cursor is in use.
    #[inline]
    pub(super) fn gather(
        mut values: impl Iterator<Item = T>,
        mut push: impl FnMut(&[MaybeUninit<T>]),
    ) {
        if capacity::<T>() == 0 {
            return values.for_each(|value| push(slice::from_ref(&MaybeUninit::new(value))));
        }
        let mut buffer = BatchBuffer {
            bytes: MaybeUninit::uninit(),
            alignment: [],
        };
        loop {
            let mut gathered = Gathered {
                push: &mut push,
                places: buffer.places(),
                len: 0,
            };
            for (place, value) in gathered.places.iter_mut().zip(&mut values) {
                place.write(value);
                gathered.len += 1;
            }
            if gathered.len < capacity::<T>() {
                return;
            }
        }
    }

    /// Pushes the values in order, and says how many: fewer than all only if the queue is closed.
    ///
    /// # Safety
    /// The values are initialised, and the caller gives up those that are pushed. `caller` is true
    /// of the back end.
    #[inline]
    pub(super) unsafe fn push_all(&self, caller: Caller<'_>, values: &[MaybeUninit<T>]) -> usize {
        let mut rest = values;
        while !rest.is_empty() {
            // SAFETY: the caller's promises, and the values that have been published are skipped.
            match unsafe { self.list.push(caller, rest.as_ptr().cast(), rest.len()) } {
                Some(count) => rest = &rest[count..],
                None => break,
            }
        }
        values.len() - rest.len()
    }

    /// # Safety
    /// `caller` is true of the front end.
    #[inline]
    pub(super) unsafe fn pop_many(
        &self,
        caller: Caller<'_>,
        out: &mut Vec<T>,
        max: usize,
    ) -> usize {
        let mut wanted = max;
        while wanted > 0 {
            if out.len() == out.capacity() {
                if self.is_empty() {
                    break;
                }
                out.reserve(wanted.min(capacity::<T>().max(1)));
            }
            let room = wanted.min(out.capacity() - out.len());
            let places = out.spare_capacity_mut().as_mut_ptr().cast();
            // SAFETY: the caller's promise, and there is room for so many.
            let count = unsafe { self.list.pop(caller, places, room) }.moved;
            if count == 0 {
                break;
            }
            // SAFETY: `pop` moved that many items to the start of the spare capacity.
            unsafe { out.set_len(out.len() + count) };
            wanted -= count;
        }
        max - wanted
    }
}

/// How many items are gathered at once.
const fn capacity<T>() -> usize {
    match GATHERED_BYTES.checked_div(size_of::<T>()) {
        Some(items) if items < GATHERED_ITEMS => items,
        _ => GATHERED_ITEMS,
    }
}

/// Room for [`capacity`] items. An array's length cannot depend on `T`.
#[repr(C)]
struct BatchBuffer<T> {
    bytes: MaybeUninit<[u8; GATHERED_BYTES]>,
    alignment: [T; 0],
}

impl<T> BatchBuffer<T> {
    #[inline]
    fn places(&mut self) -> &mut [MaybeUninit<T>] {
        // SAFETY: the bytes come first in a struct that is aligned for `T`, and that many items fit
        // in them.
        unsafe { slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), capacity::<T>()) }
    }
}

/// Items on their way into a queue. They are pushed when this is dropped, also by a panic.
struct Gathered<'a, T, P: FnMut(&[MaybeUninit<T>])> {
    push: P,
    places: &'a mut [MaybeUninit<T>],
    len: usize,
}

impl<T, P: FnMut(&[MaybeUninit<T>])> Drop for Gathered<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        (self.push)(&self.places[..self.len]);
    }
}
