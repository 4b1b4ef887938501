//! The queue's own retire list, for nodes that the pool will not keep.
//!
//! It is separate from the domain's lists so that `pop` never runs a stranger's destructor, and no
//! node outlives its queue. It holds little more than the nodes that hazards protect, and those are
//! looked at again only after enough retirements to pay for it.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
// Not from `sync`: the countdown orders nothing, and no model keeps enough nodes to start it.
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::access::Ends;
use super::node::{Header, Node, OwnedNode};
use crate::sync::{AtomicPtr, const_fn};

/// How many nodes one scan decides on.
const BATCH: usize = u64::BITS as usize;

/// A scan that has to keep nodes is repeated after one more retirement for each so many of them.
const KEPT_PER_RETIREMENT: usize = 4;

/// A stack that is only ever pushed to or taken whole, and so has no ABA problem.
pub(super) struct RetiredList<T> {
    top: AtomicPtr<Header>,
    /// How many retirements go by before the next scan. Racing updates only move that scan.
    countdown: AtomicUsize,
    items: PhantomData<fn(T) -> T>,
}

impl<T> RetiredList<T> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                top: AtomicPtr::new(ptr::null_mut()),
                countdown: AtomicUsize::new(0),
                items: PhantomData,
            }
        }
    }

    /// # Safety
    /// The node was allocated alone and is unlinked, all its items are claimed, and the caller
    /// alone has the duty to free it.
    pub(super) unsafe fn add(&self, node: NonNull<Header>) {
        let mut top = self.top.load(Relaxed);
        loop {
            // SAFETY: nobody else frees the node until the CAS below succeeds.
            unsafe { Node::<T>::at(node) }
                .next_retired()
                .store(top, Relaxed);
            // Partner: `take_all`. The node's unlinking then comes before the taker's scan.
            match self
                .top
                .compare_exchange(top, node.as_ptr(), Release, Relaxed)
            {
                Ok(_) => return,
                Err(current) => top = current,
            }
        }
    }

    /// Takes the list, and with it the duty to free or put back each node that is yielded.
    fn take_all(&self) -> impl Iterator<Item = NonNull<Header>> + use<T> {
        // Partner: `add`.
        let mut rest = self.top.swap(ptr::null_mut(), Acquire);
        std::iter::from_fn(move || {
            let node = NonNull::new(rest)?;
            // SAFETY: only the caller frees this node, and it has not been given it yet.
            rest = unsafe { Node::<T>::at(node) }.next_retired().load(Relaxed);
            Some(node)
        })
    }

    /// Counts a retirement, and frees what it can if a scan is due.
    pub(super) fn free_unprotected(&self, ends: &Ends) {
        if self.top.load(Relaxed).is_null() {
            return;
        }
        if let Some(left) = self.countdown.load(Relaxed).checked_sub(1) {
            return self.countdown.store(left, Relaxed);
        }
        let mut kept = 0;
        let mut nodes = self.take_all().peekable();
        while nodes.peek().is_some() {
            let mut batch = [NonNull::dangling(); BATCH];
            let places = batch.iter_mut().zip(&mut nodes);
            let filled = places.map(|(place, node)| *place = node).count();
            let protected = ends.protected(&batch[..filled]);
            for (index, &node) in batch[..filled].iter().enumerate() {
                if protected & (1 << index) != 0 {
                    kept += 1;
                    // SAFETY: the node met `add`'s terms before, and the duty is this thread's.
                    unsafe { self.add(node) };
                } else {
                    // SAFETY: a scan after the node was unlinked found no hazard on it.
                    unsafe { OwnedNode::<T>::adopt(node).free() };
                }
            }
        }
        if kept >= KEPT_PER_RETIREMENT {
            self.countdown.store(kept / KEPT_PER_RETIREMENT, Relaxed);
        }
    }
}

impl<T> Drop for RetiredList<T> {
    fn drop(&mut self) {
        for node in self.take_all() {
            // SAFETY: no thread is inside a queue that is dropped.
            unsafe { OwnedNode::<T>::adopt(node).free() };
        }
    }
}
