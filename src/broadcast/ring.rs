//! The order of the messages: a ring of links, each of which names the cell of one position.
//!
//! A link holds the lap of its position above the number of a cell. Laps wrap, and are compared only
//! for equality, so a stalled call could mistake one for another only if it slept through a
//! multiple of 2^46 sends, to within one lap. Positions have 64 bits, and never wrap.

use std::mem;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::backoff::Backoff;
use crate::sync::{AtomicU64, CachePadded, MODEL};

/// How far a position is shifted in its link. The cell takes the bits below the lap.
const SHIFT: u32 = 18;
/// With so many links, a link can name 2^24 cells.
const FEWEST_LINKS: u32 = if MODEL { 1 } else { 64 };

pub(super) struct Ring {
    /// A power of two of them, and at least `kept`.
    links: Box<[AtomicU64]>,
    capacity: u64,
    /// How many positions have a cell: the capacity, and the slack before it.
    kept: u64,
    hints: CachePadded<Hints>,
}

struct Hints {
    /// Where the next send starts to look. A stalled send may set it back by any amount.
    end: AtomicU64,
    /// The first position whose send must scan. No receiver reads the cells that expire before it.
    /// It only grows, and is at most the slack ahead of the end.
    next_scan: AtomicU64,
}

/// What a send gets in return for its cell.
pub(super) struct Expired {
    pub(super) position: u64,
    pub(super) cell: u32,
    /// Whether a receiver might still be reading it.
    pub(super) needs_scan: bool,
}

impl Ring {
    /// The first lap is made up. Its last `kept` positions name the vacant cells `0..kept`.
    pub(super) fn new(capacity: u32, kept: u32) -> Option<Self> {
        let len = kept.max(FEWEST_LINKS).checked_next_power_of_two()?;
        let mut links = Vec::new();
        links.try_reserve_exact(len as usize).ok()?;
        links.extend((0..len).map(|index| AtomicU64::new(index.saturating_sub(len - kept).into())));
        Some(Self {
            links: links.into_boxed_slice(),
            capacity: capacity.into(),
            kept: kept.into(),
            hints: CachePadded::new(Hints {
                end: AtomicU64::new(len.into()),
                next_scan: AtomicU64::new(len.into()),
            }),
        })
    }

    #[inline]
    pub(super) fn capacity(&self) -> u64 {
        self.capacity
    }

    #[inline]
    pub(super) fn slack(&self) -> u64 {
        self.kept - self.capacity
    }

    /// The position of the first message, which is also the length of a lap.
    #[inline]
    pub(super) fn start(&self) -> u64 {
        self.links.len() as u64
    }

    /// The bits of a link that name its cell.
    #[inline]
    fn cell_bits(&self) -> u64 {
        (self.start() << SHIFT) - 1
    }

    /// How many cells a link can name. None is called `u32::MAX`.
    pub(super) fn most_cells(&self) -> u32 {
        u32::try_from(self.cell_bits()).unwrap_or(u32::MAX)
    }

    #[inline]
    pub(super) fn link(&self, position: u64) -> &AtomicU64 {
        // SAFETY: the length is a power of two, so the index is below it.
        unsafe { (self.links).get_unchecked(position as usize & (self.links.len() - 1)) }
    }

    #[inline]
    fn cell(&self, link: u64) -> u32 {
        (link & self.cell_bits()) as u32
    }

    /// The cell that the link of `position` names, in whatever lap.
    #[inline]
    pub(super) fn peek(&self, position: u64) -> u32 {
        self.cell(self.link(position).load(Relaxed))
    }

    /// The cell that was sent at `position` or some laps later, or else the link that a send there
    /// must replace. The caller has seen that the position a lap before was sent.
    #[inline]
    pub(super) fn read(&self, position: u64) -> Result<u32, u64> {
        // Partner: the exchange in `publish`, for the message. SeqCst, so that a receiver can set
        // its hazard, or enlist as a waiter, and then look again.
        let link = self.link(position).load(SeqCst);
        let lap_before = (position - self.start()) << SHIFT;
        match link ^ lap_before <= self.cell_bits() {
            true => Err(link),
            false => Ok(self.cell(link)),
        }
    }

    /// Whether the message at `position`, which was sent, has been replaced.
    #[inline]
    pub(super) fn is_replaced(&self, position: u64) -> bool {
        self.read(position + self.capacity).is_ok()
    }

    /// Moves a `position` that has been replaced on to the oldest message, and returns how far.
    #[cold]
    pub(super) fn skip_replaced(&self, position: &mut u64) -> u64 {
        let oldest = self.end_from(*position + self.capacity + 1) - self.capacity;
        oldest - mem::replace(position, oldest)
    }

    /// The first position that has not been sent. All before `from` have been.
    #[inline]
    pub(super) fn end_from(&self, mut from: u64) -> u64 {
        loop {
            // Most callers are at most one behind, and so leave the senders' cache line alone.
            for position in [from, from + 1] {
                if self.read(position).is_err() {
                    return position;
                }
            }
            let scanned = self.next_scan().saturating_sub(self.slack());
            from = (from + 2).max(self.end_hint()).max(scanned);
        }
    }

    pub(super) fn end(&self) -> u64 {
        self.end_from(self.end_hint())
    }

    #[inline]
    fn end_hint(&self) -> u64 {
        // Partner: the store in `publish`, so that the links before it are seen.
        self.hints.end.load(Acquire)
    }

    #[inline]
    fn next_scan(&self) -> u64 {
        // Partner: `scanned`, and through it the receivers that the scan found to have finished.
        // Loom cannot see this: the fence that stands for the SeqCst of the send's CAS acquires too.
        self.hints.next_scan.load(Acquire)
    }

    /// Makes `cell` the newest message.
    #[inline]
    pub(super) fn publish(&self, cell: u32) -> Expired {
        // Read once, while its line is here. An old value can only cause a needless scan.
        let (mut end, next_scan) = (self.end_hint(), self.next_scan());
        let mut backoff = Backoff::NEW;
        loop {
            if let Some(expired) = self.publish_at(end, cell, next_scan) {
                return expired;
            }
            backoff.after_conflict(|| None);
            end = self.end_from(end);
        }
    }

    /// Fails if another send has taken the position `end`.
    #[inline]
    fn publish_at(&self, end: u64, cell: u32, next_scan: u64) -> Option<Expired> {
        let old = self.read(end).err()?;
        // Read first: once the exchange is made, later sends may overwrite that link.
        let expired = Expired {
            position: end - self.kept,
            cell: self.peek(end - self.kept),
            needs_scan: end >= next_scan,
        };
        let new = (end << SHIFT) & !self.cell_bits() | u64::from(cell);
        // Partner: the load in `read`. SeqCst, so that the sender can then look for waiters.
        (self.link(end).compare_exchange(old, new, SeqCst, Relaxed)).ok()?;
        // Partner: `end_hint`.
        self.hints.end.store(end + 1, Release);
        Some(expired)
    }

    /// Records that the positions before `in_use` need no scan when they expire.
    pub(super) fn scanned(&self, in_use: u64) {
        let later = |next_scan| Some(in_use + self.kept).filter(|&new| new > next_scan);
        // Partner: `next_scan`. Not `fetch_max`, whose ordering ThreadSanitizer does not see.
        let _ = self.hints.next_scan.fetch_update(Release, Relaxed, later);
    }

    /// The cells that hold a message. No call may be under way.
    pub(super) fn full_cells(&self) -> impl Iterator<Item = u32> {
        let end = self.end();
        let positions = (end - self.kept).max(self.start())..end;
        positions.map(|position| self.peek(position))
    }
}
