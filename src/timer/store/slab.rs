//! Hands out slots and takes them back.
//!
//! One CAS on the header checks the capacity, checks for shutdown, numbers the job and pops the
//! free list. That CAS is the linearization point of `acquire`, and another is that of `release`.
//!
//! A pool's thread would fight the submitters for the header at every job. So it *sets aside* the
//! slots of its jobs, and returns them in batches. Such a slot stops counting against the capacity
//! at once, through a counter of the thread's own, and the slab has that many slots to spare:
//!
//! - pending jobs = serial numbers given out - slots released - slots ever set aside;
//! - slots held = pending jobs + slots set aside, and is at most `BATCH` more for each thread.
//!
//! Slots come back in any order, so the free list and the inbox jump all over a slab that has been
//! used, with a cache miss at each link. So each slot also names one a few links further on, which
//! is fetched early. That is only a hint, and may name any slot or none.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::chunks::Chunks;
use super::header::SlabHeader;
use super::key::{Key, NO_SLOT};
use super::slot::{JobSlot, OwnedSlot};
use crate::backoff::Backoff;
use crate::sync::{AtomicU32, AtomicU128, CachePadded, MODEL};
use crate::sys::cache::prefetch_for_write;
use crate::timer::error::Refusal;

/// The most slots that a thread sets aside.
const BATCH: u32 = if MODEL { 2 } else { 32 };

/// The last `N` slots that have passed a place. Only for hints, so not modelled.
#[derive(Debug)]
struct Trail<const N: usize>([std::sync::atomic::AtomicU32; N]);

impl<const N: usize> Trail<N> {
    fn new() -> Self {
        Self([NO_SLOT; N].map(Into::into))
    }

    /// Notes that the slot at `index` is the `count`th, and returns the one that came `N` before.
    #[inline]
    fn pass(&self, count: u32, index: u32) -> u32 {
        let place = &self.0[count as usize % N];
        let before = place.load(Relaxed);
        place.store(index, Relaxed);
        before
    }
}

/// What taking and freeing slots write, in one cache line.
struct SlabHead {
    header: AtomicU128,
    acquired: Trail<8>,
    released: Trail<4>,
}

/// Slots whose jobs one of the pool's threads has begun, linked like the free list.
#[derive(Debug)]
pub(crate) struct SetAside {
    pub(crate) thread: usize,
    first: u32,
    last: u32,
    count: u32,
    trail: Trail<4>,
}

impl SetAside {
    pub(crate) fn new(thread: usize) -> Self {
        Self {
            thread,
            first: NO_SLOT,
            last: NO_SLOT,
            count: 0,
            trail: Trail::new(),
        }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.count == BATCH
    }
}

pub(crate) struct Slab<T> {
    head: CachePadded<SlabHead>,
    slots: Chunks<JobSlot<T>>,
    capacity: u32,
    /// How many slots each thread has ever set aside, modulo 2^32.
    set_aside: Box<[CachePadded<AtomicU32>]>,
}

impl<T> Slab<T> {
    /// `capacity` is from 1 to `MAX_CAPACITY`, and `preallocated` is no more. `threads` may set
    /// slots aside.
    pub(crate) fn new(capacity: u32, preallocated: u32, threads: usize) -> Self {
        let spare = threads as u32 * BATCH;
        let slots = Chunks::new(capacity + spare);
        for index in 0..preallocated + spare * u32::from(preallocated > 0) {
            slots.get_or_grow(index, JobSlot::vacant);
        }
        let header = SlabHeader {
            next: Key::new(0, NO_SLOT),
            held: 0,
            released: 0,
            closed: false,
        };
        Self {
            head: CachePadded::new(SlabHead {
                header: AtomicU128::new(header.pack()),
                acquired: Trail::new(),
                released: Trail::new(),
            }),
            slots,
            capacity,
            set_aside: (0..threads).map(|_| CachePadded::default()).collect(),
        }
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
    pub(crate) fn header(&self) -> SlabHeader {
        SlabHeader::unpack(self.head.header.load(SeqCst))
    }

    #[inline]
    pub(crate) fn acquire(&self) -> Result<OwnedSlot<'_, T>, Refusal> {
        let mut backoff = Backoff::NEW;
        loop {
            // Partner: `release`, for the link and for the last job's use of the value. No
            // header comes twice, so a CAS that succeeds has nothing more to acquire.
            let seen = self.header();
            if seen.closed {
                return Err(Refusal::ShutDown(()));
            } else if seen.held >= self.capacity
                && seen.pending(self.all_set_aside()) >= self.capacity
            {
                return Err(Refusal::Full(()));
            }
            let (index, first_free) = match seen.next.index() {
                NO_SLOT => (seen.held, NO_SLOT),
                first => (first, self.slot(first).next_free.load(Relaxed)),
            };
            let next = SlabHeader {
                next: seen.next.successor().with_index(first_free),
                held: seen.held + 1,
                ..seen
            };
            match (self.head.header).compare_exchange(seen.pack(), next.pack(), Relaxed, Relaxed) {
                Ok(_) => {
                    let slot = self.slots.get_or_grow(index, JobSlot::vacant);
                    let older = self.head.acquired.pass(seen.next.serial() as u32, index);
                    slot.next_free.store(older, Relaxed);
                    // SAFETY: the CAS gave this index to this thread alone.
                    let mut owned =
                        unsafe { OwnedSlot::of_vacant(slot, seen.next.with_index(index)) };
                    self.prefetch(owned.hint());
                    return Ok(owned);
                }
                Err(_) => backoff.after_conflict(|| None),
            }
        }
    }

