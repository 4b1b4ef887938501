//! The surplus list alone. In a whole queue, two retirements at once have too many schedules.

use std::rc::Rc;

use super::{Blank, Seating, Surplus};
use crate::models::{Depth, assert_outcomes};
use crate::sync::{NodeCounts, thread};

/// Either thread can free the other's node.
#[test]
fn two_threads_retire_at_once() {
    assert_outcomes(Depth::Exhaustive, [2], || {
        let shared = Rc::new((Surplus::<u8>::new(), Seating::new()));
        shared.1.scan(|_| ());
        let before = NodeCounts::now();
        let retire = |(surplus, seating): &(Surplus<u8>, Seating<u8>)| {
            // SAFETY: the node is new, empty and this thread's alone.
            unsafe { surplus.add(Blank::<u8>::allocate(2, None).into_raw()) };
            surplus.free_unprotected(seating);
        };
        let theirs = Rc::clone(&shared);
        let other = thread::spawn(move || retire(&theirs));
        retire(&shared);
        other.join().unwrap();
        NodeCounts::now().freed - before.freed
    });
}
