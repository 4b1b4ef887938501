//! Where a queue's nodes come from, and where they go.
//!
//! A node either has a *home*, a place on the shelf that it returns to after each use, or it is
//! *surplus* and is freed after one. A producer takes one node off the shelf at a time, scans the
//! hazards, and puts the node back if it is still protected. So a thread that stalls anywhere keeps
//! at most one node from the others, which is what makes preallocation a guarantee.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::{self, Blank, Header, Node};
use super::seating::Seating;
use super::sizing::{self, Plan, SHELF_PLACES, Sizing};
use super::surplus::Surplus;
use crate::sync::{AtomicPtr, AtomicUsize, const_fn, dealloc, repeat};

/// A place on the shelf holds a retired node, or one of these two.
type Place = AtomicPtr<Header>;
/// No node has this home.
const VACANT: *mut Header = ptr::null_mut();
/// The node that has this home is in use.
const AWAY: *mut Header = ptr::dangling_mut();

pub(super) struct Pool<T> {
    /// Where the next search starts. Nodes are retired in the order in which they were taken.
    next_place: AtomicUsize,
    surplus: Surplus<T>,
    reservation: Option<Box<Reservation>>,
    /// The shelf of a queue with no reservation.
    small_shelf: [Place; SHELF_PLACES],
    items: PhantomData<fn(T) -> T>,
}

/// The nodes of a preallocated queue, in one block, and their shelf.
struct Reservation {
    plan: Plan,
    shelf: Box<[Place]>,
    block: NonNull<u8>,
    layout: Layout,
}

/// What a search of the shelf found.
pub(super) enum Search<T> {
    Found(Blank<T>),
    /// Nothing, but for this many nodes that hazards protect.
    Pinned(usize),
}

