//! The lock-free part of the channel: a send, and the ways to borrow a message.
//!
//! A message is *replaced* by the send that comes `capacity` after it, and no receiver can begin to
//! read it from then on. It *expires* `slack` sends later still, when a send takes its cell. The
//! slack lets one scan of the hazards serve that many sends.
//!
//! # Invariants
//!
//! 1. Positions are sent in order, each by one CAS on its link, where the send takes effect.
//! 2. Each cell has one owner: one of the last `capacity + slack` positions, a holder of spares, a
//!    receiver's hazard, or one send. Only a send writes a cell, or drops what it holds.
//! 3. A receiver sets its hazard, and then checks that the message is not replaced. A scan comes
//!    after the message is replaced, and before its cell is reused. So one of them sees the other.

use std::mem::needs_drop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::cells::{Cell, Cells, NO_CELL};
use super::hazards::{Hazard, Hazards};
use super::ring::{Expired, Ring};
use super::spares::{self, OwnHolder, Spare, Spares};
use crate::hazard::support::table::{Entry, Table};
use crate::panics::Panics;
use crate::sync::{AtomicU64, MODEL, fence};
use crate::sys::cache::prefetch_for_write;

/// The most slack. With it, a scan costs a send a thirtieth of a cache miss for each receiver.
const MOST_SLACK: usize = 32;
/// How much memory a small channel of plain data may spend on slack.
const SLACK_BYTES: usize = 32 << 10;
/// In sends. Two cache lines of links.
const PREFETCH_DISTANCE: u64 = 16;

pub(super) struct Buffer<T> {
    pub(super) ring: Ring,
    cells: Cells<T>,
    pub(super) spares: Spares,
    hazards: Hazards,
}

// SAFETY: any thread that has the buffer may borrow a message, and may drop one.
unsafe impl<T: Send + Sync> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Buffer<T> {}

/// A message with a destructor may own any amount of memory. So the slack keeps fewer of those alive
/// than the capacity does, and at capacity 1 none.
pub(super) fn slack_for<T>(capacity: usize) -> usize {
    let cheap = match needs_drop::<T>() {
        true => 0,
        false => SLACK_BYTES / size_of::<T>().max(1),
    };
    (capacity - 1).max(cheap).min(MOST_SLACK)
}

impl<T> Buffer<T> {
    /// Returns `None` if there is no memory for it.
    pub(super) fn new(capacity: usize, slack: usize) -> Option<Self> {
        let kept = u32::try_from(capacity.checked_add(slack)?).ok()?;
        Some(Self {
            cells: Cells::new(kept.checked_add(spares::COMMON)?)?,
            ring: Ring::new(capacity as u32, kept)?,
            spares: Spares::new(kept),
            hazards: Hazards::default(),
        })
    }

    /// An entry for a new sender or receiver. Its `word` gets a cell, unless the last user left one.
    #[track_caller]
    fn claim<'a, E: Default>(
        &self,
        table: &'a Table<E>,
        word: fn(&E) -> &AtomicU64,
    ) -> &'a Entry<E> {
        let entry = table.claim();
        if word(entry).load(Relaxed) == NO_CELL {
            let Some(cell) = self.cells.add(self.ring.most_cells()) else {
                entry.release();
                panic!(
                    "cannot allocate one more message of {} bytes",
                    size_of::<T>()
                );
            };
            // Another thread comes for it only after it has seen the new end used.
            word(entry).store(cell.into(), Relaxed);
        }
        entry
    }

    #[track_caller]
    pub(super) fn add_sender(&self) -> &OwnHolder {
        self.claim(&self.spares.own, |holder| &holder.cell)
    }

    #[track_caller]
    pub(super) fn add_receiver(&self) -> &Entry<Hazard> {
        let hazard = self.claim(&self.hazards.table, |hazard| &hazard.parked);
        // Partner: the fence in `first_in_use`. A scan that must see the hazard sees the claim too.
        // Loom cannot see this: the fence that stands for the SeqCst of `Hazard::set` orders the claim.
        fence(SeqCst);
        hazard
    }

    /// `published` runs as soon as receivers can see the message, and must not unwind.
    #[inline]
    pub(super) fn send<R>(
        &self,
        mut spare: Spare<'_>,
        message: T,
        published: impl FnOnce() -> R,
    ) -> R {
        // SAFETY: this send owns the cell, which is vacant and unread.
        unsafe { (self.cells.get(spare.cell)).with_mut(|cell| cell.cast::<T>().write(message)) };
        let expired = self.ring.publish(spare.cell);
        spare.cell = expired.cell;
        let result = published();
        self.prefetch(expired.position);
        if expired.needs_scan {
            self.scan(&expired, &mut spare.cell);
        } else if expired.position >= self.ring.start() {
            // SAFETY: an earlier scan found it unread.
            unsafe { self.drop_message(spare.cell) };
        }
        result
    }

    /// Takes a cell and a link that will soon be written from the caches of the receivers, so that
    /// a send's CAS need not wait for them. That makes a stream of small messages twice as fast.
    #[inline]
    fn prefetch(&self, expired: u64) {
        let (ring, slack) = (&self.ring, self.ring.slack());
        if !MODEL && slack >= PREFETCH_DISTANCE {
            let soon = expired + PREFETCH_DISTANCE;
            self.cells.prefetch_for_write(ring.peek(soon));
            prefetch_for_write(ring.link(soon + slack + ring.capacity()));
        }
    }

    /// Exchanges the expired `cell` for one that is vacant and unread, even if a destructor panics.
    #[cold]
    fn scan(&self, expired: &Expired, cell: &mut u32) {
        let newest_replaced = expired.position + self.ring.slack();
        let in_use = self.hazards.first_in_use(expired.position, newest_replaced);
        self.ring.scanned(in_use);
        if expired.position < self.ring.start() {
            return;
        }
        if in_use > expired.position || self.hazards.exchange(cell) {
            // SAFETY: it holds a message that nobody reads.
            unsafe { self.drop_message(*cell) };
        }
        // A parked message that has no destructor may as well stay until it is exchanged.
        if needs_drop::<T>() {
            for hazard in self.hazards.to_sweep() {
                if self.hazards.take_unread(hazard, cell) && self.hazards.exchange(cell) {
                    // SAFETY: as above.
                    unsafe { self.drop_message(*cell) };
                }
            }
        }
    }

    /// # Safety
    ///
    /// The caller owns `cell`, which holds a message that nobody reads.
    #[inline]
    unsafe fn drop_message(&self, cell: u32) {
        if needs_drop::<T>() {
            // SAFETY: the caller's promise.
            unsafe { (self.cells.get(cell)).with_mut(|cell| cell.cast::<T>().drop_in_place()) };
        }
    }

    /// The message at `position`, which has been sent, unless it has been replaced. It stays valid
    /// until `hazard` is set again or cleared. `cell` is what the ring last showed there.
    #[inline]
    pub(super) fn protect(&self, hazard: &Hazard, position: u64, cell: u32) -> Option<&Cell<T>> {
        hazard.set(position, cell);
        if self.ring.is_replaced(position) {
            hazard.clear();
            return None;
        }
        // It was not replaced, so `cell` came from its own link, after the send.
        Some(self.cells.get(cell))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if needs_drop::<T>() {
            let mut panics = Panics::default();
            for cell in self.ring.full_cells().chain(self.hazards.full_cells()) {
                // SAFETY: nobody else is left, and each cell is listed once.
                panics.catch(|| unsafe { self.drop_message(cell) });
            }
            panics.resume();
        }
    }
}
