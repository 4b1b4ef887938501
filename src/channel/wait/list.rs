//! Who waits at the two ends of a channel, oldest first.
//!
//! Each end has a queue of threads and a queue of tasks. A queue is a doubly linked list, which
//! waiters change under a lock. Notifiers take no lock, and change no link: they move the queue's
//! *cursor*, before which every waiter has been notified.
//!
//! A notifier marks a waiter, wakes it, and only then moves the cursor past it. So one that stalls
//! leaves that waiter in view, and the next wakes it too. A waiter stays linked until its call
//! ends, and to sleep again it moves the cursor back to itself.
//!
//! The cursor has a version, which a waiter raises after each change. So a notifier never acts on a
//! link or a mark that it read before the change.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::task::Waker;
// A dependent's model is not to see this lock, which orders nothing that is documented.
#[cfg(not(all(test, loom)))]
use std::sync::{Mutex, MutexGuard};

use super::signal::Signal;
use super::slot::{NONE, Sleeper, WaiterSlot, WaiterSlots};
use super::{End, Kind};
use crate::panics::Panics;
use crate::sync::{AtomicU32, AtomicU64};
#[cfg(all(test, loom))]
use crate::sync::{Mutex, MutexGuard};

/// The low half of a cursor is the number of a slot, and the high half its version.
const VERSION: u64 = 1 << 32;

#[derive(Default)]
#[repr(C)] // What every call reads comes first, and so shares a cache line.
pub(crate) struct WaitList {
    /// By [`End`], and then threads and tasks.
    cursors: [[AtomicU64; 2]; 2],
    /// How many waiters are owed a message, by [`End`] and [`Kind`]. Written under the lock.
    owed: [[AtomicU32; 3]; 2],
    /// The ticket of the latest waiter. Written under the lock.
    tickets: AtomicU64,
    /// By [`End`]: how often a waiter that is owed a message has run. Written under the lock.
    turns: [AtomicU32; 2],
    /// By [`End`].
    ends: Mutex<[Queues; 2]>,
    slots: WaiterSlots,
}

#[derive(Default)]
struct Queues {
    /// The youngest thread and the youngest task.
    last: [u32; 2],
    /// By [`Kind`]: how often all debts to it have been cancelled.
    cancellations: [u32; 3],
}

impl Queues {
    /// Never 0.
    fn epoch(&self, kind: Kind) -> u32 {
        self.cancellations[kind as usize] << 1 | 1
    }
}

/// A waiter's hold on an open slot.
pub(super) struct Entry {
    number: u32,
    end: End,
    pub(super) kind: Kind,
}

impl Entry {
    fn queue(&self) -> usize {
        usize::from(self.kind != Kind::Thread)
    }
}

/// What notifiers call. None of it takes the lock.
impl WaitList {
    /// Whether anybody at `end` may have yet to be notified.
    #[inline]
    pub(crate) fn has_sleepers(&self, end: End) -> bool {
        let [threads, tasks] = &self.cursors[end as usize];
        // Partner: `move_cursor`. If that came first, this thread finds the waiter. If not, the
        // waiter's next look at the channel sees what this thread has just written.
        let load = |cursor: &AtomicU64| cursor.load(SeqCst) as u32;
        load(threads) | load(tasks) != NONE
    }

    /// Wakes a waiter for each of `count` messages, or places for one. Call it after the `SeqCst`
    /// write that they wait for.
    #[inline]
    pub(crate) fn notify(&self, end: End, count: usize) -> Panics {
        match self.has_sleepers(end) {
            true => self.notify_both_queues(end, count),
            false => Panics::default(),
        }
    }

    /// A task may never be polled again, so it cannot stand in for a thread. A thread is sure to
    /// come, and so stands in for the tasks that are younger.
    #[inline(never)]
    fn notify_both_queues(&self, end: End, count: usize) -> Panics {
        let [threads, tasks] = &self.cursors[end as usize];
        let mut panics = Panics::default();
        // Those who come later look at the channel for themselves.
        let youngest = self.tickets.load(Relaxed);
        let last_thread = self.notify_queue(threads, count, youngest, &mut panics);
        self.notify_queue(tasks, count, last_thread.unwrap_or(youngest), &mut panics);
        panics
    }

