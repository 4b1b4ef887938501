//! A node while one thread owns it: allocating, building, clearing and freeing.

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use super::{Header, Node, Slot, Trailer, Unaligned};
use crate::queue::link::Link;
use crate::sync::{AtomicPtr, AtomicU32, MODEL, UnsafeCell, alloc, dealloc};

/// A node with no items in it, that no other thread can reach.
#[must_use = "a node that is neither linked nor given back is leaked"]
pub(in crate::queue) struct OwnedNode<T> {
    header: NonNull<Header>,
    items: PhantomData<*mut T>,
}

impl<T> OwnedNode<T> {
    pub(in crate::queue) fn allocate(capacity: usize, place: Option<usize>) -> Self {
        // SAFETY: the memory is fresh, and has the node's layout.
        unsafe { Self::build(allocate(Node::<T>::layout(capacity)), capacity, place) }
    }

    /// # Safety
    /// `memory` has the layout of a node of this capacity, and no other thread can reach it.
    pub(in crate::queue) unsafe fn build(
        memory: NonNull<u8>,
        capacity: usize,
        place: Option<usize>,
    ) -> Self {
        let header = memory.cast::<Header>();
        // SAFETY: every write is inside the layout, at the offsets that `Node` reads.
        unsafe {
            header.write(Header {
                taken: AtomicU32::new(0),
                capacity: capacity as u32,
                base: 0,
                next: AtomicPtr::new(ptr::null_mut()),
                place,
                next_retired: AtomicPtr::new(ptr::null_mut()),
                canary: UnsafeCell::new(()),
            });
            let slots = memory.add(Node::<T>::FIRST_SLOT).cast::<Slot<T>>();
            for slot in (0..capacity + 1).map(|index| slots.add(index).as_ptr()) {
                (&raw mut (*slot).link).write(AtomicU32::new(Link::EMPTY.0));
                if MODEL {
                    // Loom's cells, unlike std's, have state of their own.
                    (&raw mut (*slot).cell)
                        .write(UnsafeCell::new(Unaligned(MaybeUninit::uninit())));
                }
            }
            memory
                .add(Node::<T>::trailer_offset(capacity))
                .cast()
                .write(Trailer {
                    reserved: AtomicU32::new(0),
                    hint: AtomicU32::new(0),
                });
            Self::adopt(header)
        }
    }

    /// Takes over a node to free it or to [`clear`](Self::clear) it.
    ///
    /// # Safety
    /// `header` heads a node of `T`s that holds no items, and no other thread can reach it.
    pub(in crate::queue) unsafe fn adopt(header: NonNull<Header>) -> Self {
        let owned = Self {
            header,
            items: PhantomData,
        };
        owned.view().header().canary.with_mut(|_| ());
        owned
    }

    pub(in crate::queue) fn view(&self) -> Node<'_, T> {
        // SAFETY: only `self` can free or reuse the node, and it is borrowed.
        unsafe { Node::at(self.header) }
    }

    /// Forgets the node's last use.
    pub(in crate::queue) fn clear(self) -> Self {
        let node = self.view();
        // SAFETY: the memory is a node of this capacity, and `self` owns it.
        unsafe { Self::build(self.header.cast(), node.capacity, node.place()) }
    }

    /// Makes this the node that follows `base` items and starts with a copy of `values`, or that
    /// closes the queue if there are none. The copy counts only once the node is linked.
    pub(in crate::queue) fn start_with(&mut self, base: usize, values: &[MaybeUninit<T>]) {
        // SAFETY: `self` owns the node, and `&mut self` shows that no view of it exists.
        unsafe { self.header.as_mut().base = base };
        let node = self.view();
        // SAFETY: as above, so every cell is as good as reserved.
        unsafe { node.write(0, values) };
        let first = match values.len() {
            0 => Link::CLOSED,
            count => Link::to_cells(0, count),
        };
        node.slots()[0].link.store(first.0, Relaxed);
        node.trailer().reserved.store(values.len() as u32, Relaxed);
    }

    pub(in crate::queue) fn into_raw(self) -> NonNull<Header> {
        self.header
    }

    /// # Safety
    /// The node came from [`allocate`](Self::allocate).
    pub(in crate::queue) unsafe fn free(self) {
        let layout = Node::<T>::layout(self.view().capacity);
        // SAFETY: `allocate` used this layout.
        unsafe { dealloc(self.header.as_ptr().cast(), layout) };
    }
}

/// Allocates memory for one or more nodes.
pub(in crate::queue) fn allocate(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}
