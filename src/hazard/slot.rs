//! The words in which readers announce what they are using.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chain::Chain;
use crate::sync::{AtomicUsize, MODEL, const_fn, repeat};

/// Held, and protecting nothing.
pub(super) const EMPTY: usize = 0;
/// Not held. No object has this address, and the queue's keys are odd.
const FREE: usize = usize::MAX - 1;

/// `FREE`, `EMPTY` or a key. The word itself says whether it is held, so a holder needs nothing
/// but the slot, and may keep it after its thread has handed the record on.
pub(super) struct Slot(AtomicUsize);

impl Slot {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(AtomicUsize::new(FREE))
        }
    }

    /// Acquire: the last holder may be an exiting thread, whose reads a scan must come after even
    /// if it sees only what the next holder wrote.
    #[inline]
    fn is_free(&self) -> bool {
        self.0.load(Acquire) == FREE
    }

    /// Takes a slot that any thread may be trying to take. Acquire as in `is_free`.
    pub(super) fn try_claim(&self) -> bool {
        let claim = self.0.compare_exchange(FREE, EMPTY, Acquire, Relaxed);
        claim.is_ok()
    }

    /// Release: pairs with `key`, so that reads under the old key come before the object is freed.
    #[inline]
    pub(super) fn set(&self, key: usize) {
        self.0.store(key, Release);
    }

    /// Like `set`, for a word that safe code chose and that must not free the slot.
    #[inline]
    pub(super) fn set_untrusted(&self, key: usize) {
        self.set(if key == FREE { EMPTY } else { key });
    }

    #[inline]
    pub(super) fn release(&self) {
        self.set(FREE);
    }

    /// What the holder last set.
    #[inline]
    pub(super) fn own_key(&self) -> usize {
        self.0.load(Relaxed)
    }

    /// What the slot protects, for a scan.
    #[inline]
    pub(super) fn key(&self) -> Option<usize> {
        Some(self.0.load(Acquire)).filter(|&key| key != FREE && key != EMPTY)
    }
}

const INLINE: usize = if MODEL { 2 } else { 8 };
/// Inline slots that only guards take, so that long-lived hazards never slow a load down.
pub(super) const KEPT_FOR_GUARDS: usize = if MODEL { 0 } else { 4 };

/// One thread's slots. Only the record's owner takes them; any thread reads them.
#[repr(C)]
pub(super) struct Slots {
    inline: [Slot; INLINE],
    extra: Chain<Box<[Slot]>>,
}

/// Where the search of the extra slots goes on. It moves in laps, and a lap that finds few free
/// slots adds more, so that taking one costs constant time on average however many are held.
#[derive(Default)]
pub(super) struct Cursor {
    position: usize,
    found_this_lap: usize,
}

impl Slots {
    pub(super) fn new() -> Self {
        Self {
            inline: repeat![Slot::new(); INLINE],
            extra: Chain::new(),
        }
    }

    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(&Slot)) {
        self.inline.iter().for_each(&mut visit);
        self.extra.iter().flatten().for_each(visit);
    }

    #[inline]
    pub(super) fn free_inline(&self, skip: usize) -> Option<&Slot> {
        self.inline[skip..].iter().find(|slot| slot.is_free())
    }

    /// Searches without allocating.
    pub(super) fn free_extra(&self) -> Option<&Slot> {
        self.extra.iter().flatten().find(|slot| slot.is_free())
    }

    pub(super) fn free_extra_or_grow(&self, cursor: &mut Cursor) -> &Slot {
        loop {
            let mut start = 0;
            for block in self.extra.iter() {
                while let Some(slot) = block.get(cursor.position.wrapping_sub(start)) {
                    cursor.position += 1;
                    if slot.is_free() {
                        cursor.found_this_lap += 1;
                        return slot;
                    }
                }
                start += block.len();
            }
            if std::mem::take(cursor).found_this_lap <= start / 4 {
                let block = (0..start.max(INLINE)).map(|_| Slot::new());
                self.extra.push(block.collect());
            }
        }
    }
}
