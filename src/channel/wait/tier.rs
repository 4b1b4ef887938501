//! The storage of a wait list: a chain of tiers of slots, each at least twice the one before.
//!
//! Slots are numbered through the chain, and live as long as it does. Waiters take the earliest
//! tier that has room, so the large tiers empty out after a burst, and a search skips them.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::{array, iter, mem, ptr, slice};

use super::slot::{Kind, Sleeper, Slot};
use crate::sync::{AtomicPtr, AtomicU64, MODEL};

/// How many slots share a word of listing bits. Each has one bit for each [`Kind`].
const WORD: usize = if MODEL { 2 } else { 32 };
/// The size of the first tier.
const FIRST: usize = if MODEL { 2 } else { 8 };
/// The bits of a word that stand for threads. Those for tasks are one higher.
const THREAD_BITS: u64 = u64::MAX / 3;
/// What a waiter in a later tier adds to the first tier's word, above that tier's own bits.
const LATER: u64 = 1 << (2 * FIRST);

impl Kind {
    /// What one waiter adds to a count, which has threads in its low half and tasks in its high.
    fn unit(self) -> u64 {
        1 << (32 * self as u32)
    }

    fn is_among(self, count: u64) -> bool {
        (count >> (32 * self as u32)) as u32 != 0
    }
}

/// The first tier is part of the channel, so that a few waiters need no allocation.
#[repr(C)]
pub(super) struct FirstTier {
    /// This tier's bits, and a count that is never less than the number listed in later tiers:
    /// raised before listing, lowered after unlisting. So it is 0 only if nobody is listed.
    listed: AtomicU64,
    header: Header,
    slots: [Slot; FIRST],
}

struct LaterTier {
    start: usize,
    header: Header,
    listed: Box<[AtomicU64]>,
    count: AtomicU64,
    slots: Box<[Slot]>,
}

#[derive(Default)]
struct Header {
    /// The top of the stack of vacant slots. The low bits are its index, or the tier's length for
    /// none. The high bits count changes, so that a stale CAS fails.
    vacant: AtomicU64,
    next: Link,
}

/// A view of either sort of tier. Its methods are inlined, so that the first tier's sizes fold.
#[derive(Clone, Copy)]
pub(super) struct Tier<'a> {
    /// The number of the first slot.
    start: usize,
    header: &'a Header,
    /// A bit for each slot that wakers should look at.
    listed: &'a [AtomicU64],
    /// Never less than the number of those bits of each kind. The first tier does without.
    count: Option<&'a AtomicU64>,
    /// The first tier's word.
    summary: &'a AtomicU64,
    slots: &'a [Slot],
}

impl FirstTier {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            header: Header::default(),
            listed: AtomicU64::new(0),
            slots: array::from_fn(|index| Slot::new(index as u32 + 1)),
        }
    }

    /// Makes the chain long enough for so many `waiters`.
    #[inline]
    pub(super) fn reserve(&self, waiters: usize) {
        if waiters > FIRST {
            self.view().next_or_grow(waiters - FIRST);
        }
    }

    /// Whether anybody is listed. Call it after the `SeqCst` write that they wait for.
    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        // Pairs with the last write of `list`. If that came first, this thread sees the waiter's
        // slot as listed. If not, the waiter's check sees what this thread has just written.
        self.listed.load(SeqCst) != 0
    }

    /// Whether a later tier may list anybody.
    #[inline]
    pub(super) fn overflows(&self) -> bool {
        self.listed.load(Relaxed) >= LATER
    }

    /// Whether a waiter of that `kind` is listed.
    #[inline]
    pub(super) fn lists(&self, kind: Kind) -> bool {
        let listed = self.listed.load(Relaxed);
        listed & (THREAD_BITS << kind as u32) & (LATER - 1) != 0
            || (listed >= LATER && self.view().later_lists(kind))
    }

    #[inline]
    pub(super) fn view(&self) -> Tier<'_> {
        Tier {
            start: 0,
            header: &self.header,
            listed: slice::from_ref(&self.listed),
            count: None,
            summary: &self.listed,
            slots: &self.slots,
        }
    }
}

impl LaterTier {
    fn new(start: usize, len: usize) -> Box<Self> {
        let fits = u32::try_from(start.saturating_add(len)).is_ok();
        assert!(fits, "a channel supports fewer than 2^32 waiters");
        let words = 0..len.div_ceil(WORD);
        Box::new(Self {
            start,
            header: Header::default(),
            listed: words.map(|_| AtomicU64::new(0)).collect(),
            count: AtomicU64::new(0),
            slots: (1..=len as u32).map(Slot::new).collect(),
        })
    }

    fn view<'a>(&'a self, summary: &'a AtomicU64) -> Tier<'a> {
        Tier {
            start: self.start,
            header: &self.header,
            listed: &self.listed,
            count: Some(&self.count),
            summary,
            slots: &self.slots,
        }
    }
}

impl<'a> Tier<'a> {
    /// The number after this tier's last.
    #[inline(always)]
    pub(super) fn end(self) -> usize {
        self.start + self.slots.len()
    }

