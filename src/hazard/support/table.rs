//! A lock-free table whose entries are claimed and released.
//!
//! The table is a list of segments, each four times the size of the last, with a bitmap of its
//! claimed entries and their count. A claim takes the first segment with room, and a walk skips
//! the empty ones, so a walk's cost follows the entries in use, and not the most there ever were.
//!
//! # Invariants
//!
//! - An entry is made with its segment, and keeps its address and its value until the table goes.
//!   So a walk needs no protection, but may visit an entry that has just been released.
//! - A claim raises the count before it sets a bit, and a release clears the bit first. So the
//!   count is never below the number of set bits, and whoever raised it will find a clear one.
//! - Setting and clearing the bit are the linearization points. What a holder did before it
//!   released an entry happens before the next claim of it, and before a walk that skips it.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, sync};

use super::system_box::SystemBox;
use crate::sync::{AtomicPtr, AtomicUsize, const_fn};

const FIRST_CAPACITY: usize = 2;
const GROWTH: usize = 4;
const WORD_BITS: usize = usize::BITS as usize;

pub(crate) struct Table<T> {
    first: AtomicPtr<Segment<T>>,
    owns: PhantomData<T>,
}

struct Segment<T> {
    next: AtomicPtr<Segment<T>>,
    claimed: AtomicUsize,
    /// The word of `bitmap` at which a claim starts to look. Only a hint, so not modelled.
    likely_word: sync::atomic::AtomicUsize,
    bitmap: SystemBox<[AtomicUsize]>,
    entries: SystemBox<[Entry<T>]>,
}

/// The value comes first, so that reaching it takes no arithmetic.
#[repr(C)]
pub(crate) struct Entry<T> {
    value: T,
    segment: NonNull<Segment<T>>,
    index: usize,
}

impl<T> Table<T> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { first: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
        }
    }

    #[inline]
    fn follow(link: &AtomicPtr<Segment<T>>) -> Option<&Segment<T>> {
        // Acquire: pairs with the exchange in `append`, and so sees the segment initialised.
        // SAFETY: segments live as long as the table.
        unsafe { link.load(Acquire).as_ref() }
    }

    #[inline]
    fn segments(&self) -> impl Iterator<Item = &Segment<T>> {
        iter::successors(Self::follow(&self.first), |it| Self::follow(&it.next))
    }

    /// The claimed entries.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry<T>> {
        Claimed {
            next_segment: Self::follow(&self.first),
            words: &[],
            entries: &[],
            bits: 0,
            entries_of_bits: &[],
        }
    }

    #[inline]
    pub(crate) fn was_ever_used(&self) -> bool {
        !self.first.load(Relaxed).is_null()
    }

    /// Every value, claimed or not.
    pub(crate) fn all(&self) -> impl Iterator<Item = &T> {
        let entries = self.segments().flat_map(|segment| &*segment.entries);
        entries.map(|entry| &entry.value)
    }

    /// How many entries are claimed.
    pub(crate) fn len(&self) -> usize {
        self.segments().map(|it| it.claimed.load(Relaxed)).sum()
    }

    /// Frees the segments.
    ///
    /// # Safety
    ///
    /// Every other use of the table and of its entries happens before this call, or after it.
    pub(crate) unsafe fn clear(&self) {
        let mut next = self.first.swap(ptr::null_mut(), Relaxed);
        while !next.is_null() {
            // SAFETY: `append` boxed the segment, and nothing borrows it any more.
            next = unsafe { SystemBox::from_raw(next) }.next.load(Relaxed);
        }
    }
}

impl<T: Default> Table<T> {
    /// Claims an entry. Its value is as its last holder left it.
    pub(crate) fn claim(&self) -> &Entry<T> {
        let (mut link, mut capacity) = (&self.first, FIRST_CAPACITY);
        loop {
            let Some(segment) = Self::follow(link) else {
                Self::append(link, capacity);
                continue;
            };
            if let Some(entry) = segment.try_claim() {
                return entry;
            }
            (link, capacity) = (&segment.next, capacity * GROWTH);
        }
    }

