//! A min-heap of deadlines. Four children a node halve the depth of a binary heap, and the
//! entries are small, so a node's children take up a cache line's worth.

use std::hint::select_unpredictable;

use crate::sys::cache::prefetch;
use crate::timer::store::key::Key;

const ARITY: usize = 4;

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
pub(crate) struct Heap(Vec<HeapEntry>);

impl Heap {
    pub(crate) fn with_capacity(entries: usize) -> Self {
        // Written once, so that filling it later takes no page faults.
        let (when, key) = (0, Key::NONE);
        let mut storage = vec![HeapEntry { when, key }; entries];
        storage.clear();
        Self(storage)
    }

    /// The entries, of which the first is the earliest.
    #[inline]
    pub(crate) fn as_slice(&self) -> &[HeapEntry] {
        &self.0
    }

    /// The entries that can be the next to come to the top.
    #[inline]
    pub(crate) fn children_of_top(&self) -> impl Iterator<Item = &HeapEntry> {
        self.0.iter().skip(1).take(ARITY)
    }

    /// The latest time of the entries that are no later than `limit`, or `limit` if they are many.
    pub(crate) fn latest_until(&self, limit: u64) -> Option<u64> {
        /// Three levels. If the fourth has no such entry, none below it has.
        const FEW: usize = 1 + ARITY + ARITY * ARITY;
        let (few, rest) = self.0.split_at(self.0.len().min(FEW));
        let times = few.iter().map(|entry| entry.when);
        let latest = times.filter(|&when| when <= limit).max()?;
        let mut next_level = rest.iter().take(ARITY.pow(3));
        let more = next_level.any(|entry| entry.when <= limit);
        Some(if more { limit } else { latest })
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: HeapEntry) {
        self.0.push(entry);
        self.sift_up(self.0.len() - 1, entry);
    }

    /// Removes the entry at `position` of the slice.
    #[inline]
    pub(crate) fn remove(&mut self, position: usize) {
        let last = self.0.pop().expect("the position is in the heap");
        if position < self.0.len() {
            // The last entry belongs near the bottom, so it is not compared on the way down.
            let leaf = self.sink_hole(position);
            self.sift_up(leaf, last);
        }
    }

    /// Fills `hole` with its earliest child, and so on down. Returns the leaf that is left over.
    #[inline]
    fn sink_hole(&mut self, mut hole: usize) -> usize {
        let heap = self.0.as_mut_slice();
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

    #[inline]
    fn sift_up(&mut self, mut hole: usize, entry: HeapEntry) {
        let heap = self.0.as_mut_slice();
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
                    expected.retain(|&kept| kept != heap.as_slice()[position]);
                    heap.remove(position);
                }
            }
            expected.sort_by_key(|entry| entry.when);
            for entry in expected {
                assert_eq!(heap.as_slice()[0], entry);
                heap.remove(0);
            }
            assert!(heap.as_slice().is_empty());
        }
    }
}
