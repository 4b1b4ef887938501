//! Fibonacci hashing, which spreads addresses that are evenly spaced.

/// 2^64 divided by the golden ratio.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A hash of so many `bits`, from 1 to 32.
#[inline(always)]
pub(crate) fn hash_address(address: usize, bits: u32) -> usize {
    ((address as u64).wrapping_mul(GOLDEN) >> (u64::BITS - bits)) as usize
}
