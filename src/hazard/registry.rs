//! The state that a domain's handles share: its options and the list of thread records.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_utils::CachePadded;

use super::block;
use super::builder::DomainBuilder;
use super::chain::Chain;
use super::departures::Departures;
use super::local::{self, DomainId};
use super::record::{Lease, Record};
use super::retired::FirstPanic;
use super::slot::Slot;
use super::stats::{FenceMode, Stats};
use crate::sync::{Arc, MODEL, const_fn, fence, repeat};
use crate::sys::membarrier;

const GUESTS: usize = if MODEL { 1 } else { 8 };

pub(super) struct Registry {
    pub(super) id: DomainId,
    pub(super) options: DomainBuilder,
    /// Whether readers leave their fence to the scan. Never changes.
    pub(super) asymmetric: bool,
    records: Chain<Arc<Record>>,
    /// Slots for threads that have no record and may not allocate one.
    guests: CachePadded<[Slot; GUESTS]>,
    pub(super) departures: CachePadded<Departures>,
    counters: CachePadded<Counters>,
}

/// For `Stats` alone, and so left out of the models.
struct Counters {
    scans: portable_atomic::AtomicU64,
    last_scan_refused: portable_atomic::AtomicBool,
}

impl Registry {
    const_fn! {
        pub(super) const fn new(id: DomainId, options: DomainBuilder, asymmetric: bool) -> Self {
            Self {
                id,
                options,
                asymmetric,
                records: Chain::new(),
                guests: CachePadded::new(repeat![Slot::new(); GUESTS]),
                departures: CachePadded::new(Departures::new()),
                counters: CachePadded::new(Counters {
                    scans: portable_atomic::AtomicU64::new(0),
                    last_scan_refused: portable_atomic::AtomicBool::new(false),
                }),
            }
        }
    }

    #[inline]
    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().map(|record| &**record)
    }

    /// Takes over the record of a thread that has exited, or else lists a new one.
    pub(super) fn lease(&self) -> Lease {
        let vacant = self.records.iter().find_map(Lease::try_take);
        vacant.unwrap_or_else(|| {
            let (record, lease) = Lease::first();
            self.records.push(record);
            lease
        })
    }

    pub(super) fn claim_guest_slot(&self) -> Option<&Slot> {
        self.guests.iter().find(|slot| slot.try_claim())
    }

    #[inline]
    fn for_each_slot(&self, mut visit: impl FnMut(&Slot)) -> usize {
        let mut slots = 0;
        let mut visit = |slot: &Slot| {
            slots += 1;
            visit(slot);
        };
        self.guests.iter().for_each(&mut visit);
        self.records()
            .for_each(|record| record.slots.for_each(&mut visit));
        slots
    }

    /// Counts a scan, and supplies the fences that asymmetric readers left out. If the kernel
    /// refuses, the slots prove nothing, and the result is `false`.
    pub(super) fn begin_scan(&self) -> bool {
        let refused = self.asymmetric && membarrier::fence_all_threads().is_err();
        self.counters.scans.fetch_add(1, Relaxed);
        self.counters.last_scan_refused.store(refused, Relaxed);
        !refused
    }

    /// Visits every key announced, and returns the number of slots read.
    #[inline]
    pub(super) fn for_each_hazard(&self, mut visit: impl FnMut(usize)) -> usize {
        // Pairs with `reader_fence`. If that came first, the key is seen below. If this one did,
        // the reader's validation sees the object unlinked.
        fence(SeqCst);
        self.for_each_slot(|slot| slot.key().into_iter().for_each(&mut visit))
    }

    pub(super) fn pending(&self) -> usize {
        self.records().map(Record::pending).sum()
    }

    pub(super) fn stats(&self) -> Stats {
        let refused = self.counters.last_scan_refused.load(Relaxed);
        Stats {
            threads: self.records().filter(|record| record.is_leased()).count(),
            records: self.records().count(),
            slots: self.for_each_slot(|_| ()),
            pending: self.pending(),
            scans: self.counters.scans.load(Relaxed),
            fence: match (self.options.asymmetric, self.asymmetric, refused) {
                (false, ..) => FenceMode::Symmetric,
                (true, false, _) => FenceMode::Fallback,
                (true, true, false) => FenceMode::Asymmetric,
                (true, true, true) => FenceMode::Refused,
            },
        }
    }
}

impl Drop for Registry {
    /// Guards and hazards borrow a handle, so any key still announced has been leaked.
    fn drop(&mut self) {
        local::end_lease(self.id);
        let mut taken = Vec::new();
        self.records()
            .for_each(|record| record.take_retired(&mut taken));
        let mut first_panic = FirstPanic::default();
        taken
            .into_iter()
            .for_each(|object| object.delete(&mut first_panic));
        block::free_spares();
        first_panic.resume();
    }
}