impl<T> Pool<T> {
    pub(super) const SIZING: Sizing = Sizing::of::<T>();

    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                next_place: AtomicUsize::new(0),
                surplus: Surplus::new(),
                reservation: None,
                small_shelf: repeat![AtomicPtr::new(VACANT); SHELF_PLACES],
                items: PhantomData,
            }
        }
    }

    /// Preallocates, unless the memory that takes cannot be addressed.
    pub(super) fn reserved(items: usize, threads: usize) -> Option<Self> {
        let plan = Self::SIZING.plan(items, threads)?;
        let node = Node::<T>::layout(plan.capacity).pad_to_align();
        let size = node.size().checked_mul(plan.nodes)?;
        let layout = Layout::from_size_align(size, node.align()).ok()?;
        let block = node::allocate(layout);
        // SAFETY: the block is fresh and this long. Writing it takes its page faults now.
        unsafe { block.write_bytes(u8::MAX, size) };
        let shelve = |home| {
            // SAFETY: the block is an array of `plan.nodes` nodes, and each is built once.
            let blank = unsafe {
                Blank::<T>::build(block.add(home * node.size()), plan.capacity, Some(home))
            };
            Place::new(blank.into_raw().as_ptr())
        };
        let mut pool = Self::new();
        pool.reservation = Some(Box::new(Reservation {
            plan,
            shelf: (0..plan.nodes).map(shelve).collect(),
            block,
            layout,
        }));
        Some(pool)
    }

    fn shelf(&self) -> &[Place] {
        match &self.reservation {
            Some(reservation) => &reservation.shelf,
            None => &self.small_shelf[..Self::SIZING.kept_nodes],
        }
    }

    /// The most cells that a producer may reserve at once in a node of this capacity.
    #[inline]
    pub(super) fn longest_run(&self, capacity: usize) -> usize {
        match &self.reservation {
            Some(reserved) if reserved.plan.capacity == capacity => reserved.plan.longest_run,
            _ => sizing::longest_run(capacity),
        }
    }

    /// Looks for a node to reuse, and frees those it meets that are smaller than `least` cells.
    /// Reserved nodes are never too small.
    pub(super) fn search(&self, seating: &Seating<T>, least: usize, backlog: usize) -> Search<T> {
        let shelf = self.shelf();
        let (least, places) = match self.reservation.as_deref() {
            None => (least, shelf.len()),
            // Well past its capacity nothing is promised, and a long shelf would be searched in vain.
            Some(Reservation { plan, .. }) if backlog > plan.items + 2 * plan.capacity => {
                (0, SHELF_PLACES)
            }
            Some(_) => (0, shelf.len()),
        };
        let start = self.next_place.load(Relaxed);
        let mut pinned = 0;
        for home in (start..shelf.len()).chain(0..start).take(places) {
            let Some(node) = take_from(&shelf[home]) else {
                continue;
            };
            if is_protected(seating, node) {
                put_at(&shelf[home], node);
                pinned += 1;
                continue;
            }
            // SAFETY: a shelved node is drained and unlinked, this thread alone took it, and a
            // scan after that found no hazard on it.
            let blank = unsafe { Blank::<T>::adopt(node) };
            if blank.node().capacity() >= least {
                self.next_place.store(home + 1, Relaxed);
                return Search::Found(blank.clear());
            }
            // SAFETY: `least` is 0 for reserved nodes, so this one was allocated alone.
            unsafe { blank.free() };
            shelf[home].store(VACANT, Relaxed);
        }
        Search::Pinned(pinned)
    }

    /// Allocates a node, with a home if one is vacant.
    pub(super) fn allocate(&self, capacity: usize, pinned: usize) -> Blank<T> {
        let blank = Blank::allocate(capacity, self.claim_home());
        // Pinned nodes show that threads come and go. Allocate for more of them now, and not one
        // by one whenever scheduling happens to pin more nodes at once than it has before.
        if pinned > 0 && capacity == Self::SIZING.largest {
            for home in std::iter::from_fn(|| self.claim_home()).take(2 * pinned + 2) {
                self.give_back(Blank::allocate(capacity, Some(home)));
            }
        }
        blank
    }

    fn claim_home(&self) -> Option<usize> {
        if self.reservation.is_some() {
            return None;
        }
        self.shelf().iter().position(|place| {
            place.load(Relaxed) == VACANT
                && place
                    .compare_exchange(VACANT, AWAY, Relaxed, Relaxed)
                    .is_ok()
        })
    }

    /// Takes back a node that no other thread can reach.
    pub(super) fn give_back(&self, blank: Blank<T>) {
        match blank.node().home() {
            Some(home) => put_at(&self.shelf()[home], blank.into_raw()),
            // SAFETY: every reserved node has a home.
            None => unsafe { blank.free() },
        }
    }

    /// Takes back a node that other threads may still be reading.
    ///
    /// # Safety
    /// The node is this pool's, all its items are claimed, and the caller unlinked it.
    pub(super) unsafe fn retire(&self, seating: &Seating<T>, node: NonNull<Header>) {
        // SAFETY: nobody reuses or frees a node before it is retired.
        match unsafe { Node::<T>::at(node) }.home() {
            Some(home) => put_at(&self.shelf()[home], node),
            // SAFETY: the caller's promise, and a node with no home was allocated alone.
            None => unsafe { self.surplus.add(node) },
        }
        self.surplus.free_unprotected(seating);
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        if let Some(Reservation { block, layout, .. }) = self.reservation.as_deref() {
            // SAFETY: the block has this layout, and no thread is inside a queue that is dropped.
            return unsafe { dealloc(block.as_ptr(), *layout) };
        }
        for node in self.small_shelf.iter().filter_map(take_from) {
            // SAFETY: as above, and these nodes are drained and were allocated alone.
            unsafe { Blank::<T>::adopt(node).free() };
        }
    }
}

fn put_at(place: &Place, node: NonNull<Header>) {
    // Partner: `take_from`. The node's unlinking then comes before the taker's scan.
    place.store(node.as_ptr(), Release);
}

fn take_from(place: &Place) -> Option<NonNull<Header>> {
    let seen = place.load(Relaxed);
    if seen == VACANT || seen == AWAY {
        return None;
    }
    // The node may have been used and shelved again meanwhile, which is as good. Partner: `put_at`.
    // Loom cannot see this: the fence of the scan that follows acquires as well. ThreadSanitizer,
    // which ignores fences, does.
    NonNull::new(place.compare_exchange(seen, AWAY, Acquire, Relaxed).ok()?)
}

fn is_protected<T>(seating: &Seating<T>, node: NonNull<Header>) -> bool {
    let key = seating.key(node);
    let mut protected = false;
    seating.scan(|held| protected |= held == key);
    protected
}