    #[inline(always)]
    pub(super) fn slot(self, number: usize) -> &'a Slot {
        &self.slots[number - self.start]
    }

    pub(super) fn next(self) -> Option<Self> {
        Some(self.header.next.get()?.view(self.summary))
    }

    #[cold]
    fn later_lists(self, kind: Kind) -> bool {
        iter::successors(self.next(), |tier| tier.next()).any(|tier| tier.may_list(kind))
    }

    #[inline(always)]
    fn may_list(self, kind: Kind) -> bool {
        self.count
            .is_none_or(|count| kind.is_among(count.load(Relaxed)))
    }

    /// The next tier. If there is none, adds one of at least `len` slots.
    pub(super) fn next_or_grow(self, len: usize) -> Self {
        let grow = || LaterTier::new(self.end(), len.max(2 * self.slots.len()));
        self.header.next.get_or_insert(grow).view(self.summary)
    }

    /// Takes a vacant slot for the caller alone, and returns its number.
    #[inline(always)]
    fn take_vacant(self) -> Option<usize> {
        let pop = |top| {
            let slot = self.slots.get(self.index_of(top))?;
            Some(self.replace_top(top, slot.below.load(Relaxed) as usize))
        };
        // The load pairs with `vacate`, for `below` and for the emptied slot.
        let top = self.header.vacant.fetch_update(Relaxed, Acquire, pop);
        Some(self.start + self.index_of(top.ok()?))
    }

    /// Puts back a slot that everyone has left.
    #[inline(always)]
    pub(super) fn vacate(self, number: usize) {
        let below = &self.slot(number).below;
        let _always_succeeds = self.header.vacant.fetch_update(Release, Relaxed, |top| {
            below.store(self.index_of(top) as u32, Relaxed);
            Some(self.replace_top(top, number - self.start))
        });
    }

    #[inline(always)]
    fn index_mask(self) -> u64 {
        u64::MAX >> (self.slots.len() as u64).leading_zeros()
    }

    #[inline(always)]
    fn index_of(self, top: u64) -> usize {
        (top & self.index_mask()) as usize
    }

    #[inline(always)]
    fn replace_top(self, top: u64, index: usize) -> u64 {
        (top | self.index_mask()).wrapping_add(1) | index as u64
    }

    /// Lists `sleeper` in a vacant slot and returns its number, or hands it back if there is none.
    /// Its last write is `SeqCst`, and pairs with `is_in_use`.
    #[inline(always)]
    pub(super) fn list(self, sleeper: Sleeper, kind: Kind) -> Result<usize, Sleeper> {
        let Some(number) = self.take_vacant() else {
            return Err(sleeper);
        };
        // Before the slot opens. A waker that unlisted it first would lower a count too far, and
        // hide another waiter.
        if let Some(count) = self.count {
            count.fetch_add(kind.unit(), Relaxed);
            self.summary.fetch_add(LATER, Relaxed);
        }
        // SAFETY: this thread has just taken the slot off the vacant stack.
        unsafe { self.slot(number).open(sleeper, kind) };
        let (word, shift) = self.bits_of(number);
        let mut bit = 1 << (shift + kind as usize);
        if self.count.is_some() {
            word.fetch_or(mem::take(&mut bit), Relaxed);
        }
        // For a later tier this changes nothing, but publishes all of the above.
        self.summary.fetch_or(bit, SeqCst);
        Ok(number)
    }

    /// Unlists a slot that the caller holds or visits, if it is still listed.
    #[inline(always)]
    pub(super) fn unlist(self, number: usize) {
        let (word, shift) = self.bits_of(number);
        let bits = 0b11 << shift;
        if word.load(Relaxed) & bits == 0 {
            return;
        }
        let Some(count) = self.count else {
            word.fetch_and(!bits, Relaxed);
            return;
        };
        let kind = match (word.fetch_and(!bits, Relaxed) & bits) >> shift {
            0b00 => return,
            0b01 => Kind::Thread,
            _ => Kind::Task,
        };
        count.fetch_sub(kind.unit(), Relaxed);
        self.summary.fetch_sub(LATER, Relaxed);
    }

    #[inline(always)]
    fn bits_of(self, number: usize) -> (&'a AtomicU64, usize) {
        let index = number - self.start;
        (&self.listed[index / WORD], 2 * (index % WORD))
    }

    /// The first of `numbers` at which this tier lists a waiter of that `kind`.
    #[inline(always)]
    pub(super) fn first_listed(self, numbers: Range<usize>, kind: Kind) -> Option<usize> {
        let (mut number, end) = (numbers.start.max(self.start), numbers.end.min(self.end()));
        if number >= end || !self.may_list(kind) {
            return None;
        }
        while number < end {
            let (word, shift) = self.bits_of(number);
            let ahead = (word.load(Relaxed) >> (shift + kind as usize)) & THREAD_BITS;
            if ahead != 0 {
                number += ahead.trailing_zeros() as usize / 2;
                return (number < end).then_some(number);
            }
            number += WORD - shift / 2;
        }
        None
    }
}

/// Owns a tier, which is set at most once.
#[derive(Default)]
struct Link(AtomicPtr<LaterTier>);

impl Link {
    fn get(&self) -> Option<&LaterTier> {
        // SAFETY: a tier lives as long as its link. The load pairs with `get_or_insert`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Unlike `OnceLock`, this does not wait for another thread that is doing the same.
    fn get_or_insert(&self, make: impl FnOnce() -> Box<LaterTier>) -> &LaterTier {
        self.get().unwrap_or_else(|| {
            let ours = Box::into_raw(make());
            let linked = match self
                .0
                .compare_exchange(ptr::null_mut(), ours, Release, Acquire)
            {
                Ok(_) => ours,
                Err(theirs) => {
                    // SAFETY: `ours` came from a box just now, and was never shared.
                    drop(unsafe { Box::from_raw(ours) });
                    theirs
                }
            };
            // SAFETY: it is not null, and lives as long as its link.
            unsafe { &*linked }
        })
    }
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        let tier = self.0.load(Relaxed);
        if !tier.is_null() {
            // SAFETY: it came from a box, and this link is its one owner.
            drop(unsafe { Box::from_raw(tier) });
        }
    }
}
