//! Where a waiter is kept: whom to wake, and whether somebody has undertaken to.
//!
//! A waiter *opens* a vacant slot and later *closes* it. While it is open, any number of notifiers
//! may *visit* it. Nobody waits for anybody: whoever is last to go empties the slot. Slots live as
//! long as the channel, so a notifier that has stalled can still look at one.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::Waker;

use super::signal::Signal;
use crate::panics::Panics;
use crate::sync::{AtomicU32, AtomicU64, MODEL, UnsafeCell};

/// Slots are numbered from 1, and this stands for none.
pub(super) const NONE: u32 = 0;
/// How many slots are part of the channel, so that a few waiters need no allocation.
const INLINE: usize = if MODEL { 2 } else { 8 };
/// Enough for 2^31 slots, since each chunk doubles their number.
const CHUNKS: usize = 28;

pub(super) enum Sleeper {
    /// A thread that waits for this one thing, and so needs no allocation. `None` if vacant.
    Thread(Option<Signal>),
    /// A task, or a thread that selects.
    Waker(Waker),
}

// An `Option<Sleeper>` would make every slot a word larger.
impl Default for Sleeper {
    #[inline]
    fn default() -> Self {
        Self::Thread(None)
    }
}

const OPEN: u32 = 1;
const NOTIFIED: u32 = 2;
const STREAM: u32 = 4;
/// `sleeper` is filled.
const IN_USE: u32 = 8;
const VISITOR: u32 = 16;

#[derive(Default)]
pub(super) struct WaiterSlot {
    /// `OPEN`, `NOTIFIED`, `STREAM`, `IN_USE` and a count of `VISITOR`s.
    ///
    /// | open | visitors | `sleeper` |
    /// |---|---|---|
    /// | yes | any | read by the waiter and the visitors |
    /// | no | some | read by the visitors that remain; no more come |
    /// | no | none | emptied by whoever left last, who clears `IN_USE`; then filled by the next waiter |
    state: AtomicU32,
    sleeper: UnsafeCell<Sleeper>,
    /// The waiter's number in order of arrival.
    pub(super) ticket: AtomicU64,
    /// The next younger waiter in its queue.
    pub(super) next: AtomicU32,
    /// The next older one, or once the waiter has left, the next spare slot.
    pub(super) previous: AtomicU32,
    /// The epoch in which the waiter was counted as owed a message, or 0.
    pub(super) owed_in: AtomicU32,
}

// SAFETY: `state` gives `sleeper` to one writer or to many readers, and `Sleeper` is `Send + Sync`.
unsafe impl Sync for WaiterSlot {}

impl WaiterSlot {
    /// # Safety
    ///
    /// The caller has opened the slot and not closed it, or visits it.
    pub(super) unsafe fn sleeper(&self) -> &Sleeper {
        // SAFETY: nobody writes the cell until the waiter and the visitors have left.
        self.sleeper.with(|cell| unsafe { &*cell })
    }

    /// Whether the waiter has been notified since it last began to sleep.
    #[inline]
    pub(super) fn is_notified(&self) -> bool {
        self.state.load(Relaxed) & NOTIFIED != 0
    }

    pub(super) fn clear_notification(&self) {
        self.state.fetch_and(!NOTIFIED, Relaxed);
    }

    /// # Safety
    ///
    /// The caller has the slot from [`WaiterSlots::take`].
    #[inline]
    pub(super) unsafe fn open(&self, sleeper: Sleeper, ticket: u64, is_stream: bool) {
        // SAFETY: the slot is empty, and the caller alone has taken it.
        self.sleeper.with_mut(|cell| unsafe { *cell = sleeper });
        // Partner: `WaitList::notify_queue`.
        // Loom cannot see this: the fence that stands for the previous waiter's SeqCst releases too.
        self.ticket.store(ticket, Release);
        // Partner: `visit`, by a notifier that has come for the slot's previous waiter.
        let stream = if is_stream { STREAM } else { 0 };
        self.state.store(OPEN | IN_USE | stream, Release);
    }

    /// Returns whether the waiter had been notified, and its sleeper unless a visitor still has that.
    ///
    /// # Safety
    ///
    /// The caller has opened the slot and not closed it.
    #[inline]
    pub(super) unsafe fn close(&self) -> (bool, Option<Sleeper>) {
        self.depart(OPEN)
    }

