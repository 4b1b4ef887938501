//! Where a waiter is kept: whom to wake, and whether somebody has undertaken to.
//!
//! A waiter *opens* a vacant slot and later *closes* it. While it is open, any number of notifiers
//! may *visit* it. Nobody waits for anybody: whoever is last to go empties the slot. Slots live as
//! long as the channel, so a notifier that has stalled can still look at one.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::Waker;

use super::signal::Signal;
use crate::sync::{AtomicU32, AtomicU64, MODEL, UnsafeCell};

/// Slots are numbered from 1, and this stands for none.
pub(super) const NONE: u32 = 0;
/// How many slots are part of the channel, so that a few waiters need no allocation.
const INLINE: usize = if MODEL { 2 } else { 8 };
/// Enough for 2^31 slots, since each chunk doubles their number.
const CHUNKS: usize = 28;

pub(super) enum Sleeper {
    /// A thread that waits for this one thing, and so needs no allocation.
    Thread(Signal),
    /// A task, or a thread that selects.
    Waker(Waker),
}

const OPEN: u32 = 1;
const NOTIFIED: u32 = 2;
const STREAM: u32 = 4;
const VISITOR: u32 = 8;

pub(super) struct Slot {
    /// `OPEN`, `NOTIFIED`, `STREAM` and a count of `VISITOR`s.
    ///
    /// | open | visitors | `sleeper` |
    /// |---|---|---|
    /// | yes | any | read by the waiter and the visitors |
    /// | no | some | read by the visitors that remain; no more come |
    /// | no | none | emptied by whoever left last, then filled by the next waiter |
    state: AtomicU32,
    sleeper: UnsafeCell<MaybeUninit<Sleeper>>,
    /// The waiter's number in order of arrival.
    pub(super) ticket: AtomicU64,
    /// The next younger waiter in its queue.
    pub(super) next: AtomicU32,
    /// The next older one, or while the slot is vacant, the next vacant slot.
    pub(super) previous: AtomicU32,
    /// The epoch in which the waiter was counted as owed a message, or 0.
    pub(super) owed_in: AtomicU32,
}

// SAFETY: `state` gives `sleeper` to one writer or to many readers, and `Sleeper` is `Send + Sync`.
unsafe impl Sync for Slot {}

impl Default for Slot {
    #[inline]
    fn default() -> Self {
        Self {
            state: AtomicU32::new(0),
            sleeper: UnsafeCell::new(MaybeUninit::uninit()),
            ticket: AtomicU64::new(0),
            next: AtomicU32::new(NONE),
            previous: AtomicU32::new(NONE),
            owed_in: AtomicU32::new(0),
        }
    }
}

impl Slot {
    /// # Safety
    ///
    /// The caller has opened the slot and not closed it, or visits it.
    pub(super) unsafe fn sleeper(&self) -> &Sleeper {
        // SAFETY: the cell was filled when the slot opened, and stays so until both have left.
        self.sleeper
            .with(|cell| unsafe { (*cell).assume_init_ref() })
    }

    /// Whether the waiter has been notified since it last began to sleep.
    pub(super) fn is_notified(&self) -> bool {
        self.state.load(Relaxed) & NOTIFIED != 0
    }

