//! The freeze test: one thread stops dead in the middle of an operation, and another must finish
//! its own work before that one may go on.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use crate::interrupter::Interrupter;

/// How often each operation is frozen.
const FREEZES: usize = 1000;
/// Rounds that are never frozen. A thread's first use of a thread-local takes a lock in libc.
const WARM_UP: usize = 300;

/// The operation that held the other thread up.
#[derive(Debug, PartialEq)]
pub struct HeldUpBy(pub &'static str);

pub struct Victim<'a> {
    interrupter: &'a Interrupter<'a>,
    warm: Cell<bool>,
    held_up: &'a Cell<bool>,
    latest: Cell<&'static str>,
    freezes: RefCell<BTreeMap<&'static str, usize>>,
}

impl Victim<'_> {
    /// Runs `operation`, and may freeze it.
    pub fn during<R>(&self, name: &'static str, operation: impl FnOnce() -> R) -> R {
        let mut freezes = self.freezes.borrow_mut();
        let freezes = freezes.entry(name).or_default();
        if !self.warm.get() || self.held_up.get() || *freezes >= FREEZES {
            return operation();
        }
        let before = self.interrupter.pauses();
        let result = self.interrupter.during(operation);
        if self.interrupter.pauses() > before {
            *freezes += 1;
            self.latest.set(name);
        }
        result
    }

    /// Makes it likely that the next operation is frozen, and near its start.
    pub fn aim(&self) {
        self.interrupter.aim();
    }
}

/// Repeats `round` until each operation that it names has been frozen often enough. At each freeze
/// `witness` runs on another thread, and has `patience` to return.
pub fn freeze(
    patience: Duration,
    mut round: impl FnMut(&Victim<'_>),
    mut witness: impl FnMut() + Send,
) -> Result<(), HeldUpBy> {
    // A socket, because a signal handler may use one.
    let (to_witness, mut to_victim) = UnixStream::pair().unwrap();
    to_witness.set_read_timeout(Some(patience)).unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            while to_victim.read_exact(&mut [0]).is_ok() {
                witness();
                // Fails if the victim has given up.
                let _ = to_victim.write_all(&[0]);
            }
        });
        // Moved in, so that the witness is dismissed however this ends.
        let to_witness = to_witness;
        let held_up = Cell::new(false);
        let stay_frozen = || {
            let mut socket = &to_witness;
            let mut ask = || socket.write_all(&[0]).and(socket.read_exact(&mut [0]));
            held_up.set(held_up.get() || ask().is_err());
        };
        Interrupter::run(&stay_frozen, |interrupter| {
            let victim = Victim {
                interrupter,
                warm: Cell::new(false),
                held_up: &held_up,
                latest: Cell::new(""),
                freezes: RefCell::default(),
            };
            (0..WARM_UP).for_each(|_| round(&victim));
            victim.warm.set(true);
            assert!(!victim.freezes.borrow().is_empty(), "nothing to freeze");
            while victim.freezes.borrow().values().any(|&it| it < FREEZES) {
                round(&victim);
                if held_up.get() {
                    return Err(HeldUpBy(victim.latest.get()));
                }
            }
            Ok(())
        })
    })
}
