//! The memory of a cell's values.
//!
//! A scan frees a hundred values at once, which overflows the allocator's per-thread cache and
//! sends the next hundred stores down its slow path. So each thread keeps small blocks for reuse.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

/// The step between size classes, and their alignment.
const GRAIN: usize = 16;
const CLASSES: usize = 8;
/// One scan's worth, at the default threshold. With every class full, that is 72 KiB.
const USUAL_SPARES: usize = 128;

/// The size class of a small block.
#[derive(Clone, Copy)]
pub(crate) struct Class(usize);

impl Class {
    #[inline]
    pub(crate) fn of<T>() -> Option<Self> {
        let class = size_of::<T>().saturating_sub(1) / GRAIN;
        (class < CLASSES && align_of::<T>() <= GRAIN).then_some(Self(class))
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::from_size_align((self.0 + 1) * GRAIN, GRAIN).expect("a class is small")
    }

    /// # Safety
    ///
    /// `block` is an unused allocation of this class.
    pub(crate) unsafe fn free(self, block: *mut ()) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(block.cast(), self.layout()) }
    }
}

/// Never empty, so that each value has an address of its own to be protected and compared by.
#[inline]
fn layout<T>() -> Layout {
    let own = Layout::from_size_align(size_of::<T>().max(1), align_of::<T>());
    Class::of::<T>().map_or(own.expect("a type has a layout"), Class::layout)
}

/// An uninitialised block for a `T`.
#[inline]
pub(crate) fn allocate<T>() -> *mut T {
    // SAFETY: the layout is not empty.
    let block = unsafe { alloc::alloc(layout::<T>()) };
    if block.is_null() {
        alloc::handle_alloc_error(layout::<T>());
    }
    block.cast()
}

/// # Safety
///
/// `block` is a block for a `T`. Its value is gone, and it is not used again.
#[inline]
pub(crate) unsafe fn free<T>(block: *mut T) {
    // SAFETY: the block was allocated with this layout.
    unsafe { alloc::dealloc(block.cast(), layout::<T>()) }
}

/// Drops the value at `block`, and then calls `vacate`, even if the destructor panics.
///
/// # Safety
///
/// `block` holds a value that is not used again.
#[inline]
pub(crate) unsafe fn drop_then<T>(block: *mut T, vacate: impl FnMut()) {
    struct Finally<F: FnMut()>(F);

    impl<F: FnMut()> Drop for Finally<F> {
        #[inline]
        fn drop(&mut self) {
            self.0();
        }
    }

    let _vacate = Finally(vacate);
    // SAFETY: the caller's promise.
    unsafe { block.drop_in_place() }
}

/// # Safety
///
/// `block` is a block that holds a `T`, and is not used again.
pub(crate) unsafe fn delete<T>(block: *mut ()) {
    let block = block.cast::<T>();
    // SAFETY: the caller's promise.
    unsafe { drop_then(block, || free(block)) }
}

/// One thread's unused blocks. No borrow lasts across a call of the allocator, which may store too.
#[derive(Default)]
pub(crate) struct Spares {
    /// A stack for each class.
    tops: [Cell<Option<NonNull<Spare>>>; CLASSES],
    /// How many objects this thread's scans free at once, if that is known.
    scan_size: Cell<usize>,
}

struct Spare {
    below: Option<NonNull<Spare>>,
    height: usize,
}

impl Spares {
    #[inline]
    fn pop(&self, class: Class) -> Option<*mut ()> {
        let top = self.tops[class.0].get()?;
        // SAFETY: `recycle` wrote it, and the stack owns it.
        self.tops[class.0].set(unsafe { top.as_ref() }.below);
        Some(top.as_ptr().cast())
    }

    /// An uninitialised block for a `T`.
    #[inline]
    pub(crate) fn allocate<T>(&self) -> *mut T {
        let spare = Class::of::<T>().and_then(|class| self.pop(class));
        spare.map_or_else(allocate, <*mut ()>::cast)
    }

    /// # Safety
    ///
    /// As for [`free`].
    #[inline]
    pub(crate) unsafe fn free<T>(&self, block: *mut T) {
        // SAFETY: the caller's promise.
        unsafe {
            match Class::of::<T>() {
                Some(class) => self.recycle(class, block.cast()),
                None => free(block),
            }
        }
    }

    /// Keeps `block`, or frees it if there is no room.
    ///
    /// # Safety
    ///
    /// It is an unused allocation of this class.
    #[inline]
    pub(crate) unsafe fn recycle(&self, class: Class, block: *mut ()) {
        let below = self.tops[class.0].get();
        // SAFETY: as in `pop`.
        let height = below.map_or(0, |top| unsafe { top.as_ref() }.height) + 1;
        if cfg!(hazq_no_pool) || height > self.scan_size.get().max(USUAL_SPARES) {
            // SAFETY: the caller's promise.
            return unsafe { class.free(block) };
        }
        // SAFETY: a `Spare` fits the smallest class.
        unsafe { block.cast::<Spare>().write(Spare { below, height }) };
        self.tops[class.0].set(NonNull::new(block.cast()));
    }

    /// Makes room for what this thread's scans free when they come only every so many `objects`.
    pub(crate) fn expect_scans_of(&self, objects: usize) {
        self.scan_size.set(objects);
    }

    /// Gives the blocks back to the allocator.
    pub(crate) fn clear(&self) {
        self.scan_size.set(0);
        for class in (0..CLASSES).map(Class) {
            while let Some(spare) = self.pop(class) {
                // SAFETY: the stack held it.
                unsafe { class.free(spare) };
            }
        }
    }
}
