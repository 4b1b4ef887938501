//! How large nodes are, and how many of them a capacity needs. Plain arithmetic.

use super::node::cell_stride;
use crate::sync::MODEL;

/// The most leases that a preallocated queue gives out at one end. Each can pin a node.
const MOST_PLANNED_LEASES: usize = if MODEL { 3 } else { 8 };

/// The most cells that a producer reserves at once.
const LONGEST_RUN: usize = if MODEL { 2 } else { 256 };

/// A producer may reserve one cell ahead for each so many that it has used without wasting one.
pub(super) const CREDIT_PER_CELL: usize = if MODEL { 1 } else { 4 };

/// The most cells in any node. A link counts them in 16 bits.
const MOST_CELLS: usize = 1 << 14;

/// The size of one type of item, and the sizes of nodes, in cells, that suit it.
#[derive(Clone, Copy)]
pub(super) struct Sizing {
    pub(super) item_size: usize,
    smallest: u16,
    /// What nodes grow to while a queue is busy but has no backlog.
    busy: u16,
    /// From this size on, a node's successor is prepared early.
    pub(super) large: u16,
    largest: u16,
    /// How many drained nodes are kept for reuse.
    pub(super) kept_nodes: u16,
}

impl Sizing {
    pub(super) const fn new(item_size: usize) -> Self {
        let cell = cell_stride(item_size);
        // Over a thousand cells keep node changes out of the 99.9th percentile.
        let largest = clamp((96 << 10) / cell, 4, 2048);
        let smallest = clamp((4 << 10) / cell, 2, 32);
        // Items of a word pass so quickly that even a rare node change shows.
        let busy = match item_size {
            0..=8 => largest,
            _ => clamp((8 << 10) / cell, 32, usize::MAX),
        };
        let kept = clamp((384 << 10) / largest.saturating_mul(cell), 8, 16);
        Self {
            item_size,
            smallest: if MODEL { 2 } else { smallest as u16 },
            busy: clamp(busy, 0, largest) as u16,
            large: if MODEL { u16::MAX } else { 100 },
            largest: if MODEL { 5 } else { largest as u16 },
            kept_nodes: match cfg!(hazq_no_pool) {
                true => 0,
                false if MODEL => 1,
                false => kept as u16,
            },
        }
    }

    /// The capacity of the next node. It never shrinks, so a steady queue settles on nodes that it
    /// can reuse. It stays a small share of a growing backlog, and of a queue's traffic.
    ///
    /// The queue has received `pushed` items, of which `backlog` are in the head node or behind it.
    /// For its traffic alone, a node gets at most about `wanted` cells.
    pub(super) fn next_capacity(
        self,
        last: usize,
        pushed: usize,
        backlog: usize,
        wanted: usize,
    ) -> usize {
        let for_traffic = wanted
            .min(pushed / 8)
            .next_power_of_two()
            .min(self.busy.into());
        let for_backlog = (backlog / 8).next_power_of_two();
        let capacity = for_backlog.max(for_traffic).max(last);
        capacity.clamp(self.smallest.into(), self.largest.into())
    }

    /// Enough nodes for `items`, with `threads` calls stalled anywhere.
    pub(super) fn plan(self, items: usize, threads: usize) -> Option<Plan> {
        let (smallest, largest) = (self.smallest.into(), usize::from(self.largest));
        // Even a short backlog needs nodes that are not changed every few items.
        let least = items.saturating_mul(32).min(largest / 16);
        let usual = ((items / 8).max((items / 4).min(512)).max(least)).clamp(smallest, largest);
        // The calls could waste nearly all of a node that has few more cells than there are calls.
        let roomier = [2, 4].map(|cells| threads.saturating_mul(cells).clamp(usual, MOST_CELLS));
        let plans = [usual].into_iter().chain(roomier);
        (plans.filter_map(|capacity| Plan::new(items, threads, capacity))).min_by_key(Plan::cells)
    }
}

/// What a preallocated queue sets aside.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) nodes: usize,
    /// Cells in each node.
    pub(super) capacity: usize,
    /// The most cells that a producer reserves at once for values that it has in hand.
    pub(super) batch: usize,
    /// How many calls may be under way at once.
    pub(super) calls: usize,
    /// At each end.
    pub(super) leases: u8,
    /// Whether a node may be appended empty.
    pub(super) prepares_early: bool,
}

impl Plan {
    /// A push allocates only after it has searched the whole pool in vain, while the queue did not
    /// grow. Let at most `items` be queued, and at most `threads` other calls be under way at once.
    /// Each node that the search passed over was then one of the following, and the plan has one
    /// node more than all of them together.
    ///
    /// **Linked when the search began, or appended empty during it.** The first of these may be all
    /// but drained, and the last empty. Every cell of the others holds a queued item or was wasted:
    /// reserved, and not published before its node was sealed or its lease given up. A run is at
    /// most a quarter of its cursor's credit and one batch long:
    ///
    /// - Batches are wasted only by the calls that are under way as a node is sealed, so
    ///   `threads × batch` cells of each node.
    /// - Wasting cells clears the credit. Credit that was earned in these nodes pays for `items / 4`
    ///   cells in all, and older credit for one longest run of each lease.
    ///
    /// **Retired, and protected or in a call's hand.** Whatever a call loads from the head or tail
    /// after the search began was linked then, and is counted above. That leaves the node under each
    /// lease, and four for each other call: one that it has unlinked, one that it announces, one
    /// that it had already loaded, and one taken from the pool until the queue grows.
    fn new(items: usize, threads: usize, capacity: usize) -> Option<Self> {
        let (calls, leases) = (threads.checked_add(1)?, threads.min(MOST_PLANNED_LEASES));
        let batch = (capacity / 4 / threads).clamp(1, LONGEST_RUN);
        let usable = capacity.saturating_sub(threads.checked_mul(batch)?);
        let wasted =
            (leases * (longest_run(capacity) - 1)).checked_add(items.div_ceil(CREDIT_PER_CELL))?;
        let filled = items.checked_add(wasted)?.div_ceil(usable.max(1));
        // Unless nodes are appended empty, each has an item.
        let prepares_early = usable > 0 && filled <= items;
        let linked = filled
            .min(items)
            .checked_add(1 + usize::from(prepares_early))?;
        let retired = threads.checked_mul(4)?.checked_add(2 * leases + 1)?;
        Some(Self {
            nodes: linked.checked_add(retired)?,
            capacity,
            batch,
            calls,
            leases: leases as u8,
            prepares_early,
        })
    }

    fn cells(&self) -> usize {
        self.nodes.saturating_mul(self.capacity + 1)
    }
}

/// The most cells that a producer reserves on credit, in a node of this capacity.
fn longest_run(capacity: usize) -> usize {
    (capacity / if MODEL { 1 } else { 4 }).clamp(1, LONGEST_RUN)
}

/// The run for `wanted` values, after `credit` cells used and none wasted.
#[inline]
pub(super) fn run_length(
    capacity: usize,
    credit: usize,
    wanted: usize,
    plan: Option<&Plan>,
) -> usize {
    let on_credit = (credit / CREDIT_PER_CELL + 1).min(longest_run(capacity));
    on_credit.max(wanted.min(plan.map_or(LONGEST_RUN, |plan| plan.batch)))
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
