//! Hands out slots and takes them back.
//!
//! A submitter and a worker would fight over one free list at every job. So each writes a word of
//! its own, and the CAS on that word is the linearization point of its call:
//!
//! - `release` pushes the slot on a stack, and counts it. Nothing is ever popped there.
//! - `acquire` checks for shutdown, numbers the job and pops the header's free list. When that is
//!   empty it *adopts* the stack's top as the new list, for as many links as slots have been
//!   released since the last time. Only if there are none does it take a slot that was never used.
//!
//! So pending jobs = serial numbers − slots released, and the length of the free list = slots ever
//! used + slots adopted − serial numbers. These counts are modulo 2^32.
//!
//! Slots come back in any order, so the free list and the inbox jump all over a slab that has been
//! used, with a cache miss at each link. So each slot also names one a few links further on, which
//! is fetched early. That is only a hint, and may name any slot or none.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::key::Key;
use super::slot::{JobSlot, OwnedSlot};
use crate::backoff::Backoff;
use crate::hazard::support::chunks::Chunks;
use crate::sync::{AtomicU64, AtomicU128, CachePadded, MODEL};
use crate::sys::cache::prefetch_for_write;
use crate::timer::error::Refusal;

/// How many links further on the slot of a hint is.
const DISTANCE: usize = 8;

const SMALLEST_CHUNK: u32 = if MODEL { 1 } else { 64 };
const LARGEST_CHUNK: u32 = if MODEL { 2 } else { 4096 };

/// The header's bit for a shutdown.
const CLOSED: u128 = 1;

/// The free list and its counts, as they were at one moment.
#[derive(Clone, Copy, Debug)]
struct SlabHeader {
    /// The next serial number, over the first free slot. The number guards the list against ABA.
    next: Key,
    /// How many slots have ever been used, and so the first index that has not.
    used: u32,
    /// How many slots had been released when the list was adopted.
    adopted: u32,
    closed: bool,
}

impl SlabHeader {
    #[inline]
    fn has_free(self) -> bool {
        self.used.wrapping_add(self.adopted) != self.next.serial() as u32
    }

    #[inline]
    fn pack(self) -> u128 {
        let low =
            u64::from(self.adopted) << 32 | u64::from(self.used << 1 | u32::from(self.closed));
        u128::from(self.next.0) << 64 | u128::from(low)
    }

    #[inline]
    fn unpack(bits: u128) -> Self {
        Self {
            next: Key((bits >> 64) as u64),
            adopted: (bits >> 32) as u32,
            used: bits as u32 >> 1,
            closed: bits & CLOSED != 0,
        }
    }
}

/// The last slots that joined a list. Only for hints, so not modelled.
#[derive(Default)]
struct Trail([std::sync::atomic::AtomicU32; DISTANCE]);

impl Trail {
    /// Notes that the slot at `index` is the `count`th, and returns the one that came `DISTANCE`
    /// before.
    #[inline]
    fn pass(&self, count: u32, index: u32) -> u32 {
        let last = &self.0[count as usize % DISTANCE];
        let before = last.load(Relaxed);
        last.store(index, Relaxed);
        before
    }
}

pub(crate) struct Slab<T> {
    /// The `SlabHeader`.
    acquired: CachePadded<(AtomicU128, Trail)>,
    /// How many slots have been released, above the index of the last.
    released: CachePadded<(AtomicU64, Trail)>,
    slots: Chunks<JobSlot<T>, SMALLEST_CHUNK, LARGEST_CHUNK>,
    capacity: u32,
}

impl<T> Slab<T> {
    /// `capacity` is from 1 to `MAX_CAPACITY`, and `preallocated` is no more.
    pub(crate) fn new(capacity: u32, preallocated: u32) -> Self {
        let slots = Chunks::new(capacity);
        for index in 0..preallocated {
            slots.get_or_grow(index, Self::vacant_slots);
        }
        let header = SlabHeader {
            next: Key::new(0, 0),
            used: 0,
            adopted: 0,
            closed: false,
        };
        Self {
            acquired: CachePadded::new((AtomicU128::new(header.pack()), Trail::default())),
            released: CachePadded::default(),
            slots,
            capacity,
        }
    }

    fn vacant_slots(count: usize) -> Option<Box<[JobSlot<T>]>> {
        Some((0..count).map(|_| JobSlot::vacant()).collect())
    }

    /// The slot at an index that has been handed out.
    #[inline]
    pub(crate) fn slot(&self, index: u32) -> &JobSlot<T> {
        self.slots.get(index).expect("a slot in use has its chunk")
    }

    /// Starts fetching the slot of a job that was submitted shortly before the one in `slot`, and so
    /// is further down the inbox.
    #[inline]
    pub(crate) fn prefetch_older(&self, slot: &JobSlot<T>) {
        self.prefetch(slot.next_free.load(Relaxed));
    }

