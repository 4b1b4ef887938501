//! The one word through which the slab hands out slots.

use super::key::Key;

/// The free list and the counts, as they were at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlabHeader {
    /// The next serial number, over the first free slot. The number guards the list against ABA.
    pub(crate) next: Key,
    /// How many slots are not on the free list. When none is free, that is also the first index
    /// never used.
    pub(crate) held: u32,
    /// How many slots have been released one at a time, modulo 2^32.
    pub(super) released: u32,
    pub(super) closed: bool,
}

impl SlabHeader {
    /// Whether the slab is empty for good.
    #[inline]
    pub(crate) fn is_finished(self) -> bool {
        self.closed && self.held == 0
    }

    /// How many jobs count against the capacity, given how many slots have ever been `set_aside`.
    /// If that number is newer than the header, this may be too low. A CAS finds that out.
    pub(super) fn pending(self, set_aside: u32) -> u32 {
        let ended = self.released.wrapping_add(set_aside);
        let pending = (self.next.serial() as u32).wrapping_sub(ended) as i32;
        self.held.min(pending.max(0) as u32)
    }

    #[inline]
    pub(super) fn pack(self) -> u128 {
        let state = u32::from(self.closed) << 31 | self.held;
        let low = u64::from(self.released) << 32 | u64::from(state);
        u128::from(self.next.bits()) << 64 | u128::from(low)
    }

    #[inline]
    pub(super) fn unpack(bits: u128) -> Self {
        Self {
            next: Key::from_bits((bits >> 64) as u64),
            released: (bits >> 32) as u32,
            closed: bits >> 31 & 1 == 1,
            held: bits as u32 & u32::MAX >> 1,
        }
    }
}
