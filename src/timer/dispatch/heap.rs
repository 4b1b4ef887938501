//! A min-heap of deadlines. Four children a node halve the depth of a binary heap, and the
//! entries are small, so a node's children take up a cache line's worth.
//!
//! Removing the first entry of a large heap is a chain of dependent cache misses. So when much of
//! the heap is overdue, [`Heap::presort`] moves a part to a sorted run, which is several times
//! faster.

use std::hint::select_unpredictable;

use crate::sys::cache::prefetch;
use crate::timer::store::key::Key;

const ARITY: usize = 4;

/// How many entries `presort` judges the tree by.
const SAMPLES: usize = 32;

/// How many entries of the run lie between one that is announced and its turn.
const LOOKAHEAD: usize = 16;

/// Says to look at a job at a certain time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeapEntry {
    /// Less than `NEVER`.
    pub(crate) when: u64,
    pub(crate) key: Key,
}

impl HeapEntry {
    /// Orders by time and then by submission, without a branch.
    #[inline]
    pub(crate) fn precedes(self, other: Self) -> bool {
        self.when < other.when + u64::from(self.key.precedes(other.key))
    }
}

#[derive(Debug)]
pub(crate) struct Heap {
    tree: Vec<HeapEntry>,
    /// Entries that were overdue, the earliest last.
    run: Vec<HeapEntry>,
}

impl Heap {
    pub(crate) fn with_capacity(entries: usize) -> Self {
        let [tree, run] = [entries, entries / 2].map(|entries| {
            // Written once, so that filling it later takes no page faults.
            let (when, key) = (0, Key::NONE);
            let mut storage = vec![HeapEntry { when, key }; entries];
            storage.clear();
            storage
        });
        Self { tree, run }
    }

