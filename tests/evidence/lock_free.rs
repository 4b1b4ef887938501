//! A frozen thread holds up nobody. See `freeze`.

use std::collections::VecDeque;
use std::iter;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use hazq::hazard::{Atomic, Domain};

use crate::freeze::{HeldUpBy, Victim, freeze};
use common::{Drops, watchdog};

/// Far longer than a busy machine keeps a thread waiting.
const PATIENCE: Duration = Duration::from_secs(20);
/// The victim's items. The witness counts from 1.
pub const FILLER: u64 = 0;

pub fn assert_lock_free(round: impl FnMut(&Victim<'_>), witness: impl FnMut() + Send) {
    let _watchdog = watchdog();
    assert_eq!(freeze(PATIENCE, round, witness), Ok(()));
}

/// Pushes items, often enough to fill and retire nodes, and must get them all back in order.
/// Returns how many of the victim's it popped too.
pub fn pass_through(push: impl Fn(u64), pop: impl Fn() -> Option<u64>) -> u64 {
    let own = 1..=1 << fastrand::u32(..10);
    own.clone().for_each(push);
    let (fillers, popped): (Vec<_>, Vec<_>) = iter::from_fn(pop).partition(|&it| it == FILLER);
    assert!(popped.into_iter().eq(own));
    fillers.len() as u64
}

#[test]
fn a_mutex_queue_is_caught() {
    let _watchdog = watchdog();
    let queue = Mutex::new(VecDeque::new());
    let push = |item| queue.lock().unwrap().push_back(item);
    let pop = || queue.lock().unwrap().pop_front();
    let round = |victim: &Victim<'_>| {
        victim.during("push", || push(FILLER));
        pop();
    };
    let witness = || drop(queue.lock().unwrap());
    let verdict = freeze(Duration::from_secs(1), round, witness);
    assert_eq!(verdict, Err(HeldUpBy("push")));
}

#[test]
fn the_cell_and_its_reclamation() {
    let (domain, drops, made) = (Domain::new(), Drops::default(), AtomicU64::new(0));
    let value = || (made.fetch_add(1, SeqCst), drops.token());
    let cell = Atomic::new_in(value(), &domain);
    assert_lock_free(
        |victim| {
            let seen = victim.during("load", || cell.load());
            let _ = victim.during("compare_exchange", || cell.compare_exchange(&seen, value()));
            victim.during("store", || cell.store(value()));
            victim.during("swap", || cell.swap(value()));
            victim.during("update", || cell.update(|_| value()));
            if fastrand::u8(..4) == 0 {
                victim.during("reclaim", || domain.reclaim());
            }
        },
        || {
            for _ in 0..1 << fastrand::u32(..9) {
                let new = value();
                let number = new.0;
                assert!(cell.compare_exchange(&cell.load(), new).is_ok());
                assert_eq!(cell.load().0, number);
            }
            let alive = made.load(SeqCst) - drops.count() as u64;
            assert!(alive < 1000, "{alive} values are waiting to be dropped");
        },
    );
    drop((cell, domain));
    assert_eq!(drops.count() as u64, made.load(SeqCst));
}

#[test]
// Without a 128-bit compare-and-swap, the scheduler's calls take a lock.
#[cfg(all(feature = "timer", target_pointer_width = "64"))]
fn schedule_cancel_and_reschedule() {
    const LATER: Duration = Duration::from_secs(3600);
    let scheduler = hazq::timer::Scheduler::new(1).unwrap();
    let (ran, wait) = hazq::channel::unbounded();
    let soon = || Duration::from_micros(fastrand::u64(..200));
    assert_lock_free(
        |victim| {
            // Never from soon to sooner: the job could run meanwhile, and the next one in its slot
            // would wait for the frozen thread, as the manual's limits say.
            let (delay, then) = match fastrand::bool() {
                true => (soon(), LATER),
                false => (LATER, soon()),
            };
            let timer = victim.during("schedule", || scheduler.schedule_after(delay, || ()));
            let timer = timer.unwrap();
            victim.during("reschedule", || timer.reschedule_after(then));
            victim.during("cancel", || timer.cancel());
        },
        || {
            assert!(scheduler.schedule_after(LATER, || ()).unwrap().cancel());
            let ran = ran.clone();
            let timer = scheduler.schedule_after(LATER, move || ran.send(()).unwrap());
            assert!(timer.unwrap().reschedule_after(Duration::ZERO));
            wait.recv().unwrap();
        },
    );
}
