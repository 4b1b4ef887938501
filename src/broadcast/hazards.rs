//! What each receiver is reading, and the messages that have expired while one was.
//!
//! Each receiver brings a cell. A send whose expired cell is being read *parks* it with the reader,
//! and takes that receiver's cell instead. If that one holds a message that was parked earlier, and
//! another receiver is reading it, it is parked there in turn. So a send always ends with a cell.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::cells::NO_CELL;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::{AtomicU64, AtomicUsize, fence};

/// Set beside a parked cell that holds a message.
const FULL: u64 = 1 << 32;

/// One receiver's cache line. Senders read it in a scan, and write it only to park a message.
#[repr(align(64))]
pub(super) struct Hazard {
    /// `NO_CELL`, or the low half of a position above its cell. The position tells a scan when the
    /// next is due, and the cell tells where a parked message is still needed.
    reading: AtomicU64,
    /// The receiver's cell, which stays for the next receiver when this one goes.
    pub(super) parked: AtomicU64,
}

impl Default for Hazard {
    fn default() -> Self {
        Self {
            reading: AtomicU64::new(NO_CELL),
            parked: AtomicU64::new(NO_CELL),
        }
    }
}

impl Hazard {
    /// Protects the message at `position`, if the caller then finds that it has not been replaced.
    #[inline]
    pub(super) fn set(&self, position: u64, cell: u32) {
        // Partner: the fence in `first_in_use`. Either that scan sees this, or the caller's next
        // load of a link sees the send that the scan follows.
        // A swap, since qemu's aarch64 lets a later load pass a SeqCst store, as no Arm core does.
        self.reading.swap(position << 32 | u64::from(cell), SeqCst);
    }

    #[inline]
    pub(super) fn clear(&self) {
        // Partner: `get`.
        self.reading.store(NO_CELL, Release);
    }

    #[inline]
    fn get(&self) -> u64 {
        // Partner: `set` and `clear`, so that earlier reads of a message come before its drop.
        self.reading.load(Acquire)
    }

    fn protects(&self, cell: u32) -> bool {
        self.get() as u32 == cell
    }

    fn full_cell(&self) -> Option<u32> {
        let parked = self.parked.load(Relaxed);
        (parked != NO_CELL && parked & FULL != 0).then_some(parked as u32)
    }
}

#[derive(Default)]
pub(super) struct Hazards {
    pub(super) table: Table<Hazard>,
    /// How many parked cells are full. It may lag, and then only puts a sweep off.
    full: AtomicUsize,
}

impl Hazards {
    /// The scan: the first of the positions from `first` to `last` that a receiver may be reading,
    /// or else the one after them. The caller has seen that they are all replaced.
    pub(super) fn first_in_use(&self, first: u64, last: u64) -> u64 {
        // Partner: `Hazard::set`.
        // Loom cannot see this: the fence that stands for the SeqCst of the send's CAS does as much.
        fence(SeqCst);
        let position = |hazard: &Entry<Hazard>| (hazard.get() >> 32) as u32;
        let distances = (self.table.iter()).map(|it| position(it).wrapping_sub(first as u32));
        (first + u64::from(distances.min().unwrap_or(u32::MAX))).min(last + 1)
    }

    /// Exchanges `cell`, whose message has been through a scan, for one that nobody is reading.
    /// Returns whether that holds a message.
    ///
    /// A receiver that has what it reads parked with it is passed over from then on. So the loop
    /// goes on only as long as others keep making progress.
    pub(super) fn exchange(&self, cell: &mut u32) -> bool {
        while let Some(reader) = self.table.iter().find(|hazard| hazard.protects(*cell)) {
            // Partner: itself and `take_unread`. The next owner of each cell inherits its scan.
            // Loom cannot see this: the scan's fence releases too, except for a message that came
            // from another hazard, and to tell takes three senders and two receivers.
            let taken = reader.parked.swap(FULL | u64::from(*cell), AcqRel);
            *cell = taken as u32;
            if taken & FULL == 0 {
                self.full.fetch_add(1, Relaxed);
                return false;
            }
        }
        true
    }

    /// The hazards that may have a message parked, those of receivers that have gone included.
    pub(super) fn to_sweep(&self) -> impl Iterator<Item = &Hazard> {
        let any = self.full.load(Relaxed) != 0;
        any.then(|| self.table.all()).into_iter().flatten()
    }

    /// Exchanges the vacant `cell` for the message that is parked at `hazard`, if its receiver has
    /// finished with that. Others may not have.
    pub(super) fn take_unread(&self, hazard: &Hazard, cell: &mut u32) -> bool {
        let Some(full) = hazard.full_cell().filter(|&full| !hazard.protects(full)) else {
            return false;
        };
        let (parked, vacant) = (FULL | u64::from(full), u64::from(*cell));
        // Partner: the swap in `exchange`, for the message that comes and the cell that goes.
        let taken = (hazard.parked).compare_exchange(parked, vacant, AcqRel, Relaxed);
        if taken.is_ok() {
            *cell = full;
            self.full.fetch_sub(1, Relaxed);
        }
        taken.is_ok()
    }

    /// The cells that hold a message. No call may be under way.
    pub(super) fn full_cells(&self) -> impl Iterator<Item = u32> {
        self.table.all().filter_map(Hazard::full_cell)
    }
}
