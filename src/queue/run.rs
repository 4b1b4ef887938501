//! The run of cells that a producer has reserved, and linking them into the node's order.

use super::link::Link;
use super::node::Node;
use super::seat::{Count, Seat};

/// A producer's progress in its node.
pub(super) struct Run {
    /// The cells from `next_cell` up to `end_cell` are reserved and unused.
    pub(super) next_cell: Count,
    pub(super) end_cell: Count,
    /// No link before this one is empty.
    pub(super) next_link: Count,
    /// Links before this one are known to be within a bounded queue's capacity.
    pub(super) room_until: Count,
    /// Cells reserved since this seat last wasted one.
    pub(super) credit: Count,
}

impl Run {
    #[inline]
    pub(super) fn has_cell(&self) -> bool {
        self.next_cell.get() < self.end_cell.get()
    }

    /// Whether an item at the next link is known to fit.
    #[inline]
    pub(super) fn has_room(&self, bounded: bool) -> bool {
        !bounded || self.next_link.get() < self.room_until.get()
    }
}

/// Publishes the next `count` cells of the seat's run, unless the node ends first or a bounded
/// queue may be full.
///
/// # Safety
/// The run is in `node`, and those cells hold values that the caller gives up if this succeeds.
#[inline(always)]
pub(super) unsafe fn link_cells<T, const ALONE: bool>(
    seat: &Seat,
    node: Node<'_, T>,
    count: usize,
    bounded: bool,
) -> bool {
    let run = &seat.run;
    let (cell, index) = (run.next_cell.get(), run.next_link.get());
    let link = Link::to_cells(cell, count);
    if node.publish::<ALONE>(index, link) {
        run.next_link.set(index + count);
    } else if !link_further_on(seat, node, link, bounded) {
        return false;
    }
    run.next_cell.set(cell + count);
    true
}

/// Publishes `link` behind what other producers have pushed since this one last did.
#[cold]
#[inline(never)]
fn link_further_on<T>(seat: &Seat, node: Node<'_, T>, link: Link, bounded: bool) -> bool {
    let run = &seat.run;
    let (mut index, mut end) = node.end(run.next_link.get());
    loop {
        run.next_link.set(index);
        if end != Link::EMPTY || !run.has_room(bounded) {
            return false;
        }
        if node.publish::<false>(index, link) {
            run.next_link.set(index + link.count());
            return true;
        }
        seat.contention.stand_back(index, || {
            (index, end) = node.end(index);
            index
        });
    }
}
