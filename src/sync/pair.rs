//! A pointer and a word in one atomic.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::Ordering;

#[cfg(not(target_pointer_width = "64"))]
use {portable_atomic::AtomicU64 as AtomicBits, u64 as Bits};
#[cfg(target_pointer_width = "64")]
use {portable_atomic::AtomicU128 as AtomicBits, u128 as Bits};

type Pair = (*mut (), usize);

#[repr(C)]
pub(crate) struct AtomicPair {
    _align: [AtomicBits; 0],
    /// Accessed only as one `AtomicBits`. Declared as two words, because a `const fn` cannot turn
    /// a pointer into an integer.
    words: UnsafeCell<[*mut (); 2]>,
    /// Nor can it expose a pointer's provenance, so for Miri each access does that instead.
    initial: [*mut (); cfg!(miri) as usize],
}

// SAFETY: every access is atomic, and the pointer is never followed.
unsafe impl Send for AtomicPair {}
// SAFETY: as above.
unsafe impl Sync for AtomicPair {}
impl std::panic::RefUnwindSafe for AtomicPair {}

impl AtomicPair {
    pub(crate) const fn new((pointer, word): Pair) -> Self {
        Self {
            _align: [],
            words: UnsafeCell::new([pointer, ptr::without_provenance_mut(word)]),
            initial: [pointer; cfg!(miri) as usize],
        }
    }

    pub(crate) fn is_lock_free() -> bool {
        AtomicBits::is_lock_free()
    }

    #[inline]
    fn bits(&self) -> &AtomicBits {
        let _ = self.initial.map(<*mut ()>::expose_provenance);
        // SAFETY: `words` has the size and alignment of `AtomicBits`, and no other access.
        unsafe { AtomicBits::from_ptr(self.words.get().cast()) }
    }

    #[inline]
    pub(crate) fn load(&self, order: Ordering) -> Pair {
        unpack(self.bits().load(order))
    }

    #[inline]
    pub(crate) fn store(&self, pair: Pair, order: Ordering) {
        self.bits().store(pack(pair), order);
    }

    #[inline]
    pub(crate) fn compare_exchange(
        &self,
        current: Pair,
        new: Pair,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Pair, Pair> {
        self.bits()
            .compare_exchange(pack(current), pack(new), success, failure)
            .map(unpack)
            .map_err(unpack)
    }
}

#[inline]
fn pack((pointer, word): Pair) -> Bits {
    // SAFETY: both types are plain integers of one size.
    unsafe { std::mem::transmute([pointer.expose_provenance(), word]) }
}

#[inline]
fn unpack(bits: Bits) -> Pair {
    // SAFETY: both types are plain integers of one size.
    let [address, word]: [usize; 2] = unsafe { std::mem::transmute(bits) };
    (ptr::with_exposed_provenance_mut(address), word)
}
