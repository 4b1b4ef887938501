//! An array that grows without a lock and never moves.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::AtomicPtr;

/// Makes a chunk of so many elements.
type Make<E> = fn(usize) -> Option<Box<[E]>>;

/// Chunks double from `SMALLEST` elements to `LARGEST`, so that a small array has little to spare
/// and growing a large one never takes long. Both are powers of two.
pub(crate) struct Chunks<E, const SMALLEST: u32, const LARGEST: u32> {
    table: Box<[AtomicPtr<E>]>,
    /// Elements are shared between threads, and made and dropped on any of them.
    owned: PhantomData<std::sync::Arc<E>>,
}

impl<E, const SMALLEST: u32, const LARGEST: u32> Chunks<E, SMALLEST, LARGEST> {
    const DOUBLINGS: u32 = (LARGEST / SMALLEST).ilog2();

    /// An array that can grow to `limit` elements, which must not be zero.
    pub(crate) fn new(limit: u32) -> Self {
        let table = (0..=Self::locate(limit - 1).0).map(|_| AtomicPtr::new(ptr::null_mut()));
        let (table, owned) = (table.collect(), PhantomData);
        Self { table, owned }
    }

    /// The element at `index`, if its chunk exists.
    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&E> {
        let (chunk, offset) = Self::locate(index);
        // Partner: the CAS in `grow`.
        let first = self.table.get(chunk)?.load(Acquire);
        // SAFETY: a chunk in the table is initialised, longer than `offset`, and freed with `self`.
        (!first.is_null()).then(|| unsafe { &*first.add(offset) })
    }

    /// `None` if the element has no chunk, and `make` gives none.
    #[inline]
    pub(crate) fn get_or_grow(&self, index: u32, make: Make<E>) -> Option<&E> {
        self.get(index).or_else(|| self.grow(index, make))
    }

    /// Every element that exists, with its index.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &E)> {
        let mut end = 0;
        let indices = move |chunk| {
            let start = end;
            end += Self::length(chunk) as u32;
            (start..end).map_while(|index| Some((index, self.get(index)?)))
        };
        (0..self.table.len()).flat_map(indices)
    }

    /// Threads that need the same chunk each make one rather than wait, and the first is kept.
    #[cold]
    fn grow(&self, index: u32, make: Make<E>) -> Option<&E> {
        let chunk = Self::locate(index).0;
        let elements = make(Self::length(chunk))?;
        assert_eq!(elements.len(), Self::length(chunk));
        let first = Box::into_raw(elements).cast::<E>();
        let installed =
            self.table[chunk].compare_exchange(ptr::null_mut(), first, Release, Relaxed);
        if installed.is_err() {
            // SAFETY: it was made above, and no other thread has seen it.
            unsafe { Self::free(first, chunk) };
        }
        self.get(index)
    }

    /// The chunk that holds `index`, and the offset in it.
    #[inline]
    fn locate(index: u32) -> (usize, usize) {
        let (chunk, offset) = if index >= LARGEST {
            (Self::DOUBLINGS + index / LARGEST, index % LARGEST)
        } else if index >= SMALLEST {
            let power = index.ilog2();
            (1 + power - SMALLEST.ilog2(), index - (1 << power))
        } else {
            (0, index)
        };
        (chunk as usize, offset as usize)
    }

    fn length(chunk: usize) -> usize {
        (SMALLEST as usize) << chunk.saturating_sub(1).min(Self::DOUBLINGS as usize)
    }

    /// # Safety
    /// `grow` made `first` for this `chunk`, and nothing uses it any more.
    unsafe fn free(first: *mut E, chunk: usize) {
        // SAFETY: by the contract it is that box, which has this length.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(first, Self::length(chunk))) });
    }
}

impl<E, const SMALLEST: u32, const LARGEST: u32> Drop for Chunks<E, SMALLEST, LARGEST> {
    fn drop(&mut self) {
        for (chunk, first) in self.table.iter().enumerate() {
            let first = first.load(Relaxed);
            if !first.is_null() {
                // SAFETY: only `grow` fills the table, and every borrow of an element has ended.
                unsafe { Self::free(first, chunk) };
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    type Bytes = Chunks<u8, 64, 4096>;

    #[test]
    fn chunks_tile_the_indices() {
        let places =
            (0..).flat_map(|chunk| (0..Bytes::length(chunk)).map(move |offset| (chunk, offset)));
        for (index, place) in (0..4 * 4096).zip(places) {
            assert_eq!(Bytes::locate(index), place);
        }
    }

    #[test]
    fn iteration_skips_missing_chunks() {
        let chunks = Bytes::new(1000);
        let element = chunks
            .get_or_grow(130, |length| Some(vec![7; length].into()))
            .unwrap();
        assert!(chunks.get(127).is_none());
        assert!(chunks.iter().map(|(index, _)| index).eq(128..256));
        assert!(ptr::eq(chunks.iter().nth(2).unwrap().1, element));
    }
}
