//! Whether a thread spins and yields before it sleeps.
//!
//! That saves two system calls and a wake-up if the wait is short, and wastes CPU if it is not. On a
//! CPU that is shared with a busy thread, a yield gives away a whole time slice, whereas a sleeper is
//! woken at once. So each thread does only what has lately paid off for it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::clock::{Deadline, now};
use super::{End, Side};
use crate::sync::{in_model, spin_loop};

/// There `Instant::now` panics.
const HAS_NO_CLOCK: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// How many attempts are made between spins, and then between yields. The yields outlast a wake-up
/// at the other end: with fewer, two ends that keep pace with each other fall into sleeping in turn.
const ATTEMPTS: usize = 16;
/// The longest first pause, in spins: a few microseconds.
const LONGEST_PAUSE: usize = 128;
/// After a sleep this short, spinning might have done.
const SHORT_SLEEP: Duration = Duration::from_micros(200);
/// How many short sleeps in a row come before a thread spins, at first or after spinning in vain.
const SLEEPS_BEFORE_SPINNING: u8 = 8;
/// A yield that takes this long has gone to a thread that does not yield back.
const LONG_YIELD: Duration = Duration::from_micros(500);
/// What a short yield that ends a wait is taken to save. Savings of up to 2,000 of them are set
/// against long yields, so that a rare one does no harm.
const SAVING: Duration = Duration::from_micros(5);
/// How long the thread does not yield after a loss that its savings do not cover.
const COOLDOWN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Statistics {
    /// How many more short sleeps come before the thread spins again.
    sleeps_left: u8,
    savings: Duration,
    /// The unbounded channel that the thread last waited on, and how many messages that had passed.
    last_wait: (usize, usize),
    no_yield_before: Option<Instant>,
}

/// Not inlined, so that no caller keeps the thread-local's address while a coroutine moves.
#[inline(never)]
fn update(change: &mut dyn FnMut(&mut Statistics)) -> Statistics {
    thread_local! {
        static STATISTICS: Cell<Statistics> = const {
            Cell::new(Statistics {
                sleeps_left: SLEEPS_BEFORE_SPINNING,
                savings: Duration::ZERO,
                last_wait: (0, 0),
                no_yield_before: None,
            })
        };
    }
    let mut statistics = STATISTICS.get();
    change(&mut statistics);
    STATISTICS.set(statistics);
    statistics
}

/// Returns a test of whether the channel has since gone on without this thread, at a message every
/// two microseconds or faster. Then the CPU has gone to its peers, and not to a stranger.
fn watch_traffic(side: Option<Side<'_>>) -> impl Fn(Duration) -> bool {
    let start = side.map(|side| (side, side.channel.progress()));
    move |time| {
        start.is_some_and(|(side, start)| {
            let received = side.channel.progress().wrapping_sub(start);
            // So many can be received although this thread is the only one to send.
            let backlog = if side.end == End::Send {
                side.channel.limit()
            } else {
                0
            };
            received.saturating_sub(backlog) as u128 > time.as_micros() / 2
        })
    }
}

/// Repeats `attempt` for some microseconds, if that is likely to pay. Returns whether it succeeded.
/// `side` is the one buffered channel that the thread waits on, if there is one.
pub(crate) fn spin(
    side: Option<Side<'_>>,
    deadline: Deadline,
    attempt: &mut dyn FnMut() -> bool,
) -> bool {
    let before = update(&mut |_| ());
    if HAS_NO_CLOCK || in_model() || before.sleeps_left > 0 {
        return false;
    }
    // A receiver that follows close behind a stream of messages fights the sender for the cache
    // line of each. So it first pauses, for one spin a message since it last waited: none in request
    // and reply. A ring pauses by itself.
    if let Some(side) = side.filter(|side| side.channel.limit() == usize::MAX) {
        let (channel, received) = (
            std::ptr::from_ref(side.list).addr(),
            side.channel.progress(),
        );
        update(&mut |it| it.last_wait = (channel, received));
        if channel == before.last_wait.0 {
            let streak = received.wrapping_sub(before.last_wait.1);
            (1..streak.min(LONGEST_PAUSE)).for_each(|_| spin_loop());
        }
    }
    let spin_once = |_| {
        (0..2).for_each(|_| spin_loop());
        attempt()
    };
    let may_yield = || before.no_yield_before.is_none_or(|time| time <= now());
    let has_succeeded =
        (0..ATTEMPTS).any(spin_once) || (may_yield() && yield_between(side, deadline, attempt));
    if !has_succeeded {
        update(&mut |it| it.sleeps_left = SLEEPS_BEFORE_SPINNING);
    }
    has_succeeded
}

fn yield_between(
    side: Option<Side<'_>>,
    deadline: Deadline,
    attempt: &mut dyn FnMut() -> bool,
) -> bool {
    let (start, has_gone_on) = (now(), watch_traffic(side));
    let mut before = start;
    for _ in 0..ATTEMPTS {
        if deadline <= Deadline::At(before) {
            break;
        }
        std::thread::yield_now();
        let after = now();
        let length = after - before;
        if length >= LONG_YIELD && !has_gone_on(after - start) {
            update(&mut |it| {
                if length > it.savings {
                    it.no_yield_before = Some(after + COOLDOWN);
                }
                it.savings = it.savings.saturating_sub(length);
            });
            return attempt();
        }
        if attempt() {
            update(&mut |it| it.savings = (it.savings + SAVING).min(2000 * SAVING));
            return true;
        }
        before = after;
    }
    false
}

/// Calls `sleep`, and learns from how long it takes.
pub(super) fn time_sleep(side: Option<Side<'_>>, sleep: &mut dyn FnMut()) {
    if HAS_NO_CLOCK || in_model() {
        return sleep();
    }
    let (start, has_gone_on) = (now(), watch_traffic(side));
    sleep();
    let length = now() - start;
    let is_busy = has_gone_on(length);
    update(&mut |it| {
        it.sleeps_left = match length < SHORT_SLEEP {
            _ if is_busy => 0,
            true => it.sleeps_left.saturating_sub(1),
            // So that a trickle never leads to a yield.
            false => SLEEPS_BEFORE_SPINNING,
        }
    });
}
