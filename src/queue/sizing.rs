//! How large nodes are, and how many of them a capacity needs. Plain arithmetic.

use crate::sync::MODEL;

/// The most nodes that a queue from `new` keeps for reuse.
pub(super) const SHELF_PLACES: usize = if MODEL { 1 } else { 24 };

/// A thread that passes this many items, and a large node's worth, through a queue without turning
/// to others has made it hot.
const HOT_STREAK: usize = 256;

/// The most cells that a producer reserves at once.
const LONGEST_RUN: usize = 256;

/// The most cells in any node. A seat counts up to twice as far, in 16 bits.
const MOST_CELLS: usize = 1 << 14;

/// Nodes that one thread can keep from the pool: one under each of its two hazards, and one that
/// it is about to link or to retire.
const NODES_PER_THREAD: usize = 3;

/// The first and the last node of the list can be all but empty. Each resident seat can pin one.
/// One more pays for runs that were reserved on the credit of items that are long gone.
const EXTRA_NODES: usize = 5;

/// The sizes that suit one type of item.
#[derive(Clone, Copy)]
pub(super) struct Sizing {
    smallest: usize,
    pub(super) largest: usize,
    /// How many of the `SHELF_PLACES` are used.
    pub(super) kept_nodes: usize,
}

impl Sizing {
    pub(super) const fn of<T>() -> Self {
        let cell = size_of::<T>().next_multiple_of(4) + size_of::<u32>();
        // Over a thousand cells keep node changes out of the 99.9th percentile.
        let largest = clamp((96 << 10) / cell, 4, 2048);
        let smallest = clamp((4 << 10) / cell, 2, 32);
        let kept = clamp((384 << 10) / largest.saturating_mul(cell), 8, usize::MAX);
        let places = if cfg!(hazq_no_pool) { 0 } else { SHELF_PLACES };
        Self {
            smallest: if MODEL { 2 } else { smallest },
            largest: if MODEL { 5 } else { largest },
            kept_nodes: clamp(kept, 0, places),
        }
    }

    /// The capacity of the node after one of `last` cells. It never shrinks, so a steady queue
    /// settles on nodes that it can reuse, and it stays a small share of a growing backlog.
    pub(super) fn next_capacity(self, last: usize, backlog: usize, streak: usize) -> usize {
        if streak >= HOT_STREAK.max(self.largest) + 2 * backlog {
            return self.largest;
        }
        let share = (backlog / 8).next_power_of_two();
        share.max(last).clamp(self.smallest, self.largest)
    }

    /// Enough nodes for `items`, however `threads` threads are scheduled.
    pub(super) fn plan(self, items: usize, threads: usize) -> Option<Plan> {
        // Even a short backlog needs nodes that are not changed every few items.
        let brisk = items.saturating_mul(32).min(self.largest / 16);
        let capacity = (items / 2).max(brisk).clamp(self.smallest, self.largest);
        let usual = Plan::new(items, threads, capacity)?;
        // The threads could strand nearly all of a node that has no more cells than that.
        let roomier = threads.saturating_mul(2).min(MOST_CELLS).max(capacity);
        let cheaper =
            Plan::new(items, threads, roomier).filter(|plan| plan.cells() < usual.cells());
        Some(cheaper.unwrap_or(usual))
    }
}

/// What a preallocated queue sets aside.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) items: usize,
    pub(super) nodes: usize,
    /// Cells in each node.
    pub(super) capacity: usize,
    pub(super) longest_run: usize,
}

impl Plan {
    fn new(items: usize, threads: usize, capacity: usize) -> Option<Self> {
        let longest_run = longest_run(capacity / threads);
        // When a node is sealed, each thread may have one run in it that it was about to publish.
        // Runs that threads reserved ahead and never used take at most a fifth of the rest.
        let stranded = threads.checked_mul(longest_run)?;
        let filled = (capacity.saturating_sub(stranded) * 4 / 5).max(1);
        let linked = items.div_ceil(filled).checked_add(EXTRA_NODES)?;
        Some(Self {
            items,
            capacity,
            longest_run,
            nodes: linked.checked_add(threads.checked_mul(NODES_PER_THREAD)?)?,
        })
    }

    fn cells(self) -> usize {
        self.nodes.saturating_mul(self.capacity + 1)
    }
}

/// The most cells that a producer may reserve at once, out of `cells` that it could strand.
pub(super) fn longest_run(cells: usize) -> usize {
    if MODEL {
        cells.max(1)
    } else {
        (cells / 2).clamp(1, LONGEST_RUN)
    }
}

/// How many cells to reserve after using `credit` cells and wasting none. Wasting a whole run then
/// costs at most a quarter of what was used.
pub(super) fn run_length(credit: usize) -> usize {
    credit / if MODEL { 1 } else { 4 } + 1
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
