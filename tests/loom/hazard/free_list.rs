//! A free list of nodes that are never freed, headed by an `AtomicTagged`, under ABA.

use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::super::{Depth, assert_outcomes};
use super::start;
use crate::hazard::{AtomicTagged, Tagged};
use crate::sync::{AtomicUsize, repeat};

const NODES: usize = 3;

/// Nodes are numbered from 1, and a node's number serves as its address.
struct FreeList {
    head: AtomicTagged<u8>,
    next: [AtomicUsize; NODES + 1],
    advances_tag: bool,
}

impl FreeList {
    fn full(advances_tag: bool) -> Self {
        let list = Self {
            head: AtomicTagged::default(),
            next: repeat![AtomicUsize::new(0); NODES + 1],
            advances_tag,
        };
        (1..=NODES).for_each(|node| list.push(node));
        list
    }

    fn try_replace(&self, head: Tagged<u8>, node: usize) -> bool {
        let mut new = head.successor(ptr::without_provenance_mut(node));
        if !self.advances_tag {
            new.tag = head.tag;
        }
        self.head
            .compare_exchange(head, new, Release, Relaxed)
            .is_ok()
    }

    fn push(&self, node: usize) {
        loop {
            let head = self.head.load(Relaxed);
            self.next[node].store(head.ptr.addr(), Relaxed);
            if self.try_replace(head, node) {
                return;
            }
        }
    }

    fn pop(&self) -> Option<usize> {
        loop {
            let head = self.head.load(Acquire);
            let node = Some(head.ptr.addr()).filter(|&node| node != 0)?;
            if self.try_replace(head, self.next[node].load(Relaxed)) {
                return Some(node);
            }
        }
    }
}

/// One thread pops while the other pops two nodes and returns the first. Tells whether every node
/// then has exactly one owner.
fn survives_aba(advances_tag: bool) -> bool {
    let list = Rc::new(FreeList::full(advances_tag));
    let meddler = start(&list, |list| {
        let (first, second) = (list.pop().unwrap(), list.pop().unwrap());
        list.push(first);
        second
    });
    let mut owned = vec![list.pop().unwrap(), meddler.join().unwrap()];
    owned.extend((0..NODES).map_while(|_| list.pop()));
    owned.sort_unstable();
    owned == [1, 2, 3]
}

#[test]
fn the_tag_defeats_aba() {
    assert_outcomes(Depth::Exhaustive, [true], || survives_aba(true));
}

#[test]
fn without_the_tag_the_same_model_meets_aba() {
    assert_outcomes(Depth::Exhaustive, [false, true], || survives_aba(false));
}