    /// Wakes the next task at `end`, if there is one and it `can_proceed`.
    #[inline]
    pub(super) fn notify_task_if(&self, end: End, can_proceed: impl FnOnce() -> bool) {
        let tasks = &self.cursors[end as usize][1];
        if tasks.load(Relaxed) as u32 != NONE && can_proceed() {
            self.notify_task(tasks);
        }
    }

    #[cold]
    fn notify_task(&self, tasks: &AtomicU64) {
        self.notify_queue(tasks, 1, self.tickets.load(Relaxed), &mut Panics::default());
    }

    /// Wakes waiters up to the ticket `youngest`. Returns the last one's ticket if `wanted` of them
    /// have counted.
    #[inline(always)]
    fn notify_queue(
        &self,
        cursor: &AtomicU64,
        mut wanted: usize,
        youngest: u64,
        panics: &mut Panics,
    ) -> Option<u64> {
        let mut passed = 0;
        while wanted > 0 {
            // Partner: `move_cursor`, for the slot that it names.
            let seen = cursor.load(Acquire);
            let number = seen as u32;
            if number == NONE {
                return None;
            }
            let slot = self.slots.get(number);
            // Partner: `WaiterSlot::open`. With a younger waiter's ticket comes the cursor's change.
            let ticket = slot.ticket.load(Acquire);
            // Otherwise the slot may have passed to a younger waiter.
            if cursor.load(Relaxed) != seen {
                continue;
            }
            if ticket > youngest {
                return None;
            }
            // A stream that is met a second time is being polled, and so counts. Without that it
            // could keep this loop going.
            wanted -= usize::from(slot.visit(ticket, ticket <= passed, panics));
            passed = passed.max(ticket);
            // Partner: `connect`.
            let next = slot.next.load(Acquire);
            let moved = (seen - u64::from(number)) | u64::from(next);
            // Partner: the load of the cursor above, by another notifier.
            let _ = cursor.compare_exchange(seen, moved, Release, Relaxed);
        }
        Some(passed)
    }

    /// How many messages a call of that `kind` is to leave for waiters that are owed one.
    #[inline]
    pub(crate) fn owed(&self, end: End, kind: Kind) -> usize {
        let counts = &self.owed[end as usize][..=kind as usize];
        counts.iter().map(|it| it.load(Relaxed) as usize).sum()
    }
}

/// What waiters call. After `enlist` or `rearm`, a waiter must look at the channel with `SeqCst`
/// before it sleeps.
///
/// An [`Entry`] must go back to the list that issued it. `Side` and `Event` see to that.
impl WaitList {
    /// Preallocates for so many `threads`, each of which holds or visits one slot at a time.
    #[track_caller]
    pub(crate) fn reserve(&self, threads: usize) {
        self.slots.reserve(threads);
    }

    /// No waker is called or dropped under it.
    #[inline]
    fn lock(&self) -> MutexGuard<'_, [Queues; 2]> {
        self.ends.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn slot(&self, entry: &Entry) -> &WaiterSlot {
        self.slots.get(entry.number)
    }

    /// Joins the back of a queue. A thread that gives no `waker` sleeps on [`Self::signal`].
    pub(super) fn enlist(&self, end: End, kind: Kind, waker: Option<&Waker>) -> Entry {
        let sleeper = match waker {
            Some(waker) => Sleeper::Waker(waker.clone()),
            None => Sleeper::Thread(Some(Signal::new())),
        };
        let queues = &mut self.lock()[end as usize];
        let ticket = self.tickets.load(Relaxed) + 1;
        self.tickets.store(ticket, Relaxed);
        let mut entry = Entry {
            number: NONE,
            end,
            kind,
        };
        let neighbours = (queues.last[entry.queue()], NONE);
        self.link(queues, &mut entry, sleeper, ticket, neighbours)
            .owed_in
            .store(0, Relaxed);
        entry
    }

