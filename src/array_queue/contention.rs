//! Pauses and prefetches. They change no result, and every pause ends whatever other threads do.

use core::mem;
use core::sync::atomic::Ordering::Relaxed;

// Not from `sync`: no model pauses.
use portable_atomic::AtomicU64;

use super::Ring;
use super::ends::End;
use super::link::{Laps, Link, Position, State};
use crate::sync::{MODEL, spin_loop};
use crate::sys::cache::prefetch_for_write;

/// The stages of a pause: the spins in all at the end of each, and how many items ahead the rival
/// must be by then for the pause to go on.
const STAGES: [(usize, i64); 3] = [(16, 2), (64, 12), (256, i64::MAX)];

/// Large items take longer, so the stages are stretched for them, up to so many spins.
const LONGEST_PAUSE: usize = 512;

/// For how many items an end makes no pause after one that was in vain. That doubles with each
/// further one, as when all threads share a CPU.
const SHORTEST_QUIET: u64 = 64;
const LONGEST_QUIET: u64 = 1024;

/// In a smaller ring, nobody can get far enough ahead to be worth a pause.
const SMALLEST_TO_PAUSE: usize = 4;

const LINE: usize = 64;

/// How far ahead of an end its slots are fetched, and how much of one large item.
const PREFETCH_DISTANCE: usize = 4 * LINE;
const PREFETCH_LIMIT: usize = 16 * LINE;

/// Who ran into whom. A pop meets the pushes in an empty ring, and a push the pops in a full one.
#[derive(Clone, Copy)]
pub(super) enum Meeting {
    PushMetPush,
    PushMetPop,
    PopMetPush,
    PopMetPop,
}

/// When the calls at one end may pause again. Racing updates only move that time.
pub(super) struct Quiet {
    /// The position before which none does. After 2^42 laps with no pause it seems to lie ahead,
    /// which only keeps the end quiet.
    until: AtomicU64,
    /// For how many items none is to, if the next pause is in vain.
    next_length: AtomicU64,
}

impl Quiet {
    /// A new ring is quiet, so that one that is used once never pauses.
    #[inline]
    pub(super) fn new(laps: Laps) -> Self {
        Self {
            until: AtomicU64::new(laps.position(SHORTEST_QUIET).0),
            next_length: AtomicU64::new(SHORTEST_QUIET),
        }
    }
}

/// How long one push has waited.
#[derive(Default)]
pub(super) struct Patience {
    has_stood_back: bool,
    watched: Option<Link>,
    /// For how many spins the tail's link has stayed as `watched`.
    spins: usize,
}

impl<T> Ring<T> {
    /// Enough spins for a thread that is running to finish its copy.
    const SPINS_BEFORE_A_SPARE: usize = if MODEL { 0 } else { 16 + size_of::<T>() / LINE };

    /// Enough for one of the threads that own the spares to publish, unless all have stalled.
    const SPINS_BEFORE_ALLOCATING: usize = 16 * Self::SPINS_BEFORE_A_SPARE;

    /// Lets the rival that was met at `position` get ahead. Returns whether it paused.
    ///
    /// Two threads in the same cache line move it for every item, and are several times slower than
    /// when they are apart. But a pause pays only while the rival keeps going at full speed and has
    /// somewhere to go. So it comes in stages, and one in vain is not soon repeated.
    #[inline]
    pub(super) fn stand_back(&self, meeting: Meeting, position: Position) -> bool {
        let may_pause = self.may_pause(meeting, position);
        if may_pause {
            self.pause(meeting, position);
        }
        may_pause
    }

    #[inline]
    pub(super) fn may_pause(&self, meeting: Meeting, position: Position) -> bool {
        let until = self.quiet(meeting).until.load(Relaxed);
        !MODEL && self.capacity() >= SMALLEST_TO_PAUSE && until.wrapping_sub(position.0) as i64 <= 0
    }

    #[inline]
    fn quiet(&self, meeting: Meeting) -> &Quiet {
        match meeting {
            Meeting::PushMetPush | Meeting::PushMetPop => &self.producers.tail.quiet,
            Meeting::PopMetPush | Meeting::PopMetPop => &self.head.quiet,
        }
    }

