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

use core::alloc::{GlobalAlloc, Layout};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{iter, sync};

use crate::sync::{AtomicPtr, AtomicUsize, const_fn};

const FIRST_CAPACITY: usize = 2;
const GROWTH: usize = 4;
const WORD_BITS: usize = usize::BITS as usize;

/// The segments come from the allocator `A`.
pub(crate) struct Table<T, A: GlobalAlloc + Default = Global> {
    first: AtomicPtr<Segment<T>>,
    owns: PhantomData<(T, A)>,
}

/// The global allocator, whose type in `alloc` is unstable.
#[derive(Default)]
pub(crate) struct Global;

// SAFETY: each call is passed on as it is.
unsafe impl GlobalAlloc for Global {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { alloc::alloc::alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { alloc::alloc::dealloc(block, layout) }
    }
}

/// The start of a block that also holds the bitmap and the entries.
struct Segment<T> {
    next: AtomicPtr<Segment<T>>,
    claimed: AtomicUsize,
    /// The word of `bitmap` at which a claim starts to look. Only a hint, so not modelled.
    likely_word: sync::atomic::AtomicUsize,
    bitmap: NonNull<[AtomicUsize]>,
    entries: NonNull<[Entry<T>]>,
}

/// The value comes first, so that reaching it takes no arithmetic.
#[repr(C)]
pub(crate) struct Entry<T> {
    value: T,
    segment: NonNull<Segment<T>>,
    index: usize,
}

impl<T, A: GlobalAlloc + Default> Table<T, A> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { first: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
        }
    }

    #[inline]
    fn segments(&self) -> impl Iterator<Item = &Segment<T>> {
        iter::successors(Segment::at(&self.first), |it| Segment::at(&it.next))
    }

    /// The claimed entries.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry<T>> {
        // Partner: the subtraction in `release`.
        let segments = self.segments().filter(|it| it.claimed.load(Acquire) > 0);
        let words = segments.flat_map(|it| it.bitmap().iter().zip(it.entries().chunks(WORD_BITS)));
        // Partner: the clearing of a bit in `release`.
        words.flat_map(|(word, entries)| set_bits(word.load(Acquire)).map(|bit| &entries[bit]))
    }

    #[inline]
    pub(crate) fn was_ever_used(&self) -> bool {
        !self.first.load(Relaxed).is_null()
    }

    /// Every value, claimed or not.
    pub(crate) fn all(&self) -> impl Iterator<Item = &T> {
        let entries = self.segments().flat_map(|segment| segment.entries());
        entries.map(|entry| &entry.value)
    }

    /// How many entries are claimed.
    pub(crate) fn len(&self) -> usize {
        self.segments().map(|it| it.claimed.load(Relaxed)).sum()
    }

    /// Returns the next segment.
    ///
    /// # Safety
    ///
    /// `append` made the segment, and nothing uses it again.
    unsafe fn free(segment: *mut Segment<T>) -> *mut Segment<T> {
        // SAFETY: the caller's promise, and the layout is the one that `append` used.
        unsafe {
            let Segment { next, entries, .. } = segment.read();
            entries.drop_in_place();
            A::default().dealloc(segment.cast(), Segment::<T>::layout(entries.len()).0);
            next.load(Relaxed)
        }
    }
}

impl<T: Default, A: GlobalAlloc + Default> Table<T, A> {
    /// A table in which so many entries can be claimed at once without allocating.
    pub(crate) fn with_capacity(entries: usize) -> Self {
        let table = Self::new();
        Self::append(&table.first, entries.max(1));
        table
    }

    /// Like [`claim`](Self::claim), unless that would allocate.
    pub(crate) fn try_claim(&self) -> Option<&Entry<T>> {
        self.segments().find_map(Segment::try_claim)
    }

    /// Claims an entry. Its value is as its last holder left it.
    pub(crate) fn claim(&self) -> &Entry<T> {
        let (mut link, mut capacity) = (&self.first, FIRST_CAPACITY);
        loop {
            let Some(segment) = Segment::at(link) else {
                Self::append(link, capacity);
                continue;
            };
            if let Some(entry) = segment.try_claim() {
                return entry;
            }
            (link, capacity) = (&segment.next, segment.entries.len() * GROWTH);
        }
    }

