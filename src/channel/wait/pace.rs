//! What a thread does before it goes to sleep: pause, spin, then yield.

use std::cell::Cell;
use std::thread::LocalKey;
use std::time::{Duration, Instant};

use crate::sync::{MODEL, spin_loop};

/// The longest first pause, in spins: a few microseconds.
const LONGEST_PAUSE: usize = 128;
/// The later pauses, short so that a reply is seen as soon as it comes.
const SPINS: [usize; 8] = [1, 1, 2, 2, 4, 4, 8, 8];
/// Enough to outlast a wake-up at the other end. With fewer, two ends that keep pace with each
/// other fall into sleeping in turn.
const YIELDS: usize = 32;
/// On a busy CPU a yield can cost a whole time slice, whereas a sleeper is woken promptly.
const LONGEST_YIELDING: Duration = Duration::from_micros(200);

thread_local! {
    static SENDS: Cell<usize> = const { Cell::new(0) };
    static RECEIVES: Cell<usize> = const { Cell::new(0) };
}

/// How many of this thread's blocking sends, or receives, in a row have not had to wait.
///
/// A long streak means a stream. Polling that at once would fight the other end for the cache line
/// of every message, whereas a pause lets it get ahead. Request and reply have no streak, and so no
/// pause.
#[derive(Clone, Copy)]
pub(crate) enum Streak {
    Sends,
    Receives,
}

impl Streak {
    #[inline]
    fn counter(self) -> &'static LocalKey<Cell<usize>> {
        match self {
            Self::Sends => &SENDS,
            Self::Receives => &RECEIVES,
        }
    }

    #[inline]
    pub(crate) fn extend(self) {
        self.counter()
            .with(|count| count.set(count.get().wrapping_add(1)));
    }

    /// Ends the streak, and returns the pause that it has earned: a spin a message, but not so
    /// long that the other end runs through the whole capacity and has to wait too.
    pub(crate) fn end(self, capacity: Option<usize>) -> usize {
        let longest = capacity.map_or(LONGEST_PAUSE, |limit| LONGEST_PAUSE.min(limit - 1));
        self.counter().take().min(longest)
    }
}

/// Repeats `attempt` for a few microseconds, the first time after `pause` spins. Returns whether
/// it ended the wait.
pub(super) fn linger(
    pause: usize,
    deadline: Option<Instant>,
    attempt: &mut dyn FnMut() -> bool,
) -> bool {
    if MODEL {
        return false;
    }
    for spins in [pause].into_iter().chain(SPINS) {
        (0..spins).for_each(|_| spin_loop());
        if attempt() {
            return true;
        }
    }
    let limit = Instant::now() + LONGEST_YIELDING;
    let limit = deadline.map_or(limit, |deadline| deadline.min(limit));
    (0..YIELDS).take_while(|_| Instant::now() < limit).any(|_| {
        std::thread::yield_now();
        attempt()
    })
}
