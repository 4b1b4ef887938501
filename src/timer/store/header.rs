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
    /// The low half of the count, kept here so that counting costs a cancel no atomic operation.
    pub(super) cancelled: u32,
    pub(super) closed: bool,
}

impl SlabHeader {
    /// Whether the slab is empty for good.
    #[inline]
    pub(crate) fn is_finished(self) -> bool {
        self.closed && self.held == 0
    }

    #[inline]
    pub(super) fn pack(self) -> u128 {
        let state = u32::from(self.closed) << 31 | self.held;
        let low = u64::from(self.cancelled) << 32 | u64::from(state);
        u128::from(self.next.bits()) << 64 | u128::from(low)
    }

    #[inline]
    pub(super) fn unpack(bits: u128) -> Self {
        Self {
            next: Key::from_bits((bits >> 64) as u64),
            cancelled: (bits >> 32) as u32,
            closed: bits >> 31 & 1 == 1,
            held: bits as u32 & u32::MAX >> 1,
        }
    }
}
