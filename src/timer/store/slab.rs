//! Hands out slots and takes them back.
//!
//! One CAS on one word checks the capacity, checks for shutdown, numbers the job and pops the free
//! list.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use super::backoff::Backoff;
use super::chunks::Chunks;
use super::key::{Key, NO_SLOT};
use super::slot::{JobSlot, OwnedSlot};
use crate::sync::{AtomicU64, AtomicU128, MODEL};

/// How many cancels pass between updates of their whole count.
const RECORD_EVERY: u32 = if MODEL { 1 } else { 1 << 16 };

/// Why a job was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    Full,
    Closed,
    Forked,
}

/// Why a slot is given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Cancelled,
    Other,
}

/// All of the slab's mutable state, as it was at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlabHeader {
    /// The next serial number, over the first free slot. The number guards the list against ABA.
    pub(crate) next: Key,
    /// How many slots are in use. When none is free, that is also the first index never used.
    pub(crate) held: u32,
    /// The low half of the count, kept here so that counting costs a cancel no atomic operation.
    cancelled: u32,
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
        let state = u32::from(self.closed) << 31 | self.held;
        let low = u64::from(self.cancelled) << 32 | u64::from(state);
        u128::from(self.next.bits()) << 64 | u128::from(low)
    }

    #[inline]
    fn unpack(bits: u128) -> Self {
        Self {
            next: Key::from_bits((bits >> 64) as u64),
            cancelled: (bits >> 32) as u32,
            closed: bits >> 31 & 1 == 1,
            held: bits as u32 & u32::MAX >> 1,
        }
    }
}

pub(crate) struct Slab<T> {
    header: CachePadded<AtomicU128>,
    slots: Chunks<JobSlot<T>>,
    capacity: u32,
    /// The whole count of cancelled jobs, as of not long ago.
    cancelled: AtomicU64,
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
            cancelled: 0,
            closed: false,
        };
        Self {
            header: CachePadded::new(AtomicU128::new(header.pack())),
            slots,
            capacity,
            cancelled: AtomicU64::new(0),
        }
    }

    /// The slot at an index that has been handed out.
    #[inline]
    pub(crate) fn slot(&self, index: u32) -> &JobSlot<T> {
        self.slots.get(index).expect("a slot in use has its chunk")
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = (u32, &JobSlot<T>)> {
        self.slots.iter()
    }

    /// `SeqCst`, like `release` and `close`, for threads that check it and then sleep.
    #[inline]
    pub(crate) fn header(&self) -> SlabHeader {
        SlabHeader::unpack(self.header.load(SeqCst))
    }

    #[inline]
    pub(crate) fn acquire(&self) -> Result<OwnedSlot<'_, T>, Refusal> {
        let mut backoff = Backoff::new();
        loop {
            // Pairs with `release`, for the link and for the last tenant's use of the value. No
            // header comes twice, so a CAS that succeeds has nothing more to acquire.
            let seen = self.header();
            if seen.closed {
                return Err(Refusal::Closed);
            } else if seen.held == self.capacity {
                return Err(Refusal::Full);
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
            match (self.header).compare_exchange(seen.pack(), next.pack(), Relaxed, Relaxed) {
                Ok(_) => {
                    let slot = self.slots.get_or_grow(index, JobSlot::vacant);
                    // SAFETY: the CAS gave this index to this thread alone.
                    return Ok(unsafe { OwnedSlot::of_vacant(slot, seen.next.with_index(index)) });
                }
                Err(_) => backoff.spin(),
            }
        }
    }

    /// `acquire` for a caller that waits for room: `None` means "not yet".
    pub(crate) fn acquire_unless_full(&self) -> Option<Result<OwnedSlot<'_, T>, Refusal>> {
        Some(self.acquire()).filter(|outcome| !matches!(outcome, Err(Refusal::Full)))
    }

    /// Frees a slot of this slab whose job is over, and returns the header after that.
    #[inline]
    pub(crate) fn release(&self, owned: OwnedSlot<'_, T>, ending: Ending) -> SlabHeader {
        let (cancelled, mut backoff) = (ending == Ending::Cancelled, Backoff::new());
        loop {
            let seen = SlabHeader::unpack(self.header.load(Relaxed));
            owned.slot().next_free.store(seen.next.index(), Relaxed);
            let next = SlabHeader {
                next: seen.next.with_index(owned.key().index()),
                held: seen.held - 1,
                cancelled: seen.cancelled.wrapping_add(cancelled.into()),
                ..seen
            };
            match (self.header).compare_exchange(seen.pack(), next.pack(), SeqCst, Relaxed) {
                Ok(_) if cancelled && next.cancelled.is_multiple_of(RECORD_EVERY) => {
                    self.record_cancelled()
                }
                Ok(_) => {}
                Err(_) => {
                    backoff.spin();
                    continue;
                }
            }
            return next;
        }
    }

    /// How many slots have been released as `Cancelled`.
    pub(crate) fn cancelled(&self) -> u64 {
        // Pairs with `record_cancelled`, so that the header is no older than the record.
        let recorded = self.cancelled.load(Acquire);
        let low_half = SlabHeader::unpack(self.header.load(Relaxed)).cancelled;
        recorded + u64::from(low_half.wrapping_sub(recorded as u32))
    }

    /// Keeps the whole count well within one wrap of the header's half.
    #[cold]
    fn record_cancelled(&self) {
        self.cancelled.fetch_max(self.cancelled(), Release);
    }

    /// Makes every later `acquire` fail.
    pub(crate) fn close(&self) {
        let close = |bits| {
            let mut header = SlabHeader::unpack(bits);
            header.closed = true;
            Some(header.pack())
        };
        let _ = self.header.fetch_update(SeqCst, Relaxed, close);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_counts_carry_on_past_their_bits_in_the_ledger() {
        let (slab, start) = (Slab::<()>::new(1, 0), u32::MAX - 100_000);
        let header = SlabHeader {
            next: Key::new((1 << 38) - 10, NO_SLOT),
            cancelled: start,
            ..slab.header()
        };
        slab.header.store(header.pack(), Relaxed);
        for count in 1..200_000 {
            let before = slab.header().next;
            slab.release(slab.acquire().unwrap(), Ending::Cancelled);
            assert!(before.precedes(slab.header().next));
            assert_eq!(slab.cancelled(), u64::from(start) + count);
        }
    }
}
