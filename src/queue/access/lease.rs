//! The cursor that a handle of an owned end keeps.

use std::ptr::NonNull;

use super::{End, HazardSlot};
use crate::queue::cursor::Cursor;
use crate::sync::UnsafeCell;

/// A cursor, with the hazard of a shared one that it holds for as long as it lives.
pub(in crate::queue) struct Lease {
    pub(super) cursor: UnsafeCell<Cursor>,
    hazard: NonNull<HazardSlot>,
}

impl Lease {
    /// Fails only if it would have to allocate.
    ///
    /// # Safety
    /// The end neither moves nor is dropped before the lease is.
    pub(in crate::queue) unsafe fn new(end: &End, may_allocate: bool) -> Option<Self> {
        let shared = end.shared.hold_another(may_allocate)?;
        shared.hazard.withdraw();
        Some(Self {
            cursor: UnsafeCell::new(Cursor::DETACHED),
            hazard: NonNull::from(&shared.hazard),
        })
    }

    #[inline]
    pub(super) fn hazard(&self) -> &HazardSlot {
        // SAFETY: the promise of `new`.
        unsafe { self.hazard.as_ref() }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // With no key, the next holder discards the shared cursor, which is out of date.
        self.hazard().release(0);
    }
}
