//! The storage of a wait list: a chain of tiers of slots, each twice the size of the one before.
//!
//! Slots are numbered through the chain, and live as long as it does. Waiters take the earliest
//! tier that has room, so the large tiers empty out after a burst, and a search skips them.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, ptr};

use super::slot::{Sleeper, Slot};
use crate::sync::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, MODEL};

/// How many slots share a word of listing bits.
const WORD: usize = if MODEL { 2 } else { usize::BITS as usize };

pub(super) struct Tier {
    /// The number of the first slot.
    start: usize,
    entries: Box<[Entry]>,
    /// The top of the stack of vacant slots. The low bits are its index, or the tier's length for
    /// none. The high bits count changes, so that a stale CAS fails.
    vacant: AtomicU64,
    /// A bit for each slot that wakers should look at.
    listed: Box<[AtomicUsize]>,
    /// Never less than the number of those bits. Kept where they take more than one word.
    listed_count: Option<AtomicUsize>,
    next: TierLink,
}

struct Entry {
    slot: Slot,
    /// The index below this one on the vacant stack.
    below: AtomicU32,
}

impl Tier {
    pub(super) fn new(start: usize, len: usize) -> Box<Self> {
        let last = u32::try_from(len).expect("a channel supports fewer than 2^32 waiters");
        let entry = |below| Entry {
            slot: Slot::new(),
            below: AtomicU32::new(below),
        };
        let words = 0..len.div_ceil(WORD);
        Box::new(Self {
            start,
            entries: (1..=last).map(entry).collect(),
            vacant: AtomicU64::new(0),
            listed: words.map(|_| AtomicUsize::new(0)).collect(),
            listed_count: (len > WORD).then(|| AtomicUsize::new(0)),
            next: TierLink::new(None),
        })
    }

    /// The number after this tier's last.
    pub(super) fn end(&self) -> usize {
        self.start + self.entries.len()
    }

    pub(super) fn slot(&self, number: usize) -> &Slot {
        &self.entries[number - self.start].slot
    }

    pub(super) fn next(&self) -> &TierLink {
        &self.next
    }

    pub(super) fn next_or_grow(&self) -> &Self {
        self.next
            .get_or_insert(|| Self::new(self.end(), 2 * self.entries.len()))
    }

    /// Takes a vacant slot for the caller alone, and returns its number.
    fn take_vacant(&self) -> Option<usize> {
        let pop = |top| {
            let entry = self.entries.get(self.index_of(top))?;
            Some(self.replace_top(top, entry.below.load(Relaxed) as usize))
        };
        // The load pairs with `vacate`, for `below` and for the emptied slot.
        let top = self.vacant.fetch_update(Relaxed, Acquire, pop).ok()?;
        Some(self.start + self.index_of(top))
    }

    /// Puts back a slot that everyone has left.
    pub(super) fn vacate(&self, number: usize) {
        let index = number - self.start;
        let below = &self.entries[index].below;
        let _always_succeeds = self.vacant.fetch_update(Release, Relaxed, |top| {
            below.store(self.index_of(top) as u32, Relaxed);
            Some(self.replace_top(top, index))
        });
    }

    fn index_mask(&self) -> u64 {
        u64::MAX >> (self.entries.len() as u64).leading_zeros()
    }

    fn index_of(&self, top: u64) -> usize {
        (top & self.index_mask()) as usize
    }

    fn replace_top(&self, top: u64, index: usize) -> u64 {
        (top | self.index_mask()).wrapping_add(1) | index as u64
    }

    /// Lists `sleeper` in a vacant slot and returns its number, or hands it back if there is none.
    pub(super) fn list(&self, sleeper: Sleeper) -> Result<usize, Sleeper> {
        let Some(number) = self.take_vacant() else {
            return Err(sleeper);
        };
        // Before the slot opens, so that no visitor can lower the count first.
        if let Some(count) = &self.listed_count {
            count.fetch_add(1, Relaxed);
        }
        // SAFETY: this thread has just taken the slot off the vacant stack.
        unsafe { self.slot(number).open(sleeper) };
        let (word, bit) = self.listed_bit(number);
        word.fetch_or(bit, Relaxed);
        Ok(number)
    }

    /// Returns whether the slot was still listed.
    pub(super) fn unlist(&self, number: usize) -> bool {
        let (word, bit) = self.listed_bit(number);
        let was_listed = word.fetch_and(!bit, Relaxed) & bit != 0;
        if was_listed && let Some(count) = &self.listed_count {
            count.fetch_sub(1, Relaxed);
        }
        was_listed
    }

    fn listed_bit(&self, number: usize) -> (&AtomicUsize, usize) {
        let index = number - self.start;
        (&self.listed[index / WORD], 1 << (index % WORD))
    }

    /// Those of `numbers` that are listed here, in rising order.
    pub(super) fn listed_among(&self, numbers: &Range<usize>) -> impl Iterator<Item = usize> {
        let to_index = |number: usize| number.clamp(self.start, self.end()) - self.start;
        let (mut index, mut end) = (to_index(numbers.start), to_index(numbers.end));
        let is_zero = |count: &AtomicUsize| count.load(Relaxed) == 0;
        if index < end && self.listed_count.as_ref().is_some_and(is_zero) {
            end = index;
        }
        iter::from_fn(move || {
            while index < end {
                let ahead = self.listed[index / WORD].load(Relaxed) >> (index % WORD);
                if ahead == 0 {
                    index = (index / WORD + 1) * WORD;
                    continue;
                }
                let found = index + ahead.trailing_zeros() as usize;
                index = found + 1;
                return (found < end).then_some(self.start + found);
            }
            None
        })
    }
}

/// Owns a tier, which is set at most once.
pub(super) struct TierLink(AtomicPtr<Tier>);

impl TierLink {
    pub(super) fn new(tier: Option<Box<Tier>>) -> Self {
        Self(AtomicPtr::new(tier.map_or(ptr::null_mut(), Box::into_raw)))
    }

    pub(super) fn get(&self) -> Option<&Tier> {
        // SAFETY: a tier lives as long as its link. The load pairs with `get_or_insert`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Unlike `OnceLock`, this does not wait for another thread that is doing the same.
    pub(super) fn get_or_insert(&self, make: impl FnOnce() -> Box<Tier>) -> &Tier {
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

impl Drop for TierLink {
    fn drop(&mut self) {
        let tier = self.0.load(Relaxed);
        if !tier.is_null() {
            // SAFETY: it came from a box, and this link is its one owner.
            drop(unsafe { Box::from_raw(tier) });
        }
    }
}