    pub(super) fn clear_notification(&self) {
        self.state.fetch_and(!NOTIFIED, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Slots {
    /// The top of a stack of the slots that have been used and are vacant again.
    vacant: AtomicU32,
    /// How many slots have ever been used.
    used: AtomicU32,
    inline: [Slot; INLINE],
    /// Chunk `n` has `INLINE << n` slots. Only `get` is called without the wait list's lock.
    #[allow(clippy::type_complexity)]
    chunks: OnceLock<Box<[OnceLock<Box<[Slot]>>; CHUNKS]>>,
}

impl Slots {
    #[inline]
    pub(super) fn get(&self, number: u32) -> &Slot {
        let index = number as usize - 1;
        self.inline.get(index).unwrap_or_else(|| {
            let chunk = (index / INLINE).ilog2() as usize;
            let slots = self.chunks.get().and_then(|chunks| chunks[chunk].get());
            &slots.expect("a slot is allocated before it is used")[index - (INLINE << chunk)]
        })
    }

    /// Allocates until there are at least `count` slots.
    #[track_caller]
    pub(super) fn reserve(&self, count: usize) {
        for chunk in (0..CHUNKS).take_while(|&chunk| INLINE << chunk < count) {
            self.chunks.get_or_init(Box::default)[chunk].get_or_init(|| {
                let mut slots = Vec::new();
                (slots.try_reserve_exact(INLINE << chunk)).expect("no memory for more waiters");
                slots.resize_with(INLINE << chunk, Slot::default);
                slots.into_boxed_slice()
            });
        }
    }

    /// Puts `sleeper` in a vacant slot, and returns its number.
    ///
    /// # Safety
    ///
    /// No other call to this runs at the same time.
    pub(super) unsafe fn open(&self, sleeper: Sleeper, is_stream: bool) -> u32 {
        // With one thread popping, the top cannot be popped and pushed again meanwhile.
        let pop = |top| (top != NONE).then(|| self.get(top).previous.load(Relaxed));
        // Partner: `depart`, for `previous` and for the emptied slot.
        let number = (self.vacant.fetch_update(Relaxed, Acquire, pop)).unwrap_or_else(|_| {
            let number = self.used.load(Relaxed) + 1;
            self.reserve(number as usize);
            self.used.store(number, Relaxed);
            number
        });
        let slot = self.get(number);
        // SAFETY: the slot is new or has been emptied, and this call alone has taken it.
        slot.sleeper
            .with_mut(|cell| unsafe { *cell = MaybeUninit::new(sleeper) });
        // Partner: `visit`. One that comes for the slot's previous waiter then sees that it left.
        slot.state
            .store(OPEN | if is_stream { STREAM } else { 0 }, Release);
        number
    }

    /// Returns whether the waiter had been notified, and its sleeper unless a visitor still has that.
    ///
    /// # Safety
    ///
    /// The caller has opened the slot and not closed it.
    pub(super) unsafe fn close(&self, number: u32) -> (bool, Option<Sleeper>) {
        self.depart(number, OPEN)
    }

    /// Keeps the slot from being reused. `None` if its waiter has left, or has been woken for sure.
    pub(super) fn visit(&self, number: u32) -> Option<Visit<'_>> {
        let slot = self.get(number);
        let join = |state| {
            let needs_waking = state & NOTIFIED == 0 || state >= VISITOR;
            (state & OPEN != 0 && needs_waking).then_some(state + VISITOR)
        };
        // Partner: `open`.
        let state = slot.state.fetch_update(Acquire, Relaxed, join).ok()?;
        Some(Visit {
            slots: self,
            number,
            slot,
            is_stream: state & STREAM != 0,
        })
    }

    /// Gives up a `share` of a slot, which is `OPEN` or `VISITOR`.
    fn depart(&self, number: u32, share: u32) -> (bool, Option<Sleeper>) {
        let slot = self.get(number);
        // Partner: itself, so that every use of the sleeper comes before the last one takes it out;
        // and `Visit::notify`.
        let before = slot.state.fetch_sub(share, AcqRel);
        let sleeper = (before & !(NOTIFIED | STREAM) == share).then(|| {
            // SAFETY: the slot is closed, so no visitor can come, and all the others have left.
            let sleeper = slot
                .sleeper
                .with_mut(|cell| unsafe { (*cell).assume_init_read() });
            // Partner: `open`.
            let _always_succeeds = self.vacant.fetch_update(Release, Relaxed, |top| {
                slot.previous.store(top, Relaxed);
                Some(number)
            });
            sleeper
        });
        (before & NOTIFIED != 0, sleeper)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        for number in 1..=self.used.load(Relaxed) {
            // A future that was forgotten never closes its slot.
            if self.get(number).state.load(Relaxed) & OPEN != 0 {
                self.depart(number, OPEN);
            }
        }
    }
}

/// A notifier's hold on a slot. Dropping it may drop a `Waker`.
pub(super) struct Visit<'a> {
    slots: &'a Slots,
    number: u32,
    pub(super) slot: &'a Slot,
    pub(super) is_stream: bool,
}

impl Visit<'_> {
    /// Wakes the waiter, even if another notifier has begun to, since that one may have stalled.
    /// Returns whether this was the first, and came before the waiter left.
    pub(super) fn notify(&self) -> bool {
        // Partner: `depart`. A waiter that passes the notification on sees what it was for.
        // Loom cannot see this: the fence that stands for the cursor's SeqCst releases as well.
        let before = self.slot.state.fetch_or(NOTIFIED, Release);
        // SAFETY: this is a visit.
        match unsafe { self.slot.sleeper() } {
            Sleeper::Thread(signal) => signal.notify(),
            Sleeper::Waker(waker) => waker.wake_by_ref(),
        }
        before & (OPEN | NOTIFIED) == OPEN
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.slots.depart(self.number, VISITOR);
    }
}