    /// Frees a slot of this slab whose job is over. Returns its value, and the header after that.
    #[inline]
    pub(crate) fn release(&self, mut owned: OwnedSlot<'_, T>) -> (Option<T>, SlabHeader) {
        let count = SlabHeader::unpack(self.head.header.load(Relaxed)).released;
        let index = owned.key().index();
        let value = owned.take(self.head.released.pass(count, index));
        (value, self.push_free(index, owned.slot(), 1, 1))
    }

    /// Ends a job of this slab, adds its slot to a batch that is not full, and returns its value.
    #[inline]
    pub(crate) fn set_aside(&self, mut owned: OwnedSlot<'_, T>, batch: &mut SetAside) -> Option<T> {
        let value = owned.take(batch.trail.pass(batch.count, owned.key().index()));
        owned.slot().next_free.store(batch.first, Relaxed);
        batch.first = owned.key().index();
        if batch.count == 0 {
            batch.last = batch.first;
        }
        batch.count += 1;
        // Partner: `all_set_aside`, on a thread that finds the slab full and then sleeps. Either it
        // sees the room, or the caller's `EventCount::notify` sees it waiting.
        self.set_aside[batch.thread].fetch_add(1, SeqCst);
        value
    }

    /// Frees the slots of a batch, if it has any, and returns the header after that.
    pub(crate) fn release_batch(&self, batch: &mut SetAside) -> Option<SlabHeader> {
        let count = std::mem::take(&mut batch.count);
        (count > 0).then(|| self.push_free(batch.first, self.slot(batch.last), count, 0))
    }

    /// Puts a list of `count` slots on the free list, of which `released` were not set aside.
    #[inline]
    fn push_free(&self, first: u32, last: &JobSlot<T>, count: u32, released: u32) -> SlabHeader {
        let mut backoff = Backoff::NEW;
        loop {
            let seen = SlabHeader::unpack(self.head.header.load(Relaxed));
            last.next_free.store(seen.next.index(), Relaxed);
            let next = SlabHeader {
                next: seen.next.with_index(first),
                held: seen.held - count,
                released: seen.released.wrapping_add(released),
                ..seen
            };
            match (self.head.header).compare_exchange(seen.pack(), next.pack(), SeqCst, Relaxed) {
                Ok(_) => return next,
                Err(_) => backoff.after_conflict(|| None),
            }
        }
    }

    #[cold]
    fn all_set_aside(&self) -> u32 {
        // Loom cannot see this: the fence that stands for SeqCst at the header's load covers both.
        let counts = self.set_aside.iter().map(|count| count.load(SeqCst));
        counts.fold(0, u32::wrapping_add)
    }

    /// How many jobs count against the capacity.
    pub(crate) fn pending(&self) -> u32 {
        // In this order, no job is taken off that has not been counted.
        let set_aside = self.all_set_aside();
        self.header().pending(set_aside)
    }

    /// Makes every later `acquire` fail.
    pub(crate) fn close(&self) {
        let close = |bits| {
            let mut header = SlabHeader::unpack(bits);
            header.closed = true;
            Some(header.pack())
        };
        let _ = self.head.header.fetch_update(SeqCst, Relaxed, close);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_counts_carry_on_past_their_bits_in_the_header() {
        let slab = Slab::<()>::new(1, 0, 0);
        let header = SlabHeader {
            next: Key::new((1 << 38) - 10, NO_SLOT),
            released: u32::MAX - 9,
            ..slab.header()
        };
        slab.head.header.store(header.pack(), Relaxed);
        for _ in 0..20 {
            let (before, owned) = (slab.header().next, slab.acquire().unwrap());
            assert_eq!(slab.acquire().err(), Some(Refusal::Full(())));
            slab.release(owned);
            assert!(before.precedes(slab.header().next) && slab.pending() == 0);
        }
    }

    #[test]
    fn slots_that_come_back_in_any_order_name_those_further_on() {
        let slab = Slab::<()>::new(100, 0, 1);
        let fill = || Vec::from_iter((0..100).map(|_| slab.acquire().unwrap()));
        let mut all = fill();
        for mut batch in [None, Some(SetAside::new(0))] {
            fastrand::Rng::with_seed(1).shuffle(&mut all);
            for owned in all {
                match &mut batch {
                    Some(batch) => _ = slab.set_aside(owned, batch),
                    None => _ = slab.release(owned),
                }
            }
            batch.as_mut().map(|batch| slab.release_batch(batch));
            all = fill();
            for at in 8..96 {
                assert_eq!(all[at].hint(), all[at + 4].key().index());
                assert_eq!(
                    all[at].slot().next_free.load(Relaxed),
                    all[at - 8].key().index()
                );
            }
        }
    }
}