    /// Marks the waiter as notified and wakes it, unless it has left or has been woken for sure: a
    /// visitor that is still here may have stalled before that.
    ///
    /// Returns whether that counts as delivery: this call was the first to mark the waiter of that
    /// `ticket`, whose waker did not panic, and which is not a stream unless a `stream_counts`.
    #[inline]
    pub(super) fn visit(&self, ticket: u64, stream_counts: bool, panics: &mut Panics) -> bool {
        let join = |state| {
            let needs_waking = state & NOTIFIED == 0 || state >= VISITOR;
            (state & OPEN != 0 && needs_waking).then_some((state + VISITOR) | NOTIFIED)
        };
        // Partner: `open`; and `depart`, so that a waiter that passes the notification on sees what
        // it was for. Loom cannot see this: the fence that stands for `has_sleepers` releases too.
        let Ok(before) = self.state.fetch_update(AcqRel, Relaxed, join) else {
            return false;
        };
        let is_first = before & NOTIFIED == 0 && self.ticket.load(Relaxed) == ticket;
        // SAFETY: this is a visit, until the `depart` below.
        let is_woken = panics.catch(|| match unsafe { self.sleeper() } {
            Sleeper::Thread(signal) => signal.iter().for_each(Signal::notify),
            Sleeper::Waker(waker) => waker.wake_by_ref(),
        });
        panics.catch(|| drop(self.depart(VISITOR)));
        is_first && is_woken && (stream_counts || before & STREAM == 0)
    }

    /// Gives up a `share` of the slot, which is `OPEN` or `VISITOR`.
    #[inline]
    fn depart(&self, share: u32) -> (bool, Option<Sleeper>) {
        // Partner: itself, so that every use of the sleeper comes before the last one takes it out.
        let before = self.state.fetch_sub(share, AcqRel);
        let sleeper = (before & !(NOTIFIED | STREAM | IN_USE) == share).then(|| {
            // SAFETY: the slot is closed, so no visitor can come, and all the others have left.
            let sleeper = (self.sleeper).with_mut(|cell| std::mem::take(unsafe { &mut *cell }));
            // Partner: `WaiterSlots::take`.
            self.state.store(0, Release);
            sleeper
        });
        (before & NOTIFIED != 0, sleeper)
    }
}

/// Apart from `get`, it is used under the wait list's lock.
#[derive(Default)]
pub(super) struct WaiterSlots {
    /// The top of a stack of the slots whose waiters have left. Some may still be in use.
    spare: AtomicU32,
    /// How many slots have ever been used.
    used: AtomicU32,
    inline: [WaiterSlot; INLINE],
    /// Chunk `n` has `INLINE << n` slots.
    #[allow(clippy::type_complexity)]
    chunks: OnceLock<Box<[OnceLock<Box<[WaiterSlot]>>; CHUNKS]>>,
}

impl WaiterSlots {
    #[inline]
    pub(super) fn get(&self, number: u32) -> &WaiterSlot {
        let index = number as usize - 1;
        self.inline.get(index).unwrap_or_else(|| {
            let chunk = (index / INLINE).ilog2() as usize;
            let slots = self.chunks.get().and_then(|chunks| chunks[chunk].get());
            &slots.expect("a slot is allocated before it is used")[index - (INLINE << chunk)]
        })
    }

    /// Allocates until there are at least `count` slots.
    #[cold]
    #[track_caller]
    pub(super) fn reserve(&self, count: usize) {
        for chunk in (0..CHUNKS).take_while(|&chunk| INLINE << chunk < count) {
            self.chunks.get_or_init(Box::default)[chunk].get_or_init(|| {
                let mut slots = Vec::new();
                (slots.try_reserve_exact(INLINE << chunk)).expect("no memory for more waiters");
                slots.resize_with(INLINE << chunk, WaiterSlot::default);
                slots.into_boxed_slice()
            });
        }
    }

    /// Returns an empty slot, and its number.
    #[inline]
    pub(super) fn take(&self) -> (u32, &WaiterSlot) {
        let mut link = &self.spare;
        loop {
            let number = link.load(Relaxed);
            if number == NONE {
                let number = self.used.load(Relaxed) + 1;
                self.reserve(number as usize);
                self.used.store(number, Relaxed);
                return (number, self.get(number));
            }
            let slot = self.get(number);
            // Partner: `WaiterSlot::depart`.
            if slot.state.load(Acquire) & IN_USE == 0 {
                link.store(slot.previous.load(Relaxed), Relaxed);
                return (number, slot);
            }
            link = &slot.previous;
        }
    }

    /// Takes back a slot that is about to be closed.
    #[inline]
    pub(super) fn give_back(&self, number: u32, slot: &WaiterSlot) {
        slot.previous.store(self.spare.load(Relaxed), Relaxed);
        self.spare.store(number, Relaxed);
    }
}
