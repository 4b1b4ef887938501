//! The memory of a cell's values.
//!
//! A scan frees a hundred values at once, which overflows the allocator's per-thread cache and
//! sends the next hundred stores down its slow path. So each thread keeps small blocks for reuse.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::sync::thread_local;

/// The step between size classes, and their alignment.
const GRAIN: usize = 16;
const CLASSES: usize = 8;
/// One scan's worth, at the default threshold. With every class full, that is 72 KiB.
const USUAL_SPARES: usize = 128;

thread_local! {
    static SPARES: Spares = const { Spares([const { Cell::new(ptr::null_mut()) }; CLASSES]) };
    // Apart, so that a scan can set it without registering a destructor, which allocates.
    static SPARES_PER_CLASS: Cell<usize> = const { Cell::new(USUAL_SPARES) };
}

/// A stack of unused blocks for each class.
struct Spares([Cell<*mut Spare>; CLASSES]);

struct Spare {
    below: *mut Spare,
    height: usize,
}

impl Spares {
    #[inline]
    fn pop(&self, class: usize) -> Option<NonNull<Spare>> {
        let top = NonNull::new(self.0[class].get())?;
        // SAFETY: `push` wrote it, and the stack owns it.
        self.0[class].set(unsafe { top.as_ref() }.below);
        Some(top)
    }

    /// Takes over `block`, unless there are enough.
    ///
    /// # Safety
    ///
    /// `block` is an unused allocation of this class.
    #[inline]
    unsafe fn push(&self, class: usize, block: *mut Spare) -> bool {
        let below = self.0[class].get();
        // SAFETY: as in `pop`.
        let height = 1 + unsafe { below.as_ref() }.map_or(0, |top| top.height);
        if cfg!(hazq_no_pool) || height > SPARES_PER_CLASS.try_with(Cell::get).unwrap_or(0) {
            return false;
        }
        // SAFETY: a `Spare` fits the smallest class.
        unsafe { block.write(Spare { below, height }) };
        self.0[class].set(block);
        true
    }

    fn clear(&self) {
        for class in 0..CLASSES {
            while let Some(spare) = self.pop(class) {
                // SAFETY: `new` allocated it with this layout.
                unsafe { alloc::dealloc(spare.as_ptr().cast(), class_layout(class)) };
            }
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Makes room for what this thread's scans free when they come only every so many `objects`.
pub(super) fn expect_scans_of(objects: usize) {
    let _ = SPARES_PER_CLASS.try_with(|limit| limit.set(objects.max(USUAL_SPARES)));
}

/// Gives this thread's unused blocks back to the allocator.
pub(super) fn free_spares() {
    let _ = SPARES.try_with(Spares::clear);
}

#[inline]
fn class_of<T>() -> Option<usize> {
    let class = size_of::<T>().saturating_sub(1) / GRAIN;
    (class < CLASSES && align_of::<T>() <= GRAIN).then_some(class)
}

#[inline]
fn class_layout(class: usize) -> Layout {
    Layout::from_size_align((class + 1) * GRAIN, GRAIN).expect("a class is small")
}

/// Never empty, so that each value has an address of its own to be protected and compared by.
#[inline]
fn layout<T>() -> Layout {
    let own = Layout::from_size_align(size_of::<T>().max(1), align_of::<T>());
    class_of::<T>().map_or(own.expect("a type has a layout"), class_layout)
}

#[inline]
pub(super) fn new<T>(value: T) -> *mut T {
    let spare = class_of::<T>().and_then(|class| SPARES.try_with(|it| it.pop(class)).ok()?);
    let block = match spare {
        Some(spare) => spare.as_ptr().cast::<T>(),
        // SAFETY: the layout is not empty.
        None => unsafe { alloc::alloc(layout::<T>()) }.cast(),
    };
    if block.is_null() {
        alloc::handle_alloc_error(layout::<T>());
    }
    // SAFETY: the block is ours, and fits a `T`.
    unsafe { block.write(value) };
    block
}

/// Frees a block's memory, even if its value's destructor panics.
struct Vacate<T>(*mut T);

impl<T> Drop for Vacate<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` made the block in this class, and its value is gone.
        let keep = |class| SPARES.try_with(|spares| unsafe { spares.push(class, self.0.cast()) });
        if !matches!(class_of::<T>().map(keep), Some(Ok(true))) {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.0.cast(), layout::<T>()) }
        }
    }
}

/// # Safety
///
/// `block` came from `new`, and is not used again.
pub(super) unsafe fn into_inner<T>(block: *mut T) -> T {
    let _memory = Vacate(block);
    // SAFETY: the caller's promise.
    unsafe { block.read() }
}

/// # Safety
///
/// As for `into_inner`.
#[inline]
pub(super) unsafe fn delete<T>(block: *mut T) {
    let _memory = Vacate(block);
    // SAFETY: the caller's promise.
    unsafe { block.drop_in_place() }
}
