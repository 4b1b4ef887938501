//! Moving many items for the price of one.

use std::mem::MaybeUninit;
use std::slice;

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
        let mut buffer = Buffer {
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
    /// As for [`publish`](Self::publish).
    #[inline]
    pub(super) unsafe fn push_all(&self, caller: Caller<'_>, values: &[MaybeUninit<T>]) -> usize {
        let mut pushed = 0;
        while pushed < values.len()
            // SAFETY: the caller's promises, and the values that have been published are skipped.
            && let Some(count) = unsafe { self.publish(caller, &values[pushed..], true) }
        {
            pushed += count;
        }
        pushed
    }

    /// # Safety
    /// As for [`pop_one`](Self::pop_one).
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
                // SAFETY: the caller's promise.
                if unsafe { self.vacancy(caller) }.is_some() {
                    break;
                }
                out.reserve(wanted.min(capacity::<T>().max(1)));
            }
            let room = wanted.min(out.capacity() - out.len());
            // SAFETY: the caller's promise.
            let Ok(count) = (unsafe { self.take(caller, &mut out.spare_capacity_mut()[..room]) })
            else {
                break;
            };
            // SAFETY: `take` moved that many items to the start of the spare capacity.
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
struct Buffer<T> {
    bytes: MaybeUninit<[u8; GATHERED_BYTES]>,
    alignment: [T; 0],
}

impl<T> Buffer<T> {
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