    #[inline(never)]
    fn pause(&self, meeting: Meeting, position: Position) {
        let (head, tail) = (&*self.head, &self.producers.tail);
        let here = self.laps.ordinal(position);
        let (rival, start) = match meeting {
            Meeting::PushMetPush | Meeting::PopMetPush => (tail, here),
            Meeting::PushMetPop => (head, here.wrapping_sub(self.capacity() as u64)),
            Meeting::PopMetPop => (head, here),
        };
        let quiet = self.quiet(meeting);
        let (length, next_length) = match self.pause_while_it_pays(rival, start) {
            true => (1, SHORTEST_QUIET),
            false => {
                let length = quiet.next_length.load(Relaxed);
                (length, LONGEST_QUIET.min(2 * length))
            }
        };
        (quiet.until).store(self.laps.position(here + length).0, Relaxed);
        quiet.next_length.store(next_length, Relaxed);
    }

    /// Returns whether `rival` got ahead of the position numbered `start` in the first stage.
    fn pause_while_it_pays(&self, rival: &End, start: u64) -> bool {
        let stretch = 1 + size_of::<T>() / (4 * LINE);
        let mut spun = 0;
        for (stage, (spins, lead_wanted)) in STAGES.into_iter().enumerate() {
            let spins = (spins.min(self.capacity()).saturating_mul(stretch)).min(LONGEST_PAUSE);
            (mem::replace(&mut spun, spins)..spins).for_each(|_| spin_loop());
            let lead = self.laps.ordinal(rival.hint()).wrapping_sub(start) as i64;
            if lead < lead_wanted {
                return stage > 0;
            }
            if lead >= self.capacity() as i64 / 2 {
                break;
            }
        }
        true
    }

    /// Stands back from whoever keeps the tail's `link` from being free, once in a push.
    pub(super) fn stand_back_once(
        &self,
        patience: &mut Patience,
        tail: Position,
        link: Link,
    ) -> bool {
        let meeting = match link.state() {
            State::Writing => Meeting::PushMetPush,
            State::Reading | State::Full => Meeting::PushMetPop,
            State::Free | State::Bare => return false,
        };
        !mem::replace(&mut patience.has_stood_back, true) && self.stand_back(meeting, tail)
    }

    /// One step of a push that finds no free cell in the tail's `link`. Returns a cell to use
    /// instead, or `None` after a pause.
    pub(super) fn wait_or_take_spare(
        &self,
        patience: &mut Patience,
        tail: Position,
        link: Link,
    ) -> Option<usize> {
        if patience.watched.replace(link) != Some(link) {
            patience.spins = 0;
        }
        let is_held = matches!(link.state(), State::Writing | State::Reading);
        if is_held && self.stand_back_once(patience, tail, link) {
            return None;
        }
        let has_waited = |spins| patience.spins >= spins;
        if !is_held || has_waited(Self::SPINS_BEFORE_A_SPARE) {
            if let Some(spare) = self.take_spare() {
                return Some(spare);
            }
            if has_waited(Self::SPINS_BEFORE_ALLOCATING) {
                return self.allocate_cell();
            }
        }
        patience.spins += 1;
        spin_loop();
        None
    }

    /// Starts to fetch a slot that an end, now at `position`, will soon reach. Otherwise each CAS
    /// would wait for its own cache miss, one after another.
    #[inline]
    pub(super) fn prefetch_beyond(&self, position: Position) {
        let slot = self.laps.slot(position) + PREFETCH_DISTANCE.div_ceil(size_of::<T>() + 8);
        if slot < self.capacity() {
            prefetch_for_write(self.slots.word_pointer(slot));
            let cell = self.slots.cell_pointer(slot).cast::<u8>();
            for line in 1..=size_of::<T>().min(PREFETCH_LIMIT) / LINE {
                prefetch_for_write(cell.wrapping_add(line * LINE - 1));
            }
        }
    }
}