    #[inline]
    pub(crate) fn prefetch(&self, index: u32) {
        if let Some(slot) = self.slots.get(index) {
            prefetch_for_write(slot);
        }
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = (u32, &JobSlot<T>)> {
        self.slots.iter()
    }

    /// `SeqCst`, like `release` and `close`, for threads that check it and then sleep.
    #[inline]
    fn header(&self) -> SlabHeader {
        SlabHeader::unpack(self.acquired.0.load(SeqCst))
    }

    /// How many slots have been released, and the index of the last.
    #[inline]
    fn released(&self) -> (u32, u32) {
        // Partner: `release`, for the links and for the last jobs' use of the values. `SeqCst` for
        // the same threads as in `header`.
        // Loom cannot see this: the fence that stands for SeqCst at the header's load covers both.
        let stack = self.released.0.load(SeqCst);
        ((stack >> 32) as u32, stack as u32)
    }

    /// At least as many jobs as are pending, and the key before which they all come.
    pub(crate) fn pending(&self) -> (u32, Key) {
        // In this order, no job is taken off that has not been counted.
        let (released, SlabHeader { next, used, .. }) = (self.released().0, self.header());
        let jobs = (next.serial() as u32).wrapping_sub(released);
        (jobs.min(used), next.with_index(0))
    }

    /// How many jobs were pending at some moment of the call.
    pub(crate) fn len(&self) -> u32 {
        loop {
            let (released, jobs) = (self.released(), self.pending().0);
            if self.released() == released {
                return jobs;
            }
        }
    }

    /// Whether the slab is empty for good.
    pub(crate) fn is_finished(&self) -> bool {
        self.header().closed && self.pending().0 == 0
    }

    #[inline]
    pub(crate) fn acquire(&self) -> Result<OwnedSlot<'_, T>, Refusal> {
        let ((header, trail), mut backoff) = (&*self.acquired, Backoff::NEW);
        let key = loop {
            let seen = self.header();
            let (mut next, mut index) = (seen, seen.next.index());
            if !seen.has_free() {
                (next.adopted, index) = self.released();
            }
            let mut first_free = 0;
            if seen.closed {
                return Err(Refusal::ShutDown(()));
            } else if next.has_free() {
                first_free = self.slot(index).next_free.load(Relaxed);
            } else if seen.used < self.capacity {
                (index, next.used) = (seen.used, seen.used + 1);
            } else {
                return Err(Refusal::Full(()));
            }
            next.next = seen.next.successor().with_index(first_free);
            // Partner: `header`, to pass on what came with an adopted list. No header comes twice,
            // so a CAS that succeeds has nothing more to acquire.
            match header.compare_exchange(seen.pack(), next.pack(), Release, Relaxed) {
                Ok(_) => break seen.next.with_index(index),
                Err(_) => backoff.after_conflict(|| None),
            }
        };
        let slot = (self.slots.get_or_grow(key.index(), Self::vacant_slots)).expect("it is made");
        let older = trail.pass(key.serial() as u32, key.index());
        slot.next_free.store(older, Relaxed);
        // SAFETY: the CAS gave this index to this thread alone.
        let mut owned = unsafe { OwnedSlot::of_vacant(slot, key) };
        self.prefetch(owned.hint());
        Ok(owned)
    }

    /// Frees a slot of this slab whose job is over, and returns its value.
    #[inline]
    pub(crate) fn release(&self, mut owned: OwnedSlot<'_, T>) -> Option<T> {
        let ((stack, trail), index) = (&*self.released, owned.key().index());
        let value = owned.take(trail.pass((stack.load(Relaxed) >> 32) as u32, index));
        let _ = stack.fetch_update(SeqCst, Relaxed, |seen| {
            owned.slot().next_free.store(seen as u32, Relaxed);
            Some(((seen >> 32) + 1) << 32 | u64::from(index))
        });
        value
    }

    /// Makes every later `acquire` fail.
    pub(crate) fn close(&self) {
        let _ = (self.acquired.0).fetch_update(SeqCst, Relaxed, |bits| Some(bits | CLOSED));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_counts_carry_on_past_their_bits() {
        let (slab, adopted) = (Slab::<()>::new(1, 0), u32::MAX - 9);
        let mut header = slab.header();
        (header.next, header.adopted) = (Key::new((1 << 38) - 10, 0), adopted);
        slab.acquired.0.store(header.pack(), Relaxed);
        slab.released.0.store(u64::from(adopted) << 32, Relaxed);
        for _ in 0..20 {
            let (before, owned) = (slab.header().next, slab.acquire().unwrap());
            assert_eq!(slab.acquire().err(), Some(Refusal::Full(())));
            slab.release(owned);
            assert!(before.precedes(slab.header().next) && slab.pending().0 == 0);
        }
    }

    #[test]
    fn slots_that_come_back_in_any_order_name_those_further_on() {
        let slab = Slab::<()>::new(100, 0);
        let fill = || Vec::from_iter((0..100).map(|_| slab.acquire().unwrap()));
        let mut all = fill();
        fastrand::Rng::with_seed(1).shuffle(&mut all);
        all.into_iter().for_each(|owned| _ = slab.release(owned));
        all = fill();
        for at in 8..92 {
            let older = all[at].slot().next_free.load(Relaxed);
            assert_eq!(all[at].hint(), all[at + DISTANCE].key().index());
            assert_eq!(older, all[at - DISTANCE].key().index());
        }
    }
}