    /// Links a new segment at `link`, unless another thread does so first.
    #[cold]
    fn append(link: &AtomicPtr<Segment<T>>, capacity: usize) {
        // A claim searches whole words for a clear bit, so none but a lone word may be partial.
        let capacity = capacity.next_multiple_of(if capacity > WORD_BITS { WORD_BITS } else { 1 });
        let (layout, [bitmap_offset, entries_offset]) = Segment::<T>::layout(capacity);
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { A::default().alloc(layout) });
        let block = block.unwrap_or_else(|| alloc::alloc::handle_alloc_error(layout));
        let (segment, words) = (block.cast(), capacity.div_ceil(WORD_BITS));
        // SAFETY: the block is new, and the layout has room for each part at its offset.
        unsafe {
            let bitmap = block.add(bitmap_offset).cast::<AtomicUsize>();
            let entries = block.add(entries_offset).cast::<Entry<T>>();
            (0..words).for_each(|word| bitmap.add(word).write(AtomicUsize::new(0)));
            for index in 0..capacity {
                let value = T::default();
                entries.add(index).write(Entry {
                    value,
                    segment,
                    index,
                });
            }
            segment.write(Segment {
                next: AtomicPtr::new(ptr::null_mut()),
                claimed: AtomicUsize::new(0),
                likely_word: 0.into(),
                bitmap: NonNull::slice_from_raw_parts(bitmap, words),
                entries: NonNull::slice_from_raw_parts(entries, capacity),
            });
        }
        let new = segment.as_ptr();
        // Partner: `Segment::at`.
        let linked = link.compare_exchange(ptr::null_mut(), new, Release, Relaxed);
        if linked.is_err() {
            // SAFETY: the segment was never shared.
            unsafe { Self::free(new) };
        }
    }
}

impl<T, A: GlobalAlloc + Default> Default for Table<T, A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, A: GlobalAlloc + Default> Drop for Table<T, A> {
    fn drop(&mut self) {
        let mut next = self.first.load(Relaxed);
        while !next.is_null() {
            // SAFETY: nothing borrows the table any more.
            next = unsafe { Self::free(next) };
        }
    }
}

/// The places of the ones in `word`, lowest first.
#[inline]
fn set_bits(mut word: usize) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = word.trailing_zeros() as usize;
        word &= word.checked_sub(1)?;
        Some(lowest)
    })
}

impl<T> Segment<T> {
    /// The block's layout, and the offsets of the bitmap and the entries.
    fn layout(capacity: usize) -> (Layout, [usize; 2]) {
        let parts = || {
            let bitmap = Layout::array::<AtomicUsize>(capacity.div_ceil(WORD_BITS))?;
            let (layout, bitmap) = Layout::new::<Self>().extend(bitmap)?;
            let extended = layout.extend(Layout::array::<Entry<T>>(capacity)?);
            extended.map(|(layout, entries)| (layout, [bitmap, entries]))
        };
        parts().expect("capacity overflow: a table outgrew the address space")
    }

    #[inline]
    fn at(link: &AtomicPtr<Self>) -> Option<&Self> {
        // Partner: the exchange in `append`. The segment is then seen initialised.
        // SAFETY: segments live as long as the table.
        unsafe { link.load(Acquire).as_ref() }
    }

    #[inline]
    fn bitmap(&self) -> &[AtomicUsize] {
        // SAFETY: it is part of this segment's block.
        unsafe { self.bitmap.as_ref() }
    }

    #[inline]
    fn entries(&self) -> &[Entry<T>] {
        // SAFETY: they are part of this segment's block.
        unsafe { self.entries.as_ref() }
    }

    fn try_claim(&self) -> Option<&Entry<T>> {
        let one_more = |claimed| (claimed < self.entries.len()).then_some(claimed + 1);
        // Partner: the subtraction in `release`. Its bit is then seen cleared. In a
        // segment smaller than a word, the lowest clear bit could otherwise be past the end.
        // Loom cannot see this: its exchanges always meet the latest value.
        self.claimed.fetch_update(Acquire, Relaxed, one_more).ok()?;
        let mut word = self.likely_word.load(Relaxed);
        loop {
            let set_lowest = |bits: usize| Some(bits | bits.checked_add(1)?);
            // Partner: the clearing of the bit, which may have come after the count.
            if let Ok(bits) = self.bitmap()[word].fetch_update(Acquire, Relaxed, set_lowest) {
                self.likely_word.store(word, Relaxed);
                return Some(&self.entries()[word * WORD_BITS + bits.trailing_ones() as usize]);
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
        // Partners: claims and walks, which may read either word.
        segment.bitmap()[word].fetch_and(!(1 << bit), Release);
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
