//! Whether a thread spins and yields before it sleeps.
//!
//! That saves two system calls and a wake-up if the wait is short, and wastes CPU if it is not. On a
//! CPU that is shared with a busy thread, a yield gives away a whole time slice, whereas a sleeper is
//! woken at once. So each thread does only what has lately paid off for it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::clock::{Deadline, now};
use crate::sync::{in_model, spin_loop};

/// There `Instant::now` panics.
const HAS_NO_CLOCK: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// How many attempts are made between spins, and then between yields. The yields outlast a wake-up
/// at the other end: with fewer, two ends that keep pace with each other fall into sleeping in turn.
const SPINS: usize = 12;
const YIELDS: usize = 16;
/// After a sleep this short, spinning might have done.
const SHORT_SLEEP: Duration = Duration::from_micros(200);
/// Each failure doubles the number of short sleeps before the next try, up to this.
const MOST_SLEEPS: u16 = 256;
/// A yield that takes this long has gone to a thread that does not yield back.
const LONG_YIELD: Duration = Duration::from_micros(500);
/// After a long yield the thread does not yield for so many times as long.
const COOLDOWN: u32 = 256;

#[derive(Clone, Copy)]
struct Statistics {
    /// How many more short sleeps come before the thread spins again.
    sleeps_left: u16,
    /// What `sleeps_left` becomes after the next failure.
    backoff: u16,
    no_yield_before: Option<Instant>,
}

/// Not inlined, so that no caller keeps the thread-local's address while a coroutine moves.
#[inline(never)]
fn update(change: &mut dyn FnMut(&mut Statistics)) -> Statistics {
    thread_local! {
        static STATISTICS: Cell<Statistics> = const {
            Cell::new(Statistics { sleeps_left: 8, backoff: 1, no_yield_before: None })
        };
    }
    let mut statistics = STATISTICS.get();
    change(&mut statistics);
    STATISTICS.set(statistics);
    statistics
}

/// Repeats `attempt` for some microseconds, if that is likely to pay. Returns whether it succeeded.
pub(crate) fn spin(deadline: Deadline, attempt: &mut dyn FnMut() -> bool) -> bool {
    let before = update(&mut |_| ());
    if HAS_NO_CLOCK || in_model() || before.sleeps_left > 0 {
        return false;
    }
    let has_succeeded = (0..SPINS).any(|_| {
        (0..2).for_each(|_| spin_loop());
        attempt()
    }) || yield_between(deadline, before.no_yield_before, attempt);
    update(&mut |it| match has_succeeded {
        true => it.backoff = it.backoff.div_ceil(2),
        false => (it.sleeps_left, it.backoff) = (it.backoff, MOST_SLEEPS.min(2 * it.backoff)),
    });
    has_succeeded
}

fn yield_between(
    deadline: Deadline,
    not_before: Option<Instant>,
    attempt: &mut dyn FnMut() -> bool,
) -> bool {
    let mut before = now();
    if not_before.is_some_and(|time| before < time) {
        return false;
    }
    for _ in 0..YIELDS {
        if deadline <= Deadline::At(before) {
            break;
        }
        std::thread::yield_now();
        let after = now();
        if after - before >= LONG_YIELD {
            let cooldown = ((after - before) * COOLDOWN).min(Duration::from_secs(4));
            update(&mut |it| it.no_yield_before = Some(after + cooldown));
            return attempt();
        }
        if attempt() {
            return true;
        }
        before = after;
    }
    false
}

/// Calls `sleep`, and learns from how long it takes.
pub(super) fn time_sleep(sleep: &mut dyn FnMut()) {
    if HAS_NO_CLOCK {
        return sleep();
    }
    let start = now();
    sleep();
    let is_short = now() - start < SHORT_SLEEP;
    update(&mut |it| match is_short {
        true => it.sleeps_left = it.sleeps_left.saturating_sub(1),
        false => it.sleeps_left = it.sleeps_left.max(8),
    });
}
