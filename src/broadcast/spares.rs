//! The vacant cells that sends write their messages to.
//!
//! A send empties a *holder*, and later refills it with the cell that it got in return. Each sender
//! has a holder of its own. Sends that overlap on one sender try the common holders, all in one
//! order, and pass one only while another send has it. So `n` of them need only the first `n`.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::cells::NO_CELL;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::{AtomicU64, CachePadded, MODEL};

/// How many common holders there are.
pub(super) const COMMON: u32 = if MODEL { 1 } else { 8 };

pub(super) struct Holder {
    pub(super) cell: AtomicU64,
}

/// The holder of one sender, which must release it.
pub(super) type OwnHolder = Entry<CachePadded<Holder>>;

impl Default for Holder {
    fn default() -> Self {
        Self {
            cell: AtomicU64::new(NO_CELL),
        }
    }
}

impl Holder {
    #[inline]
    fn take(&self) -> Option<Spare<'_>> {
        // Partner: the drop of a `Spare`, so that the last owner has finished with the cell.
        let cell = self.cell.swap(NO_CELL, Acquire);
        (cell != NO_CELL).then(|| Spare {
            holder: self,
            cell: cell as u32,
        })
    }
}

/// The cell that a send owns. It must be vacant and unread when this is dropped.
pub(super) struct Spare<'a> {
    holder: &'a Holder,
    pub(super) cell: u32,
}

impl Drop for Spare<'_> {
    #[inline]
    fn drop(&mut self) {
        // Partner: `take`.
        self.holder.cell.store(self.cell.into(), Release);
    }
}

pub(super) struct Spares {
    common: CachePadded<[Holder; COMMON as usize]>,
    /// A holder keeps its cell for the next sender when this one goes.
    pub(super) own: Table<CachePadded<Holder>>,
}

impl Spares {
    /// Takes the `COMMON` cells from `first` on.
    pub(super) fn new(first: u32) -> Self {
        let holder = |index| Holder {
            cell: AtomicU64::new(u64::from(first) + index as u64),
        };
        Self {
            common: CachePadded::new(std::array::from_fn(holder)),
            own: Table::new(),
        }
    }

    #[inline]
    pub(super) fn take<'a>(&'a self, own: &'a Holder) -> Option<Spare<'a>> {
        own.take()
            .or_else(|| self.common.iter().find_map(Holder::take))
    }
}
