//! Getting a lease while another thread calls or scans, and calls that find no slot of the domain's.

use std::rc::Rc;

use super::race::{check_on, check_to, script};
use super::script::Op::*;
use super::{roomy, unpooled};
use crate::models::{Depth, assert_outcomes};
use crate::queue::Queue;
use crate::queue::list::End;
use crate::sync::thread;

#[test]
fn a_producer_gets_its_lease_in_mid_stream() {
    let changing = script(&[Push, Push], &[LeaseBack, Push]);
    check_on(roomy, [changing, script(&[Len], &[Push]).leased()]);
}

#[test]
fn a_consumer_gets_its_lease_in_mid_stream() {
    let changing = script(&[PushBatch(2), Push], &[Pop, LeaseFront, Pop]);
    check_on(roomy, [changing, script(&[IsEmpty], &[Pop]).leased()]);
}

/// Both make the table of threads, and that of leases.
#[test]
fn two_threads_ask_at_once() {
    let first = script(&[Push, Push], &[LeaseFront, Pop]);
    check_to(
        Depth::TwoPreemptions,
        Queue::new,
        [first, script(&[], &[LeaseFront, Pop])],
    );
}

/// The scan may or may not find the table, the lease and the address in its slot.
#[test]
fn the_first_lease_against_a_scan() {
    let scripts = [
        script(&[PushBatch(3), Pop], &[Pop]),
        script(&[Pop], &[LeaseFront, Pop]),
    ];
    assert_eq!(
        check_to(Depth::TwoPreemptions, unpooled, scripts).freed,
        [0, 1]
    );
}

/// Three guests, and the domain has two slots.
#[test]
fn a_call_that_finds_every_slot_held() {
    let other = script(&[], &[Pop]);
    let first = script(&[PushBatch(3), IsEmpty], &[Pop]);
    check_to(Depth::TwoPreemptions, Queue::new, [first, other, other]);
}

/// This thread has a lease at one queue. Another drops that, and gets a lease at a second queue, whose
/// table may have the address of the first's. This thread must find no lease of its own there.
#[test]
fn a_lease_is_not_found_again_in_a_later_queue() {
    assert_outcomes(Depth::Exhaustive, [Some(2)], || {
        let (first, second) = (Queue::from_iter([1]), Rc::new(Queue::from_iter([2])));
        first.list.lease_to_thread(End::Front, true);
        assert_eq!(first.pop(), Some(1));

        let theirs = Rc::clone(&second);
        let other = thread::spawn(move || {
            drop(first);
            theirs.list.lease_to_thread(End::Front, true);
        });
        assert!(second.list.thread_at(End::Front).lease.is_none());
        let popped = second.pop();
        other.join().unwrap();
        popped
    });
}
