//! Where a queue's nodes come from, and where they go.
//!
//! The pool is an array of *places*. A node either has one, to which it returns after each use, or
//! it is freed after one use. A producer takes one node from its place at a time, scans the hazards,
//! and puts the node back if it is still protected. So a call that stalls anywhere has at most one
//! node in hand, which is what makes preallocation a guarantee.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
// Not from `sync`: these only say where to look first, and modelling them would multiply schedules.
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::access::Ends;
use super::node::{self, Header, Node, OwnedNode};
use super::retired::RetiredList;
use super::sizing::{MOST_KEPT_NODES, Plan, RunLimits, Sizing};
use crate::sync::{AtomicPtr, const_fn, dealloc, repeat};

/// A place holds a retired node, or one of these two.
type Place = AtomicPtr<Header>;
/// No node has this place.
const VACANT: *mut Header = ptr::null_mut();
/// The node that has this place is in use.
const IN_USE: *mut Header = ptr::dangling_mut();

pub(super) struct Pool<T> {
    /// Where the next search goes on.
    next_place: AtomicUsize,
    /// The place that is tried before that: its node is in the cache, and is seldom protected.
    last_retired: AtomicUsize,
    retired: RetiredList<T>,
    reservation: Option<Box<Reservation>>,
    /// The places of a queue with no reservation.
    own_places: [Place; MOST_KEPT_NODES],
    items: PhantomData<fn(T) -> T>,
}

/// The nodes of a preallocated queue, in one block, and their places.
struct Reservation {
    plan: Plan,
    places: Box<[Place]>,
    block: NonNull<u8>,
    layout: Layout,
}

/// What a search of the places found.
pub(super) enum Search<T> {
    Found(OwnedNode<T>),
    /// Nothing, but for this many nodes of the right size that hazards protect.
    Pinned(usize),
}

