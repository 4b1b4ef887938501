//! The retire list alone. In a whole queue, two retirements at once have too many schedules.

use std::rc::Rc;

use crate::models::{Depth, assert_outcomes};
use crate::queue::access::Ends;
use crate::queue::node::OwnedNode;
use crate::queue::retired::RetiredList;
use crate::sync::{NodeCounts, thread};

/// Either thread can free the other's node.
#[test]
fn two_threads_retire_at_once() {
    assert_outcomes(Depth::Exhaustive, [2], || {
        let shared = Rc::new((RetiredList::<u8>::new(), Ends::new()));
        let before = NodeCounts::now();
        let retire = |(retired, ends): &(RetiredList<u8>, Ends)| {
            // SAFETY: the node is new, empty and this thread's alone.
            unsafe { retired.add(OwnedNode::<u8>::allocate(2, None).into_raw()) };
            retired.free_unprotected(ends);
        };
        let theirs = Rc::clone(&shared);
        let other = thread::spawn(move || retire(&theirs));
        retire(&shared);
        other.join().unwrap();
        NodeCounts::now().freed - before.freed
    });
}
