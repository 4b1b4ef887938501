//! Pauses and prefetches. They change no result, and every pause ends whatever other threads do.

use std::marker::PhantomData;

use super::Ring;
use super::ends::Hint;
use super::link::{Link, Position, State};
use crate::sync::{MODEL, spin_loop};
use crate::sys::cache::prefetch_for_write;

/// After how many spins in all a call that stands back looks at its rival again.
const STAGES: [usize; 4] = [4, 16, 64, 256];

/// A rival that needs more spins than this for each item has other work, and is not waited for.
const SPINS_PER_ITEM: u64 = 12;

const LINE: usize = 64;

/// How far ahead of an end its slots are fetched, and how much of one large item.
const PREFETCH_DISTANCE: usize = 4 * LINE;
const PREFETCH_LIMIT: usize = 16 * LINE;

/// How long one push has waited for the cell at the tail.
pub(super) struct Patience<T> {
    may_stand_back: bool,
    watched: Option<Link>,
    /// For how many spins the link has stayed as `watched`.
    spins: usize,
    item: PhantomData<T>,
}

impl<T> Patience<T> {
    /// Enough for a thread that is running to finish its copy.
    const BEFORE_A_SPARE: usize = if MODEL { 0 } else { 16 + size_of::<T>() / LINE };

    /// Enough for one of the threads that own the spares to publish, unless all have stalled.
    const BEFORE_ALLOCATING: usize = 16 * Self::BEFORE_A_SPARE;

    pub(super) fn new() -> Self {
        Self {
            may_stand_back: !MODEL,
            watched: None,
            spins: 0,
            item: PhantomData,
        }
    }
}

impl<T> Ring<T> {
    /// Pauses after meeting a rival, whose end was then at `from` and is tracked by `rival`.
    ///
    /// Two threads in the same cache line move it for every item, and are several times slower than
    /// when they are apart. So this one lets the other get ahead, but only for as long as that one
    /// keeps going at full speed and has somewhere to go. A chance meeting costs the first stage.
    #[cold]
    #[inline(never)]
    pub(super) fn stand_back(&self, rival: &Hint, from: Position) {
        let mut spun = 0;
        for stage in STAGES.into_iter().filter(|&it| it <= self.capacity()) {
            (spun..stage).for_each(|_| spin_loop());
            spun = stage;
            let lead = (self.laps.ordinal(rival.get())).wrapping_sub(self.laps.ordinal(from));
            if lead <= 1 + spun as u64 / SPINS_PER_ITEM || lead >= self.capacity() as u64 / 2 {
                return;
            }
        }
    }

    /// One step of a push that finds no free cell in the tail's `link`. Returns a cell to use
    /// instead, or `None` after a pause.
    pub(super) fn wait_or_take_spare(
        &self,
        patience: &mut Patience<T>,
        tail: Position,
        link: Link,
    ) -> Option<usize> {
        if patience.watched.replace(link) != Some(link) {
            patience.spins = 0;
        }
        let rival = match link.state() {
            State::Writing => Some((&self.producers.tail, tail)),
            State::Reading => Some((&*self.head, self.laps.lap_before(tail))),
            _ => None,
        };
        if let Some((rival, from)) = rival.filter(|_| patience.may_stand_back) {
            patience.may_stand_back = false;
            self.stand_back(rival, from);
            return None;
        }
        let waited = |spins| patience.spins >= spins;
        if rival.is_none() || waited(Patience::<T>::BEFORE_A_SPARE) {
            let spare = self.take_spare();
            if spare.is_some() {
                return spare;
            }
            if waited(Patience::<T>::BEFORE_ALLOCATING) {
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
