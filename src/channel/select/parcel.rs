//! A value whose type is known only to those who put it in and take it out.

use std::mem::MaybeUninit;

/// A value that is larger, or more strictly aligned, is boxed.
type Storage = [u128; 4];

/// It never drops its content.
pub(super) struct Parcel(MaybeUninit<Storage>);

const fn fits<V>() -> bool {
    size_of::<V>() <= size_of::<Storage>() && align_of::<V>() <= align_of::<Storage>()
}

impl Parcel {
    #[inline]
    pub(super) fn empty() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline]
    pub(super) fn put<V>(&mut self, value: V) {
        let storage = self.0.as_mut_ptr();
        // SAFETY: the storage is large enough and aligned for what is written to it.
        unsafe {
            match fits::<V>() {
                true => storage.cast::<V>().write(value),
                false => storage.cast::<Box<V>>().write(Box::new(value)),
            }
        }
    }

    /// Lets `fill` work on a `None`, and puts that in if it returns `true`. One that fits is filled
    /// where it is to stay, which saves a copy.
    #[inline]
    pub(super) fn put_if<V>(&mut self, fill: impl FnOnce(&mut Option<V>) -> bool) -> bool {
        let mut elsewhere = None;
        let place = match fits::<Option<V>>() {
            true => {
                self.put(None::<V>);
                // SAFETY: `put` has just written one there.
                unsafe { &mut *self.0.as_mut_ptr().cast() }
            }
            false => &mut elsewhere,
        };
        let is_filled = fill(place);
        if is_filled && !fits::<Option<V>>() {
            self.put(elsewhere);
        }
        is_filled
    }

    /// # Safety
    ///
    /// A `V` was put in, and has not been taken since.
    #[inline]
    pub(super) unsafe fn take<V>(&mut self) -> V {
        let storage = self.0.as_ptr();
        // SAFETY: this reads what `put` wrote, and the caller does so once.
        unsafe {
            match fits::<V>() {
                true => storage.cast::<V>().read(),
                false => *storage.cast::<Box<V>>().read(),
            }
        }
    }
}
