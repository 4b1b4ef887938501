//! Moving many items for the price of one.

use std::mem::MaybeUninit;
use std::slice;

use super::Queue;
use super::push::Terms;

/// The most items that are gathered on the stack, and the most bytes that they may take.
const GATHERED_ITEMS: usize = 128;
const GATHERED_BYTES: usize = 4096;

impl<T> Queue<T> {
    /// Pushes the values in order, at about one CAS for each 128 items or 4 KiB.
    ///
    /// Other threads' items may land between them. The iterator may itself use this or any other
    /// queue. If it panics, the values that it has yielded are pushed.
    ///
    /// ```
    /// let queue = hazq::Queue::new();
    /// queue.push_batch(1..=3);
    /// assert!(queue.into_iter().eq([1, 2, 3]));
    /// ```
    pub fn push_batch(&self, values: impl IntoIterator<Item = T>) {
        let mut values = values.into_iter();
        if Gathered::<T>::CAPACITY == 0 {
            for value in values {
                self.push(value);
            }
            return;
        }
        // The iterator is user code, so it runs here and not while a node is held.
        let mut buffer = Buffer {
            bytes: MaybeUninit::uninit(),
            alignment: [],
        };
        loop {
            let mut gathered = Gathered {
                queue: self,
                places: buffer.places(),
                len: 0,
            };
            for (place, value) in gathered.places.iter_mut().zip(&mut values) {
                place.write(value);
                gathered.len += 1;
            }
            if gathered.len < Gathered::<T>::CAPACITY {
                return;
            }
        }
    }

    /// Pops up to `max` items, appends them to `out` in order, and returns how many.
    ///
    /// It takes fewer than `max` only if the queue was empty at some moment of the call. It costs
    /// one CAS for each node that it takes from, and allocates only if `out` has to grow.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter(1..=5);
    /// let mut out = Vec::new();
    /// assert_eq!(queue.pop_batch(&mut out, 3), 3);
    /// assert_eq!(out, [1, 2, 3]);
    /// ```
    pub fn pop_batch(&self, out: &mut Vec<T>, max: usize) -> usize {
        let mut wanted = max;
        while wanted > 0 {
            if out.len() == out.capacity() {
                if self.is_empty() {
                    break;
                }
                out.reserve(wanted.min(Gathered::<T>::CAPACITY.max(1)));
            }
            let room = wanted.min(out.capacity() - out.len());
            let Ok(count) = self.take(&mut out.spare_capacity_mut()[..room]) else {
                break;
            };
            // SAFETY: `take` moved that many items to the start of the spare capacity.
            unsafe { out.set_len(out.len() + count) };
            wanted -= count;
        }
        max - wanted
    }
}

/// Room for `Gathered::CAPACITY` items. An array's length cannot depend on `T`.
#[repr(C)]
struct Buffer<T> {
    bytes: MaybeUninit<[u8; GATHERED_BYTES]>,
    alignment: [T; 0],
}

impl<T> Buffer<T> {
    #[inline]
    fn places(&mut self) -> &mut [MaybeUninit<T>] {
        // SAFETY: the bytes come first in a struct that is aligned for `T`, and `CAPACITY` items
        // fit in them.
        unsafe {
            slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), Gathered::<T>::CAPACITY)
        }
    }
}

/// Items on their way into a queue. They are pushed when this is dropped, also by a panic.
struct Gathered<'a, T> {
    queue: &'a Queue<T>,
    places: &'a mut [MaybeUninit<T>],
    len: usize,
}

impl<T> Gathered<'_, T> {
    const CAPACITY: usize = match GATHERED_BYTES.checked_div(size_of::<T>()) {
        Some(items) if items < GATHERED_ITEMS => items,
        _ => GATHERED_ITEMS,
    };
}

impl<T> Drop for Gathered<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let mut rest = &self.places[..self.len];
        while !rest.is_empty() {
            // SAFETY: the first `len` places are initialised, and those published are skipped.
            let published = unsafe { self.queue.publish(rest, Terms::ANY) };
            rest = &rest[published.expect("only a channel closes its queue")..];
        }
    }
}
