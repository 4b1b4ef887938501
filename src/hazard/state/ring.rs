//! The storage of a retire list: its owner adds with plain stores, and any thread can empty it.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::retired::Retired;
use crate::sync::{AtomicBool, AtomicU64, UnsafeCell};

pub(super) struct Ring {
    /// Entries before this position have been claimed by a taker.
    head: AtomicU64,
    /// Entries before this position have been written. Only the owner stores it.
    tail: AtomicU64,
    /// A power of two of them.
    entries: Box<[Entry]>,
    /// The list's previous ring, or null. Fixed once this one is published.
    pub(super) older: *mut Ring,
}

struct Entry {
    /// Cleared once a taker has moved the object out. A taker that stalls before that makes the
    /// ring look full, and the owner goes on in another.
    occupied: AtomicBool,
    object: UnsafeCell<MaybeUninit<Retired>>,
}

impl Ring {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        let vacant = |_| Entry {
            occupied: AtomicBool::new(false),
            object: UnsafeCell::new(MaybeUninit::uninit()),
        };
        Self {
            head: AtomicU64::new(0),
            tail: AtomicU64::new(0),
            entries: (0..capacity.next_power_of_two()).map(vacant).collect(),
            older: std::ptr::null_mut(),
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        let tail = self.tail.load(Relaxed);
        tail.saturating_sub(self.head.load(Relaxed)) as usize
    }

    #[inline]
    fn entry(&self, position: u64) -> &Entry {
        let index = position as usize & (self.entries.len() - 1);
        // SAFETY: the length is not zero, so the mask keeps the index below it.
        unsafe { self.entries.get_unchecked(index) }
    }

    /// # Safety
    ///
    /// The caller holds the lease of the list that this ring is part of.
    #[inline]
    pub(super) unsafe fn try_push(&self, object: Retired) -> Result<(), Retired> {
        let tail = self.tail.load(Relaxed);
        let entry = self.entry(tail);
        // Partner: the store in `take`, whose read must come before our write.
        if entry.occupied.load(Acquire) {
            return Err(object);
        }
        // SAFETY: the entry is vacant, and no other thread pushes.
        entry
            .object
            .with_mut(|cell| unsafe { cell.write(MaybeUninit::new(object)) });
        entry.occupied.store(true, Relaxed);
        // Partner: the load in `take`. Orders the entry, and the object's unlinking.
        self.tail.store(tail + 1, Release);
        Ok(())
    }

    /// Moves every unclaimed object to `taken`.
    pub(super) fn take(&self, taken: &mut Vec<Retired>) {
        let tail = self.tail.load(Acquire);
        let claim = |head| (head < tail).then_some(tail);
        let Ok(head) = self.head.fetch_update(Relaxed, Relaxed, claim) else {
            return;
        };
        taken.extend((0..(tail - head) as usize).map(|offset| {
            let entry = self.entry(head + offset as u64);
            // SAFETY: the entry was written before `tail` was, and this thread has claimed it.
            let object = entry
                .object
                .with(|cell| unsafe { cell.read().assume_init() });
            entry.occupied.store(false, Release);
            object
        }));
    }
}
