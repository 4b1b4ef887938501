//! A node of the list: one block of memory that holds many items.
//!
//! ```text
//! | Header | cell 0, link 0 | cell 1, link 1 | ... | unused cell, last link | Trailer |
//! ```
//!
//! Cells hold the values and links give their order. Any link can name any cell, but a lone
//! producer's link names the cell beside it, and an item then crosses cores in one cache line.
//! Consumers write to the header and producers to the trailer, so neither needs padding.
//!
//! A cell belongs to the producer that reserved it until a link names it, then to nobody until
//! `taken` moves past it, and then to the consumer that moved `taken`.

mod owned;

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

pub(super) use self::owned::{OwnedNode, allocate};
use super::link::{Link, Position};
use crate::sync::{AtomicPtr, AtomicU32, UnsafeCell};
use crate::sys::cache::{prefetch, prefetch_for_write};

/// How far ahead of its writes a producer asks for cache lines.
const PREFETCH_BYTES: usize = 256;

#[repr(C)]
struct Slot<T> {
    cell: UnsafeCell<Unaligned<T>>,
    /// After the cell, so that consumers poll the line that a producer writes last.
    link: AtomicU32,
}

impl<T> Slot<T> {
    #[inline(always)]
    fn link(&self) -> Link {
        // Partner: `Node::publish`.
        Link(self.link.load(SeqCst))
    }
}

/// Values are only ever copied in and out, so they need no padding.
#[repr(C, packed(4))]
struct Unaligned<T>(MaybeUninit<T>);

pub(super) struct Header {
    /// A [`Position`].
    taken: AtomicU32,
    capacity: u32,
    /// How many items the queue received before this node, wrapping.
    base: usize,
    next: AtomicPtr<Header>,
    /// The index of this node's place in the pool, if it has one.
    place: Option<usize>,
    /// Chains retired nodes. `next` cannot: late readers still follow it.
    next_retired: AtomicPtr<Header>,
    /// Takes no space. Readers read it and reclamation writes it, so that loom sees a reuse or a
    /// free that comes too early as a race.
    canary: UnsafeCell<()>,
}

struct Trailer {
    /// How many cells producers have asked for. It can overshoot the capacity.
    reserved: AtomicU32,
    /// The index of a link that was once the first empty one.
    hint: AtomicU32,
}

/// A view of a node that is neither freed nor reused during `'a`.
pub(super) struct Node<'a, T> {
    header: NonNull<Header>,
    capacity: usize,
    lifetime: PhantomData<&'a Slot<T>>,
}

impl<T> Clone for Node<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Node<'_, T> {}

impl<'a, T> Node<'a, T> {
    const FIRST_SLOT: usize = size_of::<Header>().next_multiple_of(align_of::<Slot<T>>());

    #[inline]
    fn trailer_offset(capacity: usize) -> usize {
        const { assert!(align_of::<Trailer>() <= align_of::<Slot<T>>()) };
        Self::FIRST_SLOT + (capacity + 1) * size_of::<Slot<T>>()
    }

    pub(super) fn layout(capacity: usize) -> Layout {
        // Checked, so that `trailer_offset` need not be.
        let size = (size_of::<Slot<T>>().saturating_mul(capacity + 1))
            .saturating_add(Self::FIRST_SLOT + size_of::<Trailer>());
        let align = align_of::<Header>().max(align_of::<Slot<T>>());
        Layout::from_size_align(size, align).expect("a node of these items is too large")
    }

    /// # Safety
    /// `header` heads a node of `T`s that is neither freed nor reused during `'a`.
    #[inline]
    pub(super) unsafe fn at(header: NonNull<Header>) -> Self {
        // SAFETY: the caller's promise, and the capacity is the node's own.
        unsafe { Self::with_capacity(header, header.as_ref().capacity as usize) }
    }

    /// Like [`at`](Self::at), without reading the header, whose cache line consumers keep busy.
    ///
    /// # Safety
    /// As for `at`, and `capacity` is the node's.
    #[inline]
    pub(super) unsafe fn with_capacity(header: NonNull<Header>, capacity: usize) -> Self {
        Self {
            header,
            capacity,
            lifetime: PhantomData,
        }
    }

