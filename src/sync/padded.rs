//! Keeping a value off its neighbours' cache lines.

use core::ops::{Deref, DerefMut};

/// Aligns a value so that writes to it disturb no reader of the memory around it.
///
/// Intel's processors fetch 64-byte lines in pairs, and Apple's and POWER's lines have 128 bytes.
#[derive(Debug, Default)]
#[cfg_attr(target_pointer_width = "64", repr(align(128)))]
#[cfg_attr(not(target_pointer_width = "64"), repr(align(64)))]
pub(crate) struct CachePadded<T>(T);

impl<T> CachePadded<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for CachePadded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for CachePadded<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