    pub(super) fn signal<'a>(&'a self, entry: &'a Entry) -> &'a Signal {
        // SAFETY: the entry holds the slot open.
        match unsafe { self.slot(entry).sleeper() } {
            Sleeper::Thread(Some(signal)) => signal,
            _ => unreachable!("a waiter with a waker sleeps elsewhere"),
        }
    }

    pub(super) fn is_notified(&self, entry: &Entry) -> bool {
        self.slot(entry).is_notified()
    }

    /// Whether a task is listed before `entry`, or at all if there is none.
    pub(super) fn has_older_task(&self, end: End, entry: Option<&Entry>) -> bool {
        let last = self.lock()[end as usize].last[1];
        entry.map_or(last, |entry| self.slot(entry).previous.load(Relaxed)) != NONE
    }

    /// Gets ready to sleep again, in the same place. Returns whether the waiter had been notified,
    /// in which case it is now owed a message, unless it is a receiver's stream.
    pub(super) fn rearm(&self, entry: &mut Entry, waker: Option<&Waker>) -> bool {
        let slot = self.slot(entry);
        // SAFETY: the entry holds the slot open.
        let new_waker = match (unsafe { slot.sleeper() }, waker) {
            (Sleeper::Waker(old), Some(new)) if !old.will_wake(new) => Some(new.clone()),
            _ => None,
        };
        if new_waker.is_none() && !slot.is_notified() {
            return false;
        }
        // Declared first, so that it is dropped after the lock.
        let _old_sleeper;
        let queues = &mut self.lock()[entry.end as usize];
        let mut was_notified = true;
        if let Some(waker) = new_waker {
            // A notifier may be reading the old waker, so the new one takes a slot of its own.
            let (ticket, owed_in) = (slot.ticket.load(Relaxed), slot.owed_in.load(Relaxed));
            let neighbours = self.unlink(queues, entry, slot);
            // SAFETY: the entry holds the slot open, and takes another in its place.
            (was_notified, _old_sleeper) = unsafe { slot.close() };
            let slot = self.link(queues, entry, Sleeper::Waker(waker), ticket, neighbours);
            slot.owed_in.store(owed_in, Relaxed);
        } else {
            slot.clear_notification();
            self.rewind_to(entry, slot.ticket.load(Relaxed));
        }
        if was_notified && (entry.kind, entry.end) != (Kind::Stream, End::Recv) {
            self.set_owed(queues, entry, self.slot(entry), true);
        }
        was_notified
    }

    /// Returns whether the waiter had been notified.
    pub(super) fn leave(&self, entry: Entry) -> bool {
        let slot = self.slot(&entry);
        {
            let queues = &mut self.lock()[entry.end as usize];
            self.set_owed(queues, &entry, slot, false);
            self.unlink(queues, &entry, slot);
        }
        // SAFETY: the entry holds the slot open, and this consumes it.
        unsafe { slot.close() }.0
    }

    /// Gives `entry` a slot between two neighbours.
    #[inline(always)]
    fn link(
        &self,
        queues: &mut Queues,
        entry: &mut Entry,
        sleeper: Sleeper,
        ticket: u64,
        (older, younger): (u32, u32),
    ) -> &WaiterSlot {
        let (number, slot) = self.slots.take();
        entry.number = number;
        // SAFETY: it has just been taken, under the lock.
        unsafe { slot.open(sleeper, ticket, entry.kind == Kind::Stream) };
        slot.previous.store(older, Relaxed);
        slot.next.store(younger, Relaxed);
        self.connect(queues, entry, (older, number), (younger, number));
        self.rewind_to(entry, ticket);
        slot
    }

