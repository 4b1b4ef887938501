//! A min-heap of deadlines. Four children a node halve the depth of a binary heap, and the
//! entries are small, so a node's children take up a cache line's worth. Unlike std's it can
//! remove any entry, so it can be swept a little at a time.
//!
//! Removing the first entry of a large heap is a chain of dependent cache misses. So when much of
//! the heap is overdue, [`Heap::presort`] moves that to a sorted run, which is faster.

use crate::timer::store::key::Key;

const ARITY: usize = 4;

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

/// Room for `count` entries, written once so that filling it later takes no page faults.
pub(super) fn prefaulted(count: usize) -> Vec<HeapEntry> {
    let (when, key) = (0, Key::NONE);
    let mut entries = vec![HeapEntry { when, key }; count];
    entries.clear();
    entries
}

pub(crate) struct Heap {
    tree: Vec<HeapEntry>,
    /// Entries that were overdue, the earliest last.
    run: Vec<HeapEntry>,
}

impl Heap {
    pub(crate) fn with_capacity(entries: usize) -> Self {
        let [tree, run] = [entries; 2].map(prefaulted);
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
            self.tree.iter().skip(1).take(ARITY).for_each(soon);
        }
    }

    #[inline]
    fn run_leads(&self) -> bool {
        let leads = |next: &HeapEntry| self.tree.first().is_none_or(|&top| next.precedes(top));
        self.run.last().is_some_and(leads)
    }

    pub(crate) fn clear(&mut self) {
        self.tree.clear();
        self.run.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: HeapEntry) {
        self.tree.push(entry);
        self.sift_up(self.tree.len() - 1, entry);
    }

    /// Removes the entry at `position` of the tree.
    #[inline]
    pub(crate) fn remove(&mut self, position: usize) {
        let last = self.tree.pop().expect("the position is in the heap");
        if position < self.tree.len() {
            // The last entry belongs near the bottom, so it is not compared on the way down.
            let leaf = self.sink_hole(position);
            self.sift_up(leaf, last);
        }
    }

    /// Moves what is due at `now` to the run, unless that is in use. It takes a pass over the tree.
    pub(crate) fn presort(&mut self, now: u64) {
        let Some(origin) = self.tree.first().filter(|_| self.run.is_empty()) else {
            return;
        };
        let (origin, mut kept) = (origin.key, 0);
        for position in 0..self.tree.len() {
            let entry = self.tree[position];
            if entry.when <= now {
                self.run.push(entry);
            } else {
                self.sift_up(kept, entry);
                kept += 1;
            }
        }
        self.tree.truncate(kept);
        self.run.sort_unstable_by_key(|entry| {
            !(u128::from(entry.when) << 64 | u128::from(entry.key.rank_around(origin)))
        });
    }

    /// Fills `hole` with its earliest child, and so on down. Returns the leaf that is left over.
    #[inline]
    fn sink_hole(&mut self, mut hole: usize) -> usize {
        let heap = self.tree.as_mut_slice();
        loop {
            let first = hole * ARITY + 1;
            let children = heap.get(first..).unwrap_or_default();
            let earliest = match children {
                // By arithmetic, since a branch on this is mispredicted half the time.
                &[a, b, c, d, ..] => {
                    let (left, right) =
                        (usize::from(b.precedes(a)), 2 + usize::from(d.precedes(c)));
                    [left, right][usize::from(children[right].precedes(children[left]))]
                }
                [] => return hole,
                few => (1..few.len()).fold(0, |a, b| if few[b].precedes(few[a]) { b } else { a }),
            };
            heap[hole] = children[earliest];
            hole = first + earliest;
        }
    }

    /// Puts `entry` in `hole` or above it.
    #[inline]
    fn sift_up(&mut self, mut hole: usize, entry: HeapEntry) {
        let heap = self.tree.as_mut_slice();
        while hole > 0 {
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
