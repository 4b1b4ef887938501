//! Whether a thread *lingers* before it sleeps: pauses, spins, and then yields.
//!
//! Lingering saves two system calls and a wake-up if the wait is short, and wastes CPU if it is
//! not. On a CPU that is shared with a busy thread, a yield gives away a whole time slice, whereas
//! a sleeper is woken at once. So each thread does only what has lately paid off for it.

use std::cell::Cell;
use std::mem;
use std::time::{Duration, Instant};

use super::clock::{Deadline, now};
use crate::sync::{in_model, spin_loop};

/// The longest first pause, in spins: a few microseconds.
const LONGEST_PAUSE: usize = 128;
/// The later pauses, short so that a reply is seen as soon as it comes.
const SPINS: [usize; 10] = [2, 2, 2, 2, 2, 2, 2, 2, 4, 4];
/// Enough to outlast a wake-up at the other end. With fewer, two ends that keep pace with each
/// other fall into sleeping in turn.
const YIELDS: usize = 16;

/// After a sleep this short, lingering would have done.
const NEEDLESS_SLEEP: Duration = Duration::from_micros(12);
/// After a sleep this short it might have, had the other end not been sleeping too.
const SHORT_SLEEP: Duration = Duration::from_micros(200);
/// Each failure to linger doubles the number of short sleeps before the next try, up to 2^this.
const MOST_FAILURES: u8 = 8;
/// How many short sleeps it takes to outweigh a long one, so that a trickle never leads to a yield.
const OWED_FOR_LONG_SLEEP: u16 = 8;

/// A yield that takes this long has gone to a thread that does not yield back.
const LONG_YIELD: Duration = Duration::from_micros(500);
/// A long yield has cost nothing if the channel went on without this thread, at a message in this
/// time or less: the CPU was taken by its peers.
const BRISK: Duration = Duration::from_micros(2);
/// What a short yield that ends the wait is taken to save.
const SAVING: Duration = Duration::from_micros(5);
/// The most savings that are set against long yields.
const MOST_SAVINGS: Duration = Duration::from_millis(10);
/// How long yielding stops after a loss that the savings do not cover. The next such loss stops it
/// for four times as long, up to the second figure, so that a busy CPU costs a slice in seconds.
const BANS: (Duration, Duration) = (Duration::from_millis(64), Duration::from_secs(4));

/// What a thread has learnt from its recent waits.
#[derive(Clone, Copy)]
struct Habits {
    /// Rises when lingering fails, and falls when it succeeds.
    failures: u8,
    /// How many more short sleeps come before the thread lingers again.
    sleeps_owed: u16,
    savings: Duration,
    next_ban: Duration,
    no_yield_before: Option<Instant>,
    /// The stream that the thread last waited on, and how far that had got.
    last_wait: (usize, usize),
}

thread_local! {
    static HABITS: Cell<Habits> = const {
        Cell::new(Habits {
            failures: 0,
            sleeps_owed: OWED_FOR_LONG_SLEEP,
            savings: Duration::ZERO,
            next_ban: BANS.0,
            no_yield_before: None,
            last_wait: (0, 0),
        })
    };
}

/// The calling thread's habits, for the length of one wait.
pub(crate) struct Pace {
    habits: Habits,
    pause: usize,
    /// How many messages can be received although this thread is the only one to send.
    pub(super) backlog: usize,
}

impl Pace {
    /// Like `drop`, not inlined, so that no caller keeps the thread-local's address while a
    /// coroutine moves.
    #[inline(never)]
    pub(crate) fn new() -> Self {
        let habits = HABITS.get();
        Self {
            habits,
            pause: 0,
            backlog: 0,
        }
    }

    /// Notes that `source` has passed `progress` messages so far, and plans a first pause of one
    /// spin for each since this thread last waited on it.
    ///
    /// Many mean a stream. Polling that at once would fight the other end for the cache line of
    /// every message, whereas a pause lets it get ahead. Request and reply get no pause. This is
    /// for unbounded channels, since a ring pauses by itself.
    pub(crate) fn follow(&mut self, source: usize, progress: usize) {
        let last = mem::replace(&mut self.habits.last_wait, (source, progress));
        if last.0 == source {
            self.pause = LONGEST_PAUSE.min(progress.wrapping_sub(last.1).saturating_sub(1));
        }
    }

    /// Whether the thread is to linger before its next sleep.
    pub(crate) fn lingers(&self) -> bool {
        !in_model() && self.habits.sleeps_owed == 0
    }

    /// Repeats `attempt` for some microseconds, if that is likely to pay. Returns whether it ended
    /// the wait. `progress` counts the messages that have been received.
    pub(crate) fn linger(
        &mut self,
        deadline: Deadline,
        progress: impl Fn() -> usize,
        mut attempt: impl FnMut() -> bool,
    ) -> bool {
        if !self.lingers() {
            return false;
        }
        let mut pauses = [mem::take(&mut self.pause)].into_iter().chain(SPINS);
        let ended = pauses.any(|spins| {
            (0..spins).for_each(|_| spin_loop());
            attempt()
        }) || self.yield_between(deadline, progress, attempt);
        let habits = &mut self.habits;
        if ended {
            habits.failures = habits.failures.saturating_sub(1);
        } else {
            habits.sleeps_owed = 1 << habits.failures;
            habits.failures = MOST_FAILURES.min(habits.failures + 1);
        }
        ended
    }

    fn yield_between(
        &mut self,
        deadline: Deadline,
        progress: impl Fn() -> usize,
        mut attempt: impl FnMut() -> bool,
    ) -> bool {
        let habits = &mut self.habits;
        let mut before = now();
        if habits.no_yield_before.is_some_and(|end| before < end) {
            return false;
        }
        let (start, passed_at_start) = (before, progress());
        for _ in 0..YIELDS {
            if deadline <= Deadline::At(before) {
                break;
            }
            std::thread::yield_now();
            let after = now();
            let was_brisk = || {
                let passed = progress().wrapping_sub(passed_at_start);
                (after - start).as_micros() / BRISK.as_micros()
                    <= passed.saturating_sub(self.backlog) as u128
            };
            if after - before >= LONG_YIELD && !was_brisk() {
                habits.lose(after - before, after);
                return attempt();
            }
            if attempt() {
                habits.save();
                return true;
            }
            before = after;
        }
        false
    }

    /// Calls `sleep` with the time left until `deadline`, and learns from how long it took.
    pub(crate) fn sleep(&mut self, deadline: Deadline, sleep: impl FnOnce(Option<Duration>)) {
        let timeout = deadline.remaining();
        if timeout == Some(Duration::ZERO) {
            return;
        }
        let start = now();
        sleep(timeout);
        let (slept, owed) = (now() - start, &mut self.habits.sleeps_owed);
        *owed = if slept < NEEDLESS_SLEEP {
            *owed / 4
        } else if slept < SHORT_SLEEP {
            owed.saturating_sub(1)
        } else {
            OWED_FOR_LONG_SLEEP.max(*owed)
        };
    }
}

impl Drop for Pace {
    #[inline(never)]
    fn drop(&mut self) {
        HABITS.set(self.habits);
    }
}

impl Habits {
    fn save(&mut self) {
        self.savings = MOST_SAVINGS.min(self.savings + SAVING);
        if self.savings == MOST_SAVINGS {
            self.next_ban = BANS.0;
        }
    }

    fn lose(&mut self, loss: Duration, now: Instant) {
        if loss > self.savings {
            self.no_yield_before = Some(now + self.next_ban);
            self.next_ban = BANS.1.min(4 * self.next_ban);
        }
        self.savings = self.savings.saturating_sub(loss);
    }
}