    #[inline]
    fn header(self) -> &'a Header {
        // SAFETY: the node lives for `'a`, and its plain fields change only when it is reused.
        let header = unsafe { self.header.as_ref() };
        header.canary.with(|_| header)
    }

    #[inline]
    fn slots(self) -> &'a [Slot<T>] {
        self.header();
        // SAFETY: `layout` puts this many slots here, and `OwnedNode::build` initialised them.
        unsafe {
            let first = self.header.byte_add(Self::FIRST_SLOT).cast();
            slice::from_raw_parts(first.as_ptr(), self.capacity + 1)
        }
    }

    #[inline]
    fn trailer(self) -> &'a Trailer {
        self.header();
        // SAFETY: `layout` puts it here, and `OwnedNode::build` initialised it.
        unsafe {
            self.header
                .byte_add(Self::trailer_offset(self.capacity))
                .cast()
                .as_ref()
        }
    }

    #[inline]
    pub(super) fn as_ptr(self) -> NonNull<Header> {
        self.header
    }

    #[inline]
    pub(super) fn capacity(self) -> usize {
        self.capacity
    }

    pub(super) fn base(self) -> usize {
        self.header().base
    }

    pub(super) fn place(self) -> Option<usize> {
        self.header().place
    }

    pub(super) fn next_retired(self) -> &'a AtomicPtr<Header> {
        &self.header().next_retired
    }

    pub(super) fn next(self) -> Option<NonNull<Header>> {
        // Partner: `append`. SeqCst for the reason given at `publish`.
        // Loom cannot see this: a fence stands for SeqCst there, and the link read just before
        // has already brought one.
        NonNull::new(self.header().next.load(SeqCst))
    }

    /// Makes `next` this node's successor, unless it has one.
    pub(super) fn append(self, next: NonNull<Header>) -> bool {
        // Partner: `next`. SeqCst for the reason given at `publish`.
        (self.header().next)
            .compare_exchange(ptr::null_mut(), next.as_ptr(), SeqCst, Relaxed)
            .is_ok()
    }

    #[inline]
    pub(super) fn link(self, index: usize) -> Link {
        self.slots()[index].link()
    }

    /// The position of the first item that no consumer has claimed, and the link there.
    #[inline(always)]
    pub(super) fn front(self) -> (Position, Link) {
        let first = self.taken();
        // SAFETY: `claim` moves `taken` only past filled links, each of which stands for a cell.
        let slot = unsafe { self.slots().get_unchecked(first.link_index()) };
        // An item that spans two cache lines then costs one wait and not two. For a larger one
        // this would only hinder the writer.
        if (17..=128).contains(&size_of::<T>()) {
            prefetch(slot);
        }
        (first, slot.link())
    }

    /// Fills the link at `index`, unless it is filled.
    ///
    /// # Safety
    /// `index` is at most the capacity, and all the links before it are filled. If `link` names
    /// cells, the caller reserved and wrote them, and has not published them. With `sole`, the link
    /// is empty and there is no other producer.
    #[inline(always)]
    pub(super) unsafe fn publish(self, index: usize, link: Link, sole: bool) -> bool {
        // SAFETY: the caller's promise.
        let word = unsafe { &self.slots().get_unchecked(index).link };
        if sole {
            debug_assert_eq!(word.load(Relaxed), Link::EMPTY.0);
            // Partner: `Slot::link`, which acquires the cells.
            word.store(link.0, Release);
            return true;
        }
        // Partner: `Slot::link`, which acquires the cells. Both are SeqCst so that a thread that
        // pushes to one queue and then pops another cannot miss a thread that does the reverse.
        (word.compare_exchange(Link::EMPTY.0, link.0, SeqCst, Relaxed)).is_ok()
    }

    /// Finds the first link that holds no items, given that those before `from` all do.
    #[inline]
    pub(super) fn end(self, from: usize) -> (usize, Link) {
        let link = self.link(from);
        if link.count() == 0 {
            return (from, link);
        }
        // Partner: `set_hint`. The links that the hint skips are then seen as filled.
        let hint = self.trailer().hint.load(Acquire) as usize;
        let mut index = hint.max(from + link.count());
        loop {
            let mut link = self.link(index);
            // Apart from the general step, so that the processor can run ahead of the loads.
            while link.count() == 1 {
                index += 1;
                link = self.link(index);
            }
            if link.count() == 0 {
                return (index, link);
            }
            index += link.count();
        }
    }

    /// Ends a node that has no cells left, at the first link from `index` on that is still empty.
    ///
    /// # Safety
    /// [`end`](Self::end) returned `index`.
    #[cold]
    pub(super) unsafe fn seal(self, mut index: usize) {
        let mut link = Link::EMPTY;
        // SAFETY: the caller's promise, and `end` returns only links that it has read.
        while link == Link::EMPTY && !unsafe { self.publish(index, Link::SEALED, false) } {
            (index, link) = self.end(index);
        }
    }

    /// Lets later calls of [`end`](Self::end) start at `index`, which one of them returned.
    #[inline]
    pub(super) fn set_hint(self, index: usize) {
        // Partner: `end`.
        // Loom cannot see this: the fence that stands for SeqCst in `link` releases as well.
        self.trailer().hint.store(index as u32, Release);
    }

    /// Gives the caller up to `count` cells of its own; none if the node has run out. A thread that
    /// gets none asks at most once more, and then seals the node, so the counter cannot overflow.
    #[inline]
    pub(super) fn reserve(self, count: usize) -> Range<usize> {
        let first = self.trailer().reserved.fetch_add(count as u32, Relaxed) as usize;
        first.min(self.capacity)..(first + count).min(self.capacity)
    }

    #[inline]
    pub(super) fn taken(self) -> Position {
        // Partner: `claim`.
        Position(self.header().taken.load(SeqCst))
    }

    /// Gives the caller the items between two positions, unless `taken` has moved from the first.
    /// With `sole` there is no other consumer, so it has not.
    ///
    /// # Safety
    /// The caller found `taken` at `from`, and reached `to` from there over filled links.
    #[inline(always)]
    pub(super) unsafe fn claim(self, from: Position, to: Position, sole: bool) -> bool {
        let taken = &self.header().taken;
        if sole {
            // Partner: `taken`. Whoever counts these items as popped also sees them as pushed.
            // Loom cannot see this: a count that is too low is one that split batches could give.
            taken.store(to.0, Release);
            return true;
        }
        // Partner: `taken`. Both are SeqCst so that a thread that pops and then reads a flag cannot
        // miss a thread that sets the flag and then counts the items.
        (taken.compare_exchange(from.0, to.0, SeqCst, Relaxed)).is_ok()
    }

    /// Copies `values` bit for bit to the cells from `first` on.
    ///
    /// # Safety
    /// The caller reserved those cells and has not published them.
    #[inline]
    pub(super) unsafe fn write(self, first: usize, values: &[MaybeUninit<T>]) {
        for (slot, value) in self.slots()[first..first + values.len()].iter().zip(values) {
            let value = ptr::from_ref(value).cast();
            // SAFETY: no other thread touches a reserved cell.
            slot.cell
                .with_mut(|cell| unsafe { cell.copy_from_nonoverlapping(value, 1) });
        }
    }

    /// Starts taking the cache lines some way past `cell`. A consumer's own prefetching takes them,
    /// and each would then stall a CAS.
    #[inline(always)]
    pub(super) fn prefetch_past(self, cell: usize) {
        let slot = self.slots().as_ptr().wrapping_add(cell);
        prefetch_for_write(slot.wrapping_byte_add(PREFETCH_BYTES));
    }

    /// Like [`write`](Self::write), for one value.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub(super) unsafe fn put(self, cell: usize, value: &MaybeUninit<T>) {
        // SAFETY: `reserve` gives out only cells that exist.
        let slot = unsafe { self.slots().get_unchecked(cell) };
        let value = ptr::from_ref(value).cast();
        // SAFETY: no other thread touches a reserved cell.
        slot.cell
            .with_mut(|cell| unsafe { cell.copy_from_nonoverlapping(value, 1) });
    }

    /// Fills `out` with the items in the cells from `first` on.
    ///
    /// # Safety
    /// The caller claimed those cells and has not read them yet.
    #[inline]
    pub(super) unsafe fn read(self, first: usize, out: &mut [MaybeUninit<T>]) {
        // SAFETY: links name only cells that exist.
        let slots = unsafe { self.slots().get_unchecked(first..first + out.len()) };
        for (slot, value) in slots.iter().zip(out) {
            let value = ptr::from_mut(value).cast();
            // SAFETY: no other thread touches a claimed cell.
            slot.cell
                .with(|cell| unsafe { cell.copy_to_nonoverlapping(value, 1) });
        }
    }

    /// Moves one item out.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub(super) unsafe fn take(self, cell: usize) -> T {
        // SAFETY: links name only cells that exist.
        let slot = unsafe { self.slots().get_unchecked(cell) };
        // SAFETY: the cell holds a value, and no other thread touches it.
        (slot.cell).with(|cell| unsafe { cell.cast::<T>().read_unaligned() })
    }
}
