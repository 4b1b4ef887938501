//! Changing from occasional calls to a cached cursor and back, while another thread calls or scans.

use super::race::{Script, check, check_on, check_to, script};
use super::roomy;
use super::script::Op::*;
use crate::models::Depth;
use crate::queue::Queue;

/// Its pop frees the second node, once the other thread has popped the last item there.
fn scanner() -> Script {
    script(&[PushBatch(5), IsClosed, PopBatch(3)], &[Pop])
}

#[test]
fn a_producer_caches_its_cursor_in_mid_stream() {
    let changing = script(&[Prepare, Push, Push], &[CacheBack, Push]);
    check_on(roomy, [changing, script(&[Len], &[Push]).cached()]);
}

#[test]
fn a_consumer_caches_its_cursor_in_mid_stream() {
    let changing = script(&[Prepare, PushBatch(2), Push], &[Pop, CacheFront, Pop]);
    check_on(roomy, [changing, script(&[IsEmpty], &[Pop]).cached()]);
}

/// Both make the list of grants, and both ask for its first.
#[test]
fn two_threads_ask_at_once() {
    let first = script(&[Prepare, Push, Push], &[CacheFront, Pop]);
    check([first, script(&[Prepare], &[CacheFront, Pop])]);
}

/// The scan may or may not find the list, the grant and the hazard.
#[test]
fn the_first_grant_against_a_scan() {
    let scripts = [scanner(), script(&[Prepare, Pop], &[CacheFront, IsEmpty])];
    let nodes = check_to(Depth::ThreePreemptions, Queue::new, scripts);
    assert_eq!(nodes.freed, [0, 1]);
}

/// The thread's cache is made during the race, so the scan must see it built.
#[test]
fn a_new_threads_grant_against_a_scan() {
    check([scanner().cached(), script(&[Pop], &[CacheFront])]);
}

/// The cursor leaves the second node for another queue, and its thread returns as an occasional caller.
#[test]
fn an_eviction_against_a_scan() {
    let evicted = script(&[Pop], &[Switch, CacheFront, Switch, IsEmpty]);
    assert_eq!(check([scanner().cached(), evicted.cached()]).freed, [0, 1]);
}

/// The thread exits, and the other takes its grant over and frees the node that it was reading.
#[test]
fn a_takeover_against_an_exit() {
    let taker = script(
        &[PushBatch(5), IsClosed, PopBatch(3), Prepare],
        &[CacheFront, Pop],
    );
    assert_eq!(
        check([taker, script(&[Pop], &[Exit]).cached()]).freed,
        [0, 1]
    );
}

/// The thread gets its ended grant back, just as the other has found it ended.
#[test]
fn a_takeover_against_a_renewal() {
    let taker = script(
        &[PushBatch(5), IsClosed, PopBatch(3), Prepare],
        &[CacheFront, Pop],
    );
    let returning = script(&[Pop, Switch, CacheFront, Switch], &[CacheFront, IsEmpty]);
    let nodes = check_to(
        Depth::ThreePreemptions,
        Queue::new,
        [taker, returning.cached()],
    );
    assert_eq!(nodes.freed, [0, 1]);
}

/// The producer gives up its run of cells with its cursor.
#[test]
fn a_producer_leaves_and_returns() {
    let producer = script(&[Push, Push], &[Switch, CacheBack, Switch, Push]);
    check_on(
        roomy,
        [producer, script(&[Len], &[Len])].map(Script::cached),
    );
}
