//! The name of a job.

/// A job's serial number, above the index of its slot.
///
/// Serial numbers count submissions. They tell a job from the slot's earlier tenants, and put equal
/// deadlines in order. They wrap after 2^38 jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(pub(crate) u64);

const INDEX_BITS: u32 = 26;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;

/// The most jobs that one scheduler can hold.
pub const MAX_CAPACITY: usize = 64_000_000;
const _: () = assert!(MAX_CAPACITY as u64 <= INDEX_MASK);

/// Ends a list of slots. No slot has this index.
pub(crate) const NO_SLOT: u32 = INDEX_MASK as u32;

impl Key {
    /// Names no job.
    pub(crate) const NONE: Self = Self(u64::MAX);

    #[inline]
    pub(crate) const fn new(serial: u64, index: u32) -> Self {
        Self(serial << INDEX_BITS | index as u64)
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        (self.0 & INDEX_MASK) as u32
    }

    pub(crate) fn serial(self) -> u64 {
        self.0 >> INDEX_BITS
    }

    /// The same serial number over other low bits.
    #[inline]
    pub(crate) fn with_index(self, index: u32) -> Self {
        Self(self.0 & !INDEX_MASK | u64::from(index))
    }

    /// The next serial number, over the same index.
    #[inline]
    pub(crate) fn successor(self) -> Self {
        Self(self.0.wrapping_add(1 << INDEX_BITS))
    }

    /// Whether this job was submitted before `other`, if they are fewer than 2^37 jobs apart.
    #[inline]
    pub(crate) fn precedes(self, other: Self) -> bool {
        (self.0.wrapping_sub(other.0) as i64) < 0
    }

    /// A number that sorts as `precedes` does, for jobs that are fewer than 2^37 from `origin`.
    #[inline]
    pub(crate) fn rank_around(self, origin: Self) -> u64 {
        self.0.wrapping_sub(origin.0) ^ 1 << 63
    }
}
