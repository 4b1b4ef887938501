//! A node of the list: one block of memory that holds many items.
//!
//! ```text
//! | producers' words | taken | cell 0, link 0 | cell 1, link 1 | ... | unused cell, last link |
//! ```
//!
//! Cells hold the values and links give their order. Any link can name any cell, but usually it
//! names the one beside it, and an item then crosses cores in one cache line. So a push writes two
//! shared lines: that one, and the one with the producers' words.
//!
//! A cell belongs to the producer that reserved it until a link names it, then to nobody until
//! `taken` moves past it, and then to the consumer that moved `taken`.

mod back;
mod front;
mod memory;

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

pub(super) use self::memory::{allocate, cell_stride, layout};
use super::link::NodeLink;
use crate::sync::{AtomicPtr, AtomicU32, MODEL, UnsafeCell};

#[repr(C, align(16))]
pub(super) struct Header {
    /// How many cells producers have asked for. It can overshoot the capacity.
    reserved: AtomicU32,
    /// The index of a link that was once the first empty one, and usually still is.
    hint: AtomicU32,
    /// Atomic only so that the compiler loads it no earlier than it is asked to.
    capacity: core::sync::atomic::AtomicU32,
    next: AtomicPtr<Header>,
    /// Puts the consumers' word 64 bytes from the producers', and so on another cache line.
    gap: [u8; 56 - 2 * size_of::<usize>()],
    /// A [`Position`](super::link::Position).
    taken: AtomicU32,
    /// Takes no space. Readers read it and reclamation writes it, so that loom sees a reuse or a
    /// free that comes too early as a race.
    canary: UnsafeCell<()>,
}

/// What follows each cell. Consumers then poll the line that a producer writes last.
struct CellEnd {
    link: AtomicU32,
    /// Takes no space, and stands for the cell's bytes in loom.
    access: UnsafeCell<()>,
}

#[repr(C, packed)]
struct Unaligned<T>(MaybeUninit<T>);

/// A view of a node that is neither freed nor reused during `'a`.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    header: *mut Header,
    /// These two are constants wherever a fast path is inlined.
    item_size: usize,
    stride: usize,
    lifetime: PhantomData<&'a Header>,
}

impl<'a> Node<'a> {
    /// # Safety
    /// `header` heads a node for items of this size, which is neither freed nor reused during `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(header: NonNull<Header>, item_size: usize) -> Self {
        Self {
            header: header.as_ptr(),
            item_size,
            stride: cell_stride(item_size),
            lifetime: PhantomData,
        }
    }

    #[inline(always)]
    fn header(self) -> &'a Header {
        // SAFETY: the node lives for `'a`, and its plain fields change only when it is reused.
        let header = unsafe { &*self.header };
        if MODEL {
            note_read(&header.canary);
        }
        header
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *mut Header {
        self.header
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.header().capacity.load(Relaxed) as usize
    }

    /// Where the cell is, if it exists. It is not aligned.
    #[inline(always)]
    pub(super) fn cell(self, index: usize) -> *mut u8 {
        let offset = const { size_of::<Header>() } + index * self.stride;
        (self.header as *mut u8).wrapping_add(offset)
    }

    /// # Safety
    /// `index` is at most the capacity.
    #[inline(always)]
    unsafe fn cell_end(self, index: usize) -> &'a CellEnd {
        if MODEL {
            assert!(index <= self.capacity());
        }
        let offset =
            const { size_of::<Header>() - size_of::<CellEnd>() } + (index + 1) * self.stride;
        // SAFETY: `layout` puts one at the end of each cell, and `build` initialised it.
        unsafe { &*((self.header as *mut u8).wrapping_add(offset) as *const CellEnd) }
    }

    /// # Safety
    /// `index` is at most the capacity. It is if the links before it are filled, since each item
    /// that they stand for has a cell.
    #[inline(always)]
    pub(super) unsafe fn link(self, index: usize) -> NodeLink {
        // Partner: `publish`.
        // SAFETY: the caller's promise.
        NodeLink(unsafe { self.cell_end(index) }.link.load(SeqCst))
    }

    /// The successor, or null.
    pub(super) fn next(self) -> *mut Header {
        // Partner: `append`. SeqCst for the reason given at `publish`.
        // Loom cannot see this: a fence stands for SeqCst there, and the link read just before
        // has already brought one.
        self.header().next.load(SeqCst)
    }

    /// The node in which the queue goes on from this one's `link`, or null. A successor counts only
    /// after a seal.
    #[inline]
    pub(super) fn next_after(self, link: NodeLink) -> *mut Header {
        match link {
            NodeLink::SEALED => self.next(),
            _ => core::ptr::null_mut(),
        }
    }

    /// Makes `next` this node's successor, unless it has one.
    pub(super) fn append(self, next: *mut Header) -> bool {
        // Partner: `next`. SeqCst for the reason given at `publish`.
        let null = core::ptr::null_mut();
        (self
            .header()
            .next
            .compare_exchange(null, next, SeqCst, Relaxed))
        .is_ok()
    }

    /// The node's item `index` as a position for a [`Backoff`](crate::backoff::Backoff), far from
    /// those of any other node.
    #[inline(always)]
    pub(super) fn position(self, index: usize) -> u32 {
        ((self.header.addr() << 8) as u32).wrapping_add(index as u32)
    }

    /// Calls `copy` with this node, in a copy of its own for each of the usual item sizes. A loop
    /// there then needs no call of `memcpy`.
    #[inline(always)]
    fn with_constant_size<R>(self, copy: impl FnOnce(Self) -> R) -> R {
        let sized = |item_size| Self {
            item_size,
            stride: cell_stride(item_size),
            ..self
        };
        match self.item_size {
            4 => copy(sized(4)),
            8 => copy(sized(8)),
            16 => copy(sized(16)),
            24 => copy(sized(24)),
            _ => copy(self),
        }
    }
}

fn note_read(canary: &UnsafeCell<()>) {
    canary.with(|_| ());
}

#[inline]
fn note_write(canary: &UnsafeCell<()>) {
    canary.with_mut(|_| ());
}
