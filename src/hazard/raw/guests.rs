//! The global domain's slots for callers that have no record: *guests*.
//!
//! A guest borrows a slot for one call. The CAS that takes it also announces an address and is the
//! fence. Each caller comes back to the same slot, whose cache line therefore stays with its core.
//!
//! | state | bit in `listed` | the slot | leaves it by |
//! |---|---|---|---|
//! | unlisted | clear | `EMPTY` | `try_list`: whoever sets the bit holds the slot |
//! | held | set | an address, or `EMPTY` | the drop of its `Guest`; `unlist_idle`, if that holds it |
//! | free | set | free | `Slot::try_take` |
//!
//! A scan reads only the listed slots, so its length follows the threads that have called lately.

use core::sync::atomic;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::slot::{EMPTY, Slot};
use super::thread_id::caller_key;
use super::usage::Usage;
use crate::backoff::Backoff;
use crate::hash::hash_address;
use crate::sync::{AtomicUsize, MODEL, UnsafeCell, const_fn, fence, global, repeat};

/// A power of two. A microcontroller has few callers, and little memory for more.
const SLOTS: usize = match cfg!(any(feature = "std", target_pointer_width = "64")) {
    _ if MODEL => 2,
    true => 256,
    false => 8,
};
const WORD_BITS: usize = usize::BITS as usize;
const WORDS: usize = SLOTS.div_ceil(WORD_BITS);

/// How many slots from its first choice a caller looks for its own, or for one that nobody uses.
const NEIGHBOURS: usize = if MODEL { 1 } else { 4 };

global! {
    static GLOBAL: Guests = Guests::new();
}

#[repr(C, align(64))]
pub(crate) struct Guests {
    /// The key of the caller that last moved in to each slot. Apart from the slots, so that looking
    /// for one's own takes no line from another core. Only a hint, so not modelled.
    callers: [atomic::AtomicUsize; SLOTS],
    listed: [AtomicUsize; WORDS],
    lines: [Line; SLOTS],
}

/// Two cache lines, since processors fetch them in pairs.
#[repr(C, align(128))]
struct Line {
    slot: Slot,
    notes: UnsafeCell<Notes>,
}

/// What a caller remembers between calls. It may find another's, so no result may depend on it.
pub(crate) struct Notes {
    /// For each end of a queue.
    pub(crate) backoff: [Backoff; 2],
    pub(crate) usage: Usage,
}

// SAFETY: only the holder of a slot touches the notes beside it.
unsafe impl Sync for Line {}

/// A slot that is borrowed until this is dropped.
pub(crate) struct Guest<'a>(&'a Line);

impl Guests {
    const_fn! {
        /// All zeroes, so that the static takes no room in the program's file.
        pub(crate) const fn new() -> Self {
            Self {
                callers: [const { atomic::AtomicUsize::new(0) }; SLOTS],
                listed: repeat![AtomicUsize::new(0); WORDS],
                lines: repeat![Line {
                    slot: Slot::held(),
                    notes: UnsafeCell::new(Notes { backoff: [Backoff::NEW; 2], usage: Usage::NONE }),
                }; SLOTS],
            }
        }
    }

