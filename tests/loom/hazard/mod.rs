//! Models of the hazard domain.

use std::sync::atomic::Ordering::Relaxed;

use super::{Depth, assert_outcomes};
use crate::hazard::Domain;
use crate::sync::{Arc, AtomicBool, thread};

#[test]
fn an_announcement_is_seen_or_fails_validation() {
    let legal = [(false, false), (false, true), (true, true)];
    assert_outcomes(Depth::Exhaustive, legal, || {
        let linked = Arc::new(AtomicBool::new(true));
        let unlinker = Arc::clone(&linked);
        let scanner = thread::spawn(move || {
            drop(Domain::global().hazard());
            unlinker.store(false, Relaxed);
            let mut seen = false;
            Domain::global().for_each_hazard(|key| seen |= key == 1);
            seen
        });
        let mut hazard = Domain::global().hazard();
        hazard.announce(1);
        (linked.load(Relaxed), scanner.join().unwrap())
    });
}