    /// The entries that are not in the run.
    #[inline]
    pub(crate) fn tree(&self) -> &[HeapEntry] {
        &self.tree
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<HeapEntry> {
        match self.run_leads() {
            true => self.run.last().copied(),
            false => self.tree.first().copied(),
        }
    }

    /// Removes the first entry, and tells `soon` of some that will be first before long.
    #[inline]
    pub(crate) fn remove_first(&mut self, soon: impl Fn(&HeapEntry)) {
        if self.run_leads() {
            self.run.pop();
            self.run.iter().nth_back(LOOKAHEAD).map(soon);
        } else {
            self.remove(0);
            self.children_of_top().for_each(soon);
        }
    }

    #[inline]
    fn run_leads(&self) -> bool {
        let leads = |next: &HeapEntry| self.tree.first().is_none_or(|&top| next.precedes(top));
        self.run.last().is_some_and(leads)
    }

    /// The entries that can be the next to come to the top of the tree.
    #[inline]
    pub(crate) fn children_of_top(&self) -> impl Iterator<Item = &HeapEntry> {
        self.tree.iter().skip(1).take(ARITY)
    }

    /// Calls `visit` with each time in the tree up to `limit`, until it returns `None`.
    pub(crate) fn visit_until(&self, limit: u64, visit: &mut impl FnMut(u64) -> Option<()>) {
        self.visit_nodes(0..1, limit, visit);
    }

    fn visit_nodes(
        &self,
        nodes: std::ops::Range<usize>,
        limit: u64,
        visit: &mut impl FnMut(u64) -> Option<()>,
    ) -> Option<()> {
        for node in nodes.start..nodes.end.min(self.tree.len()) {
            if self.tree[node].when <= limit {
                visit(self.tree[node].when)?;
                self.visit_nodes(node * ARITY + 1..(node + 1) * ARITY + 1, limit, visit)?;
            }
        }
        Some(())
    }

    pub(crate) fn clear(&mut self) {
        self.tree.clear();
        self.run.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: HeapEntry) {
        self.tree.push(entry);
        self.sift_up(self.tree.len() - 1, entry, 0);
    }

    /// Removes the entry at `position` of the tree.
    #[inline]
    pub(crate) fn remove(&mut self, position: usize) {
        let last = self.tree.pop().expect("the position is in the heap");
        if position < self.tree.len() {
            // The last entry belongs near the bottom, so it is not compared on the way down.
            let leaf = self.sink_hole(position);
            self.sift_up(leaf, last, 0);
        }
    }

    /// Moves about the first half of the tree to the run, or as much of that as is due at `now`.
    /// It takes a pass over the tree, so it does nothing for less than an eighth.
    pub(crate) fn presort(&mut self, now: u64) {
        let len = self.tree.len();
        if len < SAMPLES * SAMPLES || !self.run.is_empty() {
            return;
        }
        let origin = self.tree[0].key;
        let rank = |entry: &HeapEntry| {
            u128::from(entry.when) << 64 | u128::from(entry.key.rank_around(origin))
        };
        let mut samples: [HeapEntry; SAMPLES] =
            std::array::from_fn(|number| self.tree[(2 * number + 1) * (len / (2 * SAMPLES))]);
        samples.sort_unstable_by_key(rank);
        let due = samples[..SAMPLES / 2].partition_point(|sample| sample.when <= now);
        if due < SAMPLES / 8 {
            return;
        }
        let last = rank(&samples[due - 1]);
        let kept = partition(&mut self.tree, |entry| rank(entry) > last);
        self.run.extend(self.tree.drain(kept..));
        self.run.sort_unstable_by_key(|entry| !rank(entry));
        // Floyd's construction.
        for node in (0..kept.div_ceil(ARITY)).rev() {
            let entry = self.tree[node];
            let leaf = self.sink_hole(node);
            self.sift_up(leaf, entry, node);
        }
    }

    /// Fills `hole` with its earliest child, and so on down. Returns the leaf that is left over.
    #[inline]
    fn sink_hole(&mut self, mut hole: usize) -> usize {
        let heap = self.tree.as_mut_slice();
        loop {
            let first = hole * ARITY + 1;
            // The grandchildren, since which of them will be needed is not known in time.
            let below = heap.as_ptr().wrapping_add(first * ARITY + 1);
            for step in [0, 4, 8, 12, 15] {
                prefetch(below.wrapping_add(step));
            }
            let earliest = match heap.get(first..) {
                Some(&[a, b, c, d, ..]) => {
                    earlier(earlier((0, a), (1, b)), earlier((2, c), (3, d)))
                }
                Some(few @ [_, ..]) => {
                    let children = few.iter().copied().enumerate();
                    children.fold((0, few[0]), earlier)
                }
                _ => return hole,
            };
            heap[hole] = earliest.1;
            hole = first + earliest.0;
        }
    }

    /// Puts `entry` in `hole` or above it, but no higher than `root`.
    #[inline]
    fn sift_up(&mut self, mut hole: usize, entry: HeapEntry, root: usize) {
        let heap = self.tree.as_mut_slice();
        while hole > root {
            let parent = (hole - 1) / ARITY;
            if !entry.precedes(heap[parent]) {
                break;
            }
            heap[hole] = heap[parent];
            hole = parent;
        }
        heap[hole] = entry;
    }
}

/// Moves the entries to `keep` to the front, without a branch, and returns how many they are.
fn partition(entries: &mut [HeapEntry], keep: impl Fn(&HeapEntry) -> bool) -> usize {
    let mut kept = 0;
    for position in 0..entries.len() {
        let keeps = keep(&entries[position]);
        entries.swap(kept, position);
        kept += usize::from(keeps);
    }
    kept
}

#[inline]
fn earlier(a: (usize, HeapEntry), b: (usize, HeapEntry)) -> (usize, HeapEntry) {
    let second = b.1.precedes(a.1);
    let when = select_unpredictable(second, b.1.when, a.1.when);
    let key = select_unpredictable(second, b.1.key, a.1.key);
    let child = select_unpredictable(second, b.0, a.0);
    (child, HeapEntry { when, key })
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_through_removals_and_the_wrap_of_serial_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in 0..200 {
            let (mut heap, mut expected) = (Heap::with_capacity(0), Vec::new());
            for serial in (1 << 38) - 50..(1 << 38) - 50 + size {
                let (when, key) = (random.u64(..20), Key::new(serial, random.u32(..1000)));
                heap.push(HeapEntry { when, key });
                expected.push(HeapEntry { when, key });
                if random.u8(..4) == 0 {
                    let position = random.usize(..expected.len());
                    expected.retain(|&kept| kept != heap.tree()[position]);
                    heap.remove(position);
                }
            }
            expected.sort_by_key(|entry| entry.when);
            for entry in expected {
                assert_eq!(heap.tree()[0], entry);
                heap.remove(0);
            }
            assert!(heap.tree().is_empty());
        }
    }

    #[test]
    fn presorting_changes_no_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for times in [1, 3, 100_000] {
            let (mut heap, mut expected) =
                (Heap::with_capacity(0), std::collections::BTreeSet::new());
            let (mut serials, mut longest_run) = ((1 << 38) - 5000.., 0);
            while serials.start < (1 << 38) + 20_000 {
                for serial in serials.by_ref().take(random.usize(..1500)) {
                    let (when, key) = (random.u64(..times), Key::new(serial, 7));
                    heap.push(HeapEntry { when, key });
                    expected.insert((when, serial));
                }
                heap.presort(random.u64(..times));
                longest_run = longest_run.max(heap.run.len());
                for _ in 0..random.usize(..1000).min(expected.len()) {
                    let (when, serial) = expected.pop_first().unwrap();
                    assert_eq!(
                        heap.first(),
                        Some(HeapEntry {
                            when,
                            key: Key::new(serial, 7)
                        })
                    );
                    heap.remove_first(|_| ());
                }
            }
            assert!(longest_run > 200);
        }
    }
}