    const_fn! {
        /// A plug-in with its own copy of this crate has another. So a structure keeps this address,
        /// and all its callers use that.
        pub(crate) const fn global() -> &'static Self {
            &GLOBAL
        }
    }

    /// Borrows the slot that this caller had last, and announces `address` in it, to be validated by
    /// a `SeqCst` load. Fails if that slot is held or unlisted, or has a new caller.
    #[inline(always)]
    pub(crate) fn borrow_own(&self, address: usize) -> Option<Guest<'_>> {
        let key = caller_key();
        let first = hash_address(key, const { SLOTS.ilog2() });
        let mut index = first;
        while self.callers[index % SLOTS].load(Relaxed) != key {
            index += 1;
            if index == first + NEIGHBOURS {
                return None;
            }
        }
        let line = &self.lines[index % SLOTS];
        if line.slot.try_take(address) {
            Some(Guest(line))
        } else {
            None
        }
    }

    /// Like [`borrow_own`](Self::borrow_own), but fails only if it finds every slot held.
    pub(crate) fn borrow(&self, address: usize) -> Option<Guest<'_>> {
        if let Some(own) = self.borrow_own(address) {
            return Some(own);
        }
        let key = caller_key();
        let first = hash_address(key, SLOTS.ilog2());
        let nearest = |count| (first..first + count).map(|index| index % SLOTS);
        let take = |index: usize| self.lines[index].slot.try_take(address);
        let index = (nearest(NEIGHBOURS).find(|&index| self.try_list(index, address)))
            .or_else(|| nearest(SLOTS).find(|&it| take(it) || self.try_list(it, address)))?;
        self.callers[index].store(key, Relaxed);
        Some(Guest(&self.lines[index]))
    }

    fn try_list(&self, index: usize, address: usize) -> bool {
        let (word, bit) = (&self.listed[index / WORD_BITS], 1 << (index % WORD_BITS));
        // Partner: `unlist_idle`. The notes are then seen as they were left.
        // Loom cannot see this: the fence below acquires as well. ThreadSanitizer, which ignores
        // fences, does.
        if word.load(Relaxed) & bit != 0 || word.fetch_or(bit, Acquire) & bit != 0 {
            return false;
        }
        self.lines[index].slot.set(address);
        // Partner: the scan's fence, as for `Slot::try_take`. The scan then sees the bit too.
        fence(SeqCst);
        true
    }

    /// Calls `visit` with the index of each listed slot, until it says yes.
    #[inline]
    fn find_listed(&self, mut visit: impl FnMut(usize) -> bool) -> Option<usize> {
        for (word, bits) in self.listed.iter().enumerate() {
            // Partner: `unlist_idle`. A slot is then skipped only after its last holder's reads.
            let mut bits = bits.load(Acquire);
            while bits != 0 {
                let index = word * WORD_BITS + bits.trailing_zeros() as usize;
                if visit(index) {
                    return Some(index);
                }
                bits &= bits - 1;
            }
        }
        None
    }

    /// A slot that protects `address`. Finding none means something only after a scan's fence.
    pub(crate) fn find(&self, address: usize) -> Option<&Slot> {
        let index = self.find_listed(|index| self.lines[index].slot.protects(address))?;
        Some(&self.lines[index].slot)
    }

    /// How many slots a scan reads.
    pub(crate) fn listed(&self) -> usize {
        let count = |bits: &AtomicUsize| bits.load(Relaxed).count_ones() as usize;
        self.listed.iter().map(count).sum()
    }

    /// Takes the free slots out of the scans. A caller that comes back lists its own again.
    pub(crate) fn unlist_idle(&self) {
        self.find_listed(|index| {
            if self.lines[index].slot.try_take(EMPTY) {
                // Partners: `try_list` and `find_listed`.
                self.listed[index / WORD_BITS].fetch_and(!(1 << (index % WORD_BITS)), Release);
            }
            false
        });
    }

    /// Takes the table's page faults now, by writes that change nothing.
    pub(crate) fn prefault(&self) {
        /// No page is smaller.
        const PAGE: usize = 4096;
        if !MODEL {
            let _ = self.callers[0].compare_exchange(0, 0, Relaxed, Relaxed);
            let lines = self.lines.iter().step_by(PAGE / size_of::<Line>());
            (lines.chain(self.lines.last())).for_each(|line| line.slot.touch());
        }
    }
}

impl Guest<'_> {
    #[inline(always)]
    pub(crate) fn slot(&self) -> &Slot {
        &self.0.slot
    }

    #[inline(always)]
    pub(crate) fn with_notes<R>(&mut self, access: impl FnOnce(&mut Notes) -> R) -> R {
        // SAFETY: this guest holds the slot.
        (self.0.notes).with_mut(|notes| access(unsafe { &mut *notes }))
    }
}

impl Drop for Guest<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.slot.release();
    }
}
