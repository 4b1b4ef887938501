//! How large nodes are, and how many of them a capacity needs. Plain arithmetic.

use crate::sync::MODEL;

/// The most nodes that a queue from `new` keeps for reuse.
pub(super) const MOST_KEPT_NODES: usize = if MODEL { 1 } else { 22 };

/// The most cursors that threads, or a preallocated queue's handles, keep at one end between calls.
/// Each can pin a node.
pub(super) const MOST_KEPT_CURSORS: usize = if MODEL { 3 } else { 8 };

/// The most cells that a producer reserves at once.
const LONGEST_RUN: usize = 256;

/// A producer may reserve one cell ahead for each so many that it has used without wasting one.
const CREDIT_PER_CELL: usize = if MODEL { 1 } else { 4 };

/// The most cells in any node. A cursor counts up to twice as far, in 16 bits.
const MOST_CELLS: usize = 1 << 14;

/// The sizes, in cells, that suit one type of item.
#[derive(Clone, Copy)]
pub(super) struct Sizing {
    smallest: usize,
    /// What nodes grow to while a queue is busy but has no backlog.
    pub(super) busy: usize,
    largest: usize,
    /// How many nodes are kept for reuse.
    pub(super) kept_nodes: usize,
}

/// What a producer knows when it needs a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub(super) last_capacity: usize,
    /// How many items the queue has received, wrapping.
    pub(super) pushed: usize,
    /// How many of those are in the head node or behind it.
    pub(super) backlog: usize,
    /// Whether anybody calls often enough to keep a cursor.
    pub(super) busy: bool,
}

impl Sizing {
    pub(super) const fn of<T>() -> Self {
        let cell = size_of::<T>().next_multiple_of(4) + size_of::<u32>();
        // Over a thousand cells keep node changes out of the 99.9th percentile.
        let largest = clamp((96 << 10) / cell, 4, 2048);
        let smallest = clamp((4 << 10) / cell, 2, 32);
        // Items of a word pass so quickly that even a rare node change shows.
        let busy = match size_of::<T>() {
            0..=8 => largest,
            _ => clamp((8 << 10) / cell, 32, usize::MAX),
        };
        let kept = clamp((384 << 10) / largest.saturating_mul(cell), 8, usize::MAX);
        let places = if cfg!(hazq_no_pool) {
            0
        } else {
            MOST_KEPT_NODES
        };
        Self {
            smallest: if MODEL { 2 } else { smallest },
            busy: clamp(busy, 0, largest),
            largest: if MODEL { 5 } else { largest },
            kept_nodes: clamp(kept, 0, places),
        }
    }

    /// The capacity of the next node. It never shrinks, so a steady queue settles on nodes that it
    /// can reuse. It stays a small share of a growing backlog, and of a busy queue's traffic.
    pub(super) fn next_capacity(self, demand: Demand) -> usize {
        let for_backlog = (demand.backlog / 8).next_power_of_two();
        let for_traffic = match demand.busy {
            true => (demand.pushed / 8).next_power_of_two().min(self.busy),
            false => 0,
        };
        let capacity = for_backlog.max(for_traffic).max(demand.last_capacity);
        capacity.clamp(self.smallest, self.largest)
    }

    /// Enough nodes for `items`, with `threads` calls stalled anywhere.
    pub(super) fn plan(self, items: usize, threads: usize) -> Option<Plan> {
        // Even a short backlog needs nodes that are not changed every few items.
        let brisk = items.saturating_mul(32).min(self.largest / 16);
        let usual =
            ((items / 8).max((items / 4).min(512)).max(brisk)).clamp(self.smallest, self.largest);
        // The calls could waste nearly all of a node that has few more cells than there are calls.
        let roomier = [2, 4].map(|cells| threads.saturating_mul(cells).clamp(usual, MOST_CELLS));
        let plans = [usual].into_iter().chain(roomier);
        (plans.filter_map(|capacity| Plan::new(items, threads, capacity))).min_by_key(Plan::cells)
    }
}