    /// Returns the waiters that were before and after it.
    #[inline(always)]
    fn unlink(&self, queues: &mut Queues, entry: &Entry, slot: &WaiterSlot) -> (u32, u32) {
        let (older, younger) = (slot.previous.load(Relaxed), slot.next.load(Relaxed));
        self.connect(queues, entry, (older, younger), (younger, older));
        // Only a waiter can move a cursor that has reached the end.
        if self.cursor(entry).load(Relaxed) as u32 != NONE {
            self.move_cursor(entry, |at| if at == entry.number { younger } else { at });
        }
        self.slots.give_back(entry.number, slot);
        (older, younger)
    }

    /// Points the waiter `older` on to `next`, and `younger` back to `previous`.
    #[inline(always)]
    fn connect(
        &self,
        queues: &mut Queues,
        entry: &Entry,
        (older, next): (u32, u32),
        (younger, previous): (u32, u32),
    ) {
        if older != NONE {
            // Partner: `notify_queue`, which may follow this before the cursor's version changes.
            self.slots.get(older).next.store(next, Release);
        }
        match younger {
            NONE => queues.last[entry.queue()] = previous,
            _ => self.slots.get(younger).previous.store(previous, Relaxed),
        }
    }

    fn cursor(&self, entry: &Entry) -> &AtomicU64 {
        &self.cursors[entry.end as usize][entry.queue()]
    }

    /// Moves the cursor to `entry`, which has that `ticket`, unless it is at an older waiter.
    #[inline(always)]
    fn rewind_to(&self, entry: &Entry, ticket: u64) {
        let is_older = |at| at != NONE && self.slots.get(at).ticket.load(Relaxed) < ticket;
        self.move_cursor(entry, |at| if is_older(at) { at } else { entry.number });
    }

    #[inline(always)]
    fn move_cursor(&self, entry: &Entry, to: impl Fn(u32) -> u32) {
        let update = |cursor: u64| {
            let version = (cursor & !(VERSION - 1)).wrapping_add(VERSION);
            Some(version | u64::from(to(cursor as u32)))
        };
        // Partner: `has_sleepers`.
        let _always_succeeds = self.cursor(entry).fetch_update(SeqCst, Relaxed, update);
    }
}

/// The account of who is owed a message. It decides only who goes first, and so orders nothing.
impl WaitList {
    #[inline]
    fn set_owed(&self, queues: &Queues, entry: &Entry, slot: &WaiterSlot, is_owed: bool) {
        let (owed_in, epoch) = (&slot.owed_in, queues.epoch(entry.kind));
        let was_owed = owed_in.load(Relaxed) == epoch;
        if was_owed || is_owed {
            let turns = self.turns(entry.end).wrapping_add(1);
            self.turns[entry.end as usize].store(turns, Relaxed);
            owed_in.store(if is_owed { epoch } else { 0 }, Relaxed);
            let count = &self.owed[entry.end as usize][entry.kind as usize];
            let others = count.load(Relaxed).saturating_sub(was_owed.into());
            count.store(others + u32::from(is_owed), Relaxed);
        }
    }

    /// How many of the threads that are older than this one are owed a message.
    pub(super) fn owed_before(&self, entry: &Entry) -> usize {
        let _lock = self.lock();
        let older = |slot: &&WaiterSlot| {
            let number = slot.previous.load(Relaxed);
            (number != NONE).then(|| self.slots.get(number))
        };
        let slots = std::iter::successors(older(&self.slot(entry)), older);
        slots.filter(|slot| slot.owed_in.load(Relaxed) != 0).count()
    }

    /// A count that changes whenever a waiter that is owed a message runs.
    pub(super) fn turns(&self, end: End) -> u32 {
        self.turns[end as usize].load(Relaxed)
    }

    /// Cancels the debts to the tasks that one of this `kind` defers to.
    pub(super) fn cancel_debts(&self, end: End, kind: Kind) {
        let queues = &mut self.lock()[end as usize];
        for kind in Kind::Future as usize..=kind as usize {
            queues.cancellations[kind] = queues.cancellations[kind].wrapping_add(1);
            self.owed[end as usize][kind].store(0, Relaxed);
        }
    }
}
