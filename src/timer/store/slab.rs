//! Hands out slots and takes them back.
//!
//! One CAS on the header checks the capacity, checks for shutdown, numbers the job and pops the
//! free list. That CAS is the linearization point of `acquire`, and another is that of `release`.
//!
//! A pool's thread would fight the submitters for the header at every job. So it *sets aside* the
//! slots of its jobs, and returns them in batches. Such a slot stops counting against the capacity
//! at once, through a counter of the thread's own, and the slab has that many slots to spare:
//!
//! - pending jobs = serial numbers given out - cancels - `ended`, and is at most the capacity;
//! - slots held = pending jobs + slots set aside, and is at most `BATCH` more for each thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use super::backoff::Backoff;
use super::chunks::Chunks;
use super::header::SlabHeader;
use super::key::{Key, NO_SLOT};
use super::slot::{JobSlot, OwnedSlot};
use crate::sync::{AtomicU32, AtomicU64, AtomicU128, MODEL};
use crate::sys::cache::prefetch_for_write;

/// How many cancels pass between updates of their whole count.
const RECORD_EVERY: u32 = if MODEL { 1 } else { 1 << 16 };

/// The most slots that a thread sets aside.
const BATCH: u32 = if MODEL { 2 } else { 32 };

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

/// Slots whose jobs one of the pool's threads has begun, linked like the free list.
#[derive(Debug)]
pub(crate) struct SetAside {
    pub(crate) thread: usize,
    first: u32,
    last: u32,
    count: u32,
}

impl SetAside {
    pub(crate) fn new(thread: usize) -> Self {
        Self {
            thread,
            first: NO_SLOT,
            last: NO_SLOT,
            count: 0,
        }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.count == BATCH
    }
}

pub(crate) struct Slab<T> {
    header: CachePadded<AtomicU128>,
    slots: Chunks<JobSlot<T>>,
    capacity: u32,
    /// The whole count of cancelled jobs, as of not long ago.
    cancelled: AtomicU64,
    /// How many jobs have ended without a cancel, modulo 2^32: the slots that each thread has set
    /// aside, and last those that were released. Empty if no thread sets slots aside.
    ended: Box<[CachePadded<AtomicU32>]>,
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
            cancelled: 0,
            closed: false,
        };
        Self {
            header: CachePadded::new(AtomicU128::new(header.pack())),
            slots,
            capacity,
            cancelled: AtomicU64::new(0),
            ended: (0..threads + usize::from(threads > 0))
                .map(|_| CachePadded::default())
                .collect(),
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
            // Pairs with `release`, for the link and for the last job's use of the value. No
            // header comes twice, so a CAS that succeeds has nothing more to acquire.
            let seen = self.header();
            if seen.closed {
                return Err(Refusal::Closed);
            } else if seen.held >= self.capacity && pending_in(seen, self.ended()) >= self.capacity
            {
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
                    if first_free != NO_SLOT {
                        prefetch_for_write(self.slot(first_free));
                    }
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
        let cancelled = ending == Ending::Cancelled;
        let header = self.push_free(owned.key().index(), owned.slot(), 1, cancelled);
        if !cancelled && let Some(released) = self.ended.last() {
            // Afterwards, so that `acquire` never counts on a slot that is not back yet.
            self.count_ending(released);
        } else if cancelled && header.cancelled.is_multiple_of(RECORD_EVERY) {
            self.record_cancelled();
        }
        header
    }

    /// Ends a job of this slab, and adds its slot to a batch that is not full.
    #[inline]
    pub(crate) fn set_aside(&self, owned: OwnedSlot<'_, T>, batch: &mut SetAside) {
        owned.slot().next_free.store(batch.first, Relaxed);
        batch.first = owned.key().index();
        if batch.count == 0 {
            batch.last = batch.first;
        }
        batch.count += 1;
        self.count_ending(&self.ended[batch.thread]);
    }

    /// Frees the slots of a batch, if it has any, and returns the header after that.
    pub(crate) fn release_batch(&self, batch: &mut SetAside) -> Option<SlabHeader> {
        let SetAside {
            first, last, count, ..
        } = std::mem::replace(batch, SetAside::new(batch.thread));
        (count > 0).then(|| self.push_free(first, self.slot(last), count, false))
    }

    /// Puts a list of `count` slots on the free list.
    #[inline]
    fn push_free(&self, first: u32, last: &JobSlot<T>, count: u32, cancelled: bool) -> SlabHeader {
        let mut backoff = Backoff::new();
        loop {
            let seen = SlabHeader::unpack(self.header.load(Relaxed));
            last.next_free.store(seen.next.index(), Relaxed);
            let next = SlabHeader {
                next: seen.next.with_index(first),
                held: seen.held - count,
                cancelled: seen.cancelled.wrapping_add(cancelled.into()),
                ..seen
            };
            match (self.header).compare_exchange(seen.pack(), next.pack(), SeqCst, Relaxed) {
                Ok(_) => return next,
                Err(_) => backoff.spin(),
            }
        }
    }

    /// `SeqCst` like the loads in `ended`, for a thread that finds the slab full and then sleeps:
    /// either it sees the room, or the caller's `EventCount::notify` sees it waiting.
    #[inline]
    fn count_ending(&self, counter: &AtomicU32) {
        counter.fetch_add(1, SeqCst);
    }

    #[cold]
    fn ended(&self) -> Option<u32> {
        // Loom cannot see this: the fence that stands for SeqCst at the header's load covers both.
        let counts = self.ended.iter().map(|count| count.load(SeqCst));
        counts.reduce(u32::wrapping_add)
    }

    /// How many jobs count against the capacity.
    pub(crate) fn pending(&self) -> u32 {
        // In this order, no job is taken off that has not been counted.
        let ended = self.ended();
        pending_in(self.header(), ended)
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

/// If `ended` is newer than the header, this may be too low. A CAS on the header finds that out.
fn pending_in(header: SlabHeader, ended: Option<u32>) -> u32 {
    let uncancelled = (header.next.serial() as u32).wrapping_sub(header.cancelled);
    ended.map_or(header.held, |ended| {
        let pending = uncancelled.wrapping_sub(ended).cast_signed().max(0);
        header.held.min(pending.cast_unsigned())
    })
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_counts_carry_on_past_their_bits_in_the_ledger() {
        let (slab, start) = (Slab::<()>::new(1, 0, 0), u32::MAX - 100_000);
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