/// What a preallocated queue sets aside.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) items: usize,
    pub(super) nodes: usize,
    /// Cells in each node.
    pub(super) capacity: usize,
    pub(super) run_limits: RunLimits,
    /// Cursors at each end, and how many of them may be kept between calls.
    pub(super) cursors: usize,
    pub(super) kept_cursors: usize,
}

impl Plan {
    /// A push allocates only after it has searched the whole pool in vain, while the queue did not
    /// grow. Let at most `items` be queued, and at most `threads` other calls be under way at once.
    /// Each node that the search passed over was then one of the following, and the plan has one
    /// node more than all of them together.
    ///
    /// **Linked when the search began.** The first of these may be all but drained. Every cell of
    /// the others holds a queued item or was wasted: reserved, and not published before its node was
    /// sealed or its cursor given up. A cursor's *credit* is the cells that it has used since it last
    /// wasted one, and its run is at most `credit / 4` cells and one batch long:
    ///
    /// - Batches are wasted only by the calls that are under way as a node is sealed, so
    ///   `threads × batch` cells of each node.
    /// - Wasting cells clears the credit. Credit that was earned in these nodes pays for `items / 4`
    ///   cells in all, and older credit for one longest run of each cursor.
    ///
    /// **Retired, and protected or in a call's hand.** Whatever a call loads from the head or tail
    /// after the search began was linked then, and is counted above. That leaves the node under each
    /// cursor of either end at the start, and two for each call: one that it had already loaded or
    /// unlinked, and one that it has taken from the pool. It keeps that until the queue grows.
    fn new(items: usize, threads: usize, capacity: usize) -> Option<Self> {
        let kept_cursors = threads.min(MOST_KEPT_CURSORS);
        let cursors = threads.checked_add(1 + kept_cursors)?;
        let run_limits = RunLimits {
            longest: (capacity / if MODEL { 1 } else { 4 }).clamp(1, LONGEST_RUN),
            batch: (capacity / 4 / threads).clamp(1, LONGEST_RUN),
        };
        // A node is appended with an item in it, so none is wasted whole.
        let usable = (capacity.saturating_sub(threads.checked_mul(run_limits.batch)?)).max(1);
        let wasted = (cursors.checked_mul(run_limits.longest - 1)?)
            .checked_add(items.div_ceil(CREDIT_PER_CELL))?;
        let linked = items.checked_add(wasted)?.div_ceil(usable).min(items) + 1;
        let retired = cursors.checked_add(threads)?.checked_mul(2)?;
        Some(Self {
            items,
            nodes: linked.checked_add(retired)?.checked_add(1)?,
            capacity,
            run_limits,
            cursors,
            kept_cursors,
        })
    }

    fn cells(&self) -> usize {
        self.nodes.saturating_mul(self.capacity + 1)
    }
}

/// How many cells a producer may reserve at once.
#[derive(Clone, Copy)]
pub(super) struct RunLimits {
    /// On credit.
    longest: usize,
    /// For values that it has in hand.
    batch: usize,
}

impl RunLimits {
    pub(super) fn unplanned(capacity: usize) -> Self {
        // Half leaves room for a second producer. A small node is not worth dividing.
        let longest = (capacity / 2).max(capacity.min(32)).min(LONGEST_RUN);
        Self {
            longest,
            batch: longest,
        }
    }

    /// The run for `wanted` values, after `credit` cells used and none wasted.
    #[inline]
    pub(super) fn length(self, credit: usize, wanted: usize) -> usize {
        let on_credit = (credit / CREDIT_PER_CELL + 1).min(self.longest);
        on_credit.max(wanted.min(self.batch))
    }
}

const fn clamp(value: usize, least: usize, most: usize) -> usize {
    if value < least {
        least
    } else if value > most {
        most
    } else {
        value
    }
}