    /// Links a new segment at `link`, unless another thread does so first.
    #[cold]
    fn append(link: &AtomicPtr<Segment<T>>, capacity: usize) {
        let new = SystemBox::new_at(|segment| Segment {
            next: AtomicPtr::new(ptr::null_mut()),
            claimed: AtomicUsize::new(0),
            likely_word: 0.into(),
            bitmap: SystemBox::from_fn(capacity.div_ceil(WORD_BITS), |_| AtomicUsize::new(0)),
            entries: SystemBox::from_fn(capacity, |index| Entry {
                value: T::default(),
                segment,
                index,
            }),
        });
        let new = new.into_raw();
        // Release: pairs with `follow`.
        let linked = link.compare_exchange(ptr::null_mut(), new, Release, Relaxed);
        if linked.is_err() {
            // SAFETY: the segment was never shared.
            drop(unsafe { SystemBox::from_raw(new) });
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the table.
        unsafe { self.clear() }
    }
}

/// A walk. Written out, since nested adapters make a write's search several times slower.
struct Claimed<'table, T> {
    next_segment: Option<&'table Segment<T>>,
    /// The words of this segment that have not been read, and their entries.
    words: &'table [AtomicUsize],
    entries: &'table [Entry<T>],
    /// What is left of the last word read, and its entries.
    bits: usize,
    entries_of_bits: &'table [Entry<T>],
}

impl<'table, T> Iterator for Claimed<'table, T> {
    type Item = &'table Entry<T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.bits == 0 {
            if let Some(word) = self.words.split_off_first() {
                // Acquire: pairs with the clearing of a bit in `release`.
                self.bits = word.load(Acquire);
                self.entries_of_bits = self.entries;
                self.entries = self.entries.get(WORD_BITS..).unwrap_or_default();
                continue;
            }
            let segment = self.next_segment?;
            self.next_segment = Table::follow(&segment.next);
            // Acquire: pairs with the subtraction in `release`.
            if segment.claimed.load(Acquire) > 0 {
                (self.words, self.entries) = (&segment.bitmap, &segment.entries);
            }
        }
        let entry = &self.entries_of_bits[self.bits.trailing_zeros() as usize];
        self.bits &= self.bits - 1;
        Some(entry)
    }
}

impl<T> Segment<T> {
    fn try_claim(&self) -> Option<&Entry<T>> {
        let one_more = |claimed| (claimed < self.entries.len()).then_some(claimed + 1);
        // Acquire: pairs with the subtraction in `release`, and so sees its bit cleared. In a
        // segment smaller than a word, the lowest clear bit could otherwise be past the end.
        // Loom cannot see this: its exchanges always meet the latest value.
        self.claimed.fetch_update(Acquire, Relaxed, one_more).ok()?;
        let mut word = self.likely_word.load(Relaxed);
        loop {
            let set_lowest = |bits: usize| Some(bits | bits.checked_add(1)?);
            // Acquire: pairs with the clearing of the bit, which may have come after the count.
            if let Ok(bits) = self.bitmap[word].fetch_update(Acquire, Relaxed, set_lowest) {
                self.likely_word.store(word, Relaxed);
                return Some(&self.entries[word * WORD_BITS + bits.trailing_ones() as usize]);
            }
            word = (word + 1) % self.bitmap.len();
        }
    }
}

impl<T> Entry<T> {
    /// Lets the entry be claimed again. Only its holder calls this, and once.
    pub(crate) fn release(&self) {
        // SAFETY: the segment owns the entry.
        let segment = unsafe { self.segment.as_ref() };
        let (word, bit) = (self.index / WORD_BITS, self.index % WORD_BITS);
        segment.likely_word.store(word, Relaxed);
        // Release, twice: pairs with claims and walks, which may read either word.
        segment.bitmap[word].fetch_and(!(1 << bit), Release);
        segment.claimed.fetch_sub(1, Release);
    }
}

impl<T> Deref for Entry<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

// SAFETY: `segment` is only a shared reference to the entry's owner, whose own fields are atomic.
unsafe impl<T: Sync> Sync for Entry<T> {}
