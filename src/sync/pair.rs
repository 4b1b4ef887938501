//! A pointer and a word in one atomic.

use core::cell::UnsafeCell;
use core::ptr;
use core::sync::atomic::Ordering;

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
}

// SAFETY: every access is atomic, and the pointer is never followed.
unsafe impl Send for AtomicPair {}
// SAFETY: as above.
unsafe impl Sync for AtomicPair {}
impl core::panic::RefUnwindSafe for AtomicPair {}

impl AtomicPair {
    pub(crate) const fn new((pointer, word): Pair) -> Self {
        Self {
            _align: [],
            words: UnsafeCell::new([pointer, ptr::without_provenance_mut(word)]),
        }
    }

    pub(crate) fn is_lock_free() -> bool {
        AtomicBits::is_lock_free()
    }

    #[inline]
    fn bits(&self) -> &AtomicBits {
        // SAFETY: `words` has the size and alignment of `AtomicBits`, and no other access.
        unsafe { AtomicBits::from_ptr(self.words.get().cast()) }
    }

    #[inline]
    pub(crate) fn load(&self, order: Ordering) -> Pair {
        unpack(self.bits().load(order))
    }

    /// The pointer alone, by one ordinary load where the processor allows that beside a wider CAS.
    /// Rust's own atomics may not be mixed in size, and the thread sanitizer sees no assembly.
    #[inline(always)]
    #[allow(unreachable_code, unused_variables)]
    pub(crate) fn load_pointer(&self, order: Ordering) -> *mut () {
        #[allow(unused_macros)]
        macro_rules! load {
            ($instruction:literal) => {{
                let pointer;
                // SAFETY: it reads the first word, which is aligned. The compiler takes it to touch
                // any memory, and so moves no access across it.
                unsafe {
                    core::arch::asm!(
                        $instruction, out(reg) pointer, in(reg) self.words.get(),
                        options(nostack, preserves_flags),
                    );
                }
                pointer
            }};
        }
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(hazq_tsan)))]
        return load!("mov {}, qword ptr [{}]");
        #[cfg(all(target_arch = "aarch64", target_pointer_width = "64", not(hazq_tsan)))]
        return if matches!(order, Ordering::Relaxed) {
            load!("ldr {}, [{}]")
        } else {
            load!("ldar {}, [{}]")
        };
        self.load(order).0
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
    unsafe { core::mem::transmute([pointer.expose_provenance(), word]) }
}

#[inline]
fn unpack(bits: Bits) -> Pair {
    // SAFETY: both types are plain integers of one size.
    let [address, word]: [usize; 2] = unsafe { core::mem::transmute(bits) };
    (ptr::with_exposed_provenance_mut(address), word)
}
