//! The queue's own retire list, for nodes that the pool will not keep.
//!
//! It is separate from the domain's lists so that `pop` never runs a stranger's destructor, and no
//! node outlives its queue. It is scanned whenever a node is retired, so it holds little more than
//! the nodes that hazards protect.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::{Blank, Header, Node};
use super::seating::Seating;
use crate::sync::{AtomicPtr, const_fn};

/// How many nodes one scan decides on.
const BATCH: usize = 32;

/// A stack that is only ever pushed to or taken whole, and so has no ABA problem.
pub(super) struct Surplus<T> {
    top: AtomicPtr<Header>,
    items: PhantomData<fn(T) -> T>,
}

impl<T> Surplus<T> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { top: AtomicPtr::new(ptr::null_mut()), items: PhantomData }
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

    pub(super) fn free_unprotected(&self, seating: &Seating<T>) {
        if self.top.load(Relaxed).is_null() {
            return;
        }
        let mut nodes = self.take_all().peekable();
        while nodes.peek().is_some() {
            let mut batch = [(NonNull::dangling(), 0, false); BATCH];
            let filled = (batch.iter_mut().zip(&mut nodes))
                .map(|(entry, node)| *entry = (node, seating.key(node), false))
                .count();
            let batch = &mut batch[..filled];
            seating.scan(|held| {
                for (_, key, protected) in &mut *batch {
                    *protected |= *key == held;
                }
            });
            for &mut (node, _, protected) in batch {
                if protected {
                    // SAFETY: the node met `add`'s terms before, and the duty is this thread's.
                    unsafe { self.add(node) };
                } else {
                    // SAFETY: a scan after the node was unlinked found no hazard on it.
                    unsafe { Blank::<T>::adopt(node).free() };
                }
            }
        }
    }
}

impl<T> Drop for Surplus<T> {
    fn drop(&mut self) {
        for node in self.take_all() {
            // SAFETY: no thread is inside a queue that is dropped.
            unsafe { Blank::<T>::adopt(node).free() };
        }
    }
}

// Mounted here, where the list's private interface is in reach.
#[cfg(all(test, loom))]
#[path = "../../tests/loom/queue/surplus.rs"]
mod models;
