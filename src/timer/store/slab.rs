//! Hands out slots and takes them back.
//!
//! One CAS on the header checks the capacity, checks for shutdown, numbers the job and pops the
//! free list. That CAS is the linearization point of `acquire`, and another is that of `release`.
//!
//! Slots come back in any order, so the free list and the inbox jump all over a slab that has been
//! used, with a cache miss at each link. So each slot also names one a few links further on, which
//! is fetched early. That is only a hint, and may name any slot or none.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::chunks::Chunks;
use super::key::{Key, NO_SLOT};
use super::slot::{JobSlot, OwnedSlot};
use crate::backoff::Backoff;
use crate::sync::{AtomicU128, CachePadded};
use crate::sys::cache::prefetch_for_write;
use crate::timer::error::Refusal;

/// The free list and the count, as they were at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlabHeader {
    /// The next serial number, over the first free slot. The number guards the list against ABA.
    pub(crate) next: Key,
    /// How many slots are in use. When none is free, that is also the first index never used.
    pub(crate) held: u32,
    closed: bool,
}

impl SlabHeader {
    /// Whether the slab is empty for good.
    #[inline]
    pub(crate) fn is_finished(self) -> bool {
        self.closed && self.held == 0
    }

    #[inline]
    fn pack(self) -> u128 {
        u128::from(self.next.0) << 64 | u128::from(self.closed) << 32 | u128::from(self.held)
    }

    #[inline]
    fn unpack(bits: u128) -> Self {
        Self {
            next: Key((bits >> 64) as u64),
            closed: bits >> 32 & 1 == 1,
            held: bits as u32,
        }
    }
}

/// The last `N` slots that joined a list. Only for hints, so not modelled.
struct Trail<const N: usize>([std::sync::atomic::AtomicU32; N]);

impl<const N: usize> Trail<N> {
    /// Notes that the slot at `index` is the `count`th, and returns the one that came `N` before.
    #[inline]
    fn pass(&self, count: u32, index: u32) -> u32 {
        let last = &self.0[count as usize % N];
        let before = last.load(Relaxed);
        last.store(index, Relaxed);
        before
    }
}

/// What taking and freeing slots write, in one cache line.
struct SlabHead {
    header: AtomicU128,
    acquired: Trail<8>,
    released: Trail<4>,
}

pub(crate) struct Slab<T> {
    head: CachePadded<SlabHead>,
    slots: Chunks<JobSlot<T>>,
    capacity: u32,
}

impl<T> Slab<T> {
    /// `capacity` is from 1 to `MAX_CAPACITY`, and `preallocated` is no more.
    pub(crate) fn new(capacity: u32, preallocated: u32) -> Self {
        let slots = Chunks::new(capacity);
        for index in 0..preallocated {
            slots.get_or_grow(index, JobSlot::vacant);
        }
        let header = SlabHeader {
            next: Key::new(0, NO_SLOT),
            held: 0,
            closed: false,
        };
        Self {
            head: CachePadded::new(SlabHead {
                header: AtomicU128::new(header.pack()),
                acquired: Trail(Default::default()),
                released: Trail(Default::default()),
            }),
            slots,
            capacity,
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
            } else if seen.held >= self.capacity {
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
        let held = SlabHeader::unpack(self.head.header.load(Relaxed)).held;
        let index = owned.key().index();
        let value = owned.take(self.head.released.pass(held, index));
        let mut backoff = Backoff::NEW;
        loop {
            let seen = SlabHeader::unpack(self.head.header.load(Relaxed));
            owned.slot().next_free.store(seen.next.index(), Relaxed);
            let next = SlabHeader {
                next: seen.next.with_index(index),
                held: seen.held - 1,
                ..seen
            };
            match (self.head.header).compare_exchange(seen.pack(), next.pack(), SeqCst, Relaxed) {
                Ok(_) => return (value, next),
                Err(_) => backoff.after_conflict(|| None),
            }
        }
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
    fn serial_numbers_carry_on_past_their_bits_in_the_header() {
        let slab = Slab::<()>::new(1, 0);
        let header = SlabHeader {
            next: Key::new((1 << 38) - 10, NO_SLOT),
            ..slab.header()
        };
        slab.head.header.store(header.pack(), Relaxed);
        for _ in 0..20 {
            let (before, owned) = (slab.header().next, slab.acquire().unwrap());
            assert_eq!(slab.acquire().err(), Some(Refusal::Full(())));
            slab.release(owned);
            assert!(before.precedes(slab.header().next) && slab.header().held == 0);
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
        for at in 8..96 {
            let older = all[at].slot().next_free.load(Relaxed);
            assert_eq!(all[at].hint(), all[at + 4].key().index());
            assert_eq!(older, all[at - 8].key().index());
        }
    }
}