impl<T> Pool<T> {
    pub(super) const SIZING: Sizing = Sizing::of::<T>();

    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                next_place: AtomicUsize::new(0),
                last_retired: AtomicUsize::new(0),
                retired: RetiredList::new(),
                reservation: None,
                own_places: repeat![AtomicPtr::new(VACANT); MOST_KEPT_NODES],
                items: PhantomData,
            }
        }
    }

    /// Preallocates, unless the memory that takes cannot be addressed.
    pub(super) fn preallocated(plan: Plan) -> Option<Self> {
        let node = Node::<T>::layout(plan.capacity).pad_to_align();
        let size = node.size().checked_mul(plan.nodes)?;
        let layout = Layout::from_size_align(size, node.align()).ok()?;
        let block = node::allocate(layout);
        // SAFETY: the block is fresh and this long. Writing it takes its page faults now.
        unsafe { block.write_bytes(u8::MAX, size) };
        let build = |index| {
            // SAFETY: the block is an array of `plan.nodes` nodes, and each is built once.
            let owned = unsafe {
                OwnedNode::<T>::build(block.add(index * node.size()), plan.capacity, Some(index))
            };
            Place::new(owned.into_raw().as_ptr())
        };
        let mut pool = Self::new();
        pool.reservation = Some(Box::new(Reservation {
            plan,
            places: (0..plan.nodes).map(build).collect(),
            block,
            layout,
        }));
        Some(pool)
    }

    fn places(&self) -> &[Place] {
        match &self.reservation {
            Some(reservation) => &reservation.places,
            None => &self.own_places[..Self::SIZING.kept_nodes],
        }
    }

    /// How many cells a producer may reserve at once in a node of this capacity.
    #[inline]
    pub(super) fn run_limits(&self, capacity: usize) -> RunLimits {
        match self.plan() {
            Some(plan) if plan.capacity == capacity => plan.run_limits,
            _ => RunLimits::unplanned(capacity),
        }
    }

    #[inline]
    pub(super) fn plan(&self) -> Option<&Plan> {
        self.reservation
            .as_ref()
            .map(|reservation| &reservation.plan)
    }

    /// Looks for a node to reuse, and frees those it meets that are smaller than `least` cells.
    /// Reserved nodes are never too small.
    pub(super) fn search(&self, ends: &Ends, least: usize, backlog: usize) -> Search<T> {
        let places = self.places();
        let (least, tries) = match self.reservation.as_deref() {
            None => (least, places.len()),
            // Well past its capacity nothing is promised, and many places would be searched in vain.
            Some(Reservation { plan, .. }) if backlog > plan.items + 2 * plan.capacity => {
                (0, MOST_KEPT_NODES)
            }
            Some(_) => (0, places.len()),
        };
        let start = self.next_place.load(Relaxed);
        let mut pinned = 0;
        let first = Some(self.last_retired.load(Relaxed)).filter(|&first| first < places.len());
        let others = (start..places.len())
            .chain(0..start)
            .filter(|&index| Some(index) != first);
        for index in first.into_iter().chain(others).take(tries) {
            let Some(node) = take_from(&places[index]) else {
                continue;
            };
            if ends.protected(&[node]) != 0 {
                // SAFETY: this thread has the node in hand, so nobody frees or reuses it.
                pinned += usize::from(unsafe { Node::<T>::at(node) }.capacity() >= least);
                put_at(&places[index], node);
                continue;
            }
            // SAFETY: a node in its place is drained and unlinked, this thread alone took it, and a
            // scan after that found no hazard on it.
            let owned = unsafe { OwnedNode::<T>::adopt(node) };
            if owned.view().capacity() >= least {
                if Some(index) != first {
                    self.next_place.store(index + 1, Relaxed);
                }
                return Search::Found(owned.clear());
            }
            // SAFETY: `least` is 0 for reserved nodes, so this one was allocated alone.
            unsafe { owned.free() };
            places[index].store(VACANT, Relaxed);
        }
        Search::Pinned(pinned)
    }

    /// Allocates a node, with a place if one is vacant.
    pub(super) fn allocate(&self, capacity: usize, pinned: usize) -> OwnedNode<T> {
        let owned = OwnedNode::allocate(capacity, self.claim_place());
        // Pinned nodes show that threads come and go. Allocate for more of them now, and not one
        // by one whenever scheduling happens to pin more nodes at once than it has before.
        if pinned > 0 && capacity >= Self::SIZING.busy {
            for index in std::iter::from_fn(|| self.claim_place()).take(2 * pinned + 2) {
                self.give_back(OwnedNode::allocate(capacity, Some(index)));
            }
        }
        owned
    }

    fn claim_place(&self) -> Option<usize> {
        if self.reservation.is_some() {
            return None;
        }
        self.places().iter().position(|place| {
            place.load(Relaxed) == VACANT
                && place
                    .compare_exchange(VACANT, IN_USE, Relaxed, Relaxed)
                    .is_ok()
        })
    }

    /// Takes back a node that no other thread can reach.
    pub(super) fn give_back(&self, owned: OwnedNode<T>) {
        match owned.view().place() {
            Some(index) => put_at(&self.places()[index], owned.into_raw()),
            // SAFETY: every reserved node has a place.
            None => unsafe { owned.free() },
        }
    }

    /// Takes back a node that other threads may still be reading.
    ///
    /// # Safety
    /// The node is this pool's, all its items are claimed, and the caller unlinked it.
    pub(super) unsafe fn retire(&self, ends: &Ends, node: NonNull<Header>) {
        // SAFETY: nobody reuses or frees a node before it is retired.
        match unsafe { Node::<T>::at(node) }.place() {
            Some(index) => {
                put_at(&self.places()[index], node);
                self.last_retired.store(index, Relaxed);
            }
            // SAFETY: the caller's promise, and a node with no place was allocated alone.
            None => unsafe { self.retired.add(node) },
        }
        self.retired.free_unprotected(ends);
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        if let Some(Reservation { block, layout, .. }) = self.reservation.as_deref() {
            // SAFETY: the block has this layout, and no thread is inside a queue that is dropped.
            return unsafe { dealloc(block.as_ptr(), *layout) };
        }
        for node in self.own_places.iter().filter_map(take_from) {
            // SAFETY: as above, and these nodes are drained and were allocated alone.
            unsafe { OwnedNode::<T>::adopt(node).free() };
        }
    }
}

#[inline]
fn put_at(place: &Place, node: NonNull<Header>) {
    // Partner: `take_from`. The node's unlinking then comes before the taker's scan.
    place.store(node.as_ptr(), Release);
}

#[inline]
fn take_from(place: &Place) -> Option<NonNull<Header>> {
    let seen = place.load(Relaxed);
    if seen == VACANT || seen == IN_USE {
        return None;
    }
    // The node may have been used and put back meanwhile, which is as good. Partner: `put_at`.
    // Loom cannot see this: the fence of the scan that follows acquires as well. ThreadSanitizer,
    // which ignores fences, does.
    NonNull::new(
        place
            .compare_exchange(seen, IN_USE, Acquire, Relaxed)
            .ok()?,
    )
}
