//! One thread's garbage. Its leaseholder adds to it, and any thread may empty it.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;

use super::options::Amount;
use super::retired::Retired;
use super::ring::Ring;
use crate::hazard::support::chain::Chain;
use crate::hazard::support::pool::Idle;
use crate::sync::{MODEL, UnsafeCell};

const SMALLEST_RING: usize = if MODEL { 1 } else { 128 };

/// Aligned so that two threads' lists never share a cache line.
#[repr(align(64))]
pub(crate) struct RetireList {
    /// Usually one ring, allocated by the first retirement.
    rings: Chain<Ring>,
    /// Set while a scan of this list runs deleters, so that scans never nest. It guards no data.
    /// It is atomic because a deleter may end on another thread, in a coroutine that moved.
    pub(crate) scanning: AtomicBool,
    ledger: UnsafeCell<Ledger>,
}

/// The leaseholder's account of a list.
#[derive(Default)]
pub(crate) struct Ledger {
    /// The objects are at least the list's length, since other threads take from it without
    /// telling. The bytes are those retired since the last scan.
    pub(crate) retired: Amount,
    /// The length at which to ask again whether a scan is due.
    pub(crate) check_at: usize,
    pub(crate) last_scan: LastScan,
    pub(crate) scratch: Scratch,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LastScan {
    /// The objects that it put back.
    pub(crate) kept: usize,
    pub(crate) met_extra_slots: bool,
    /// The kernel refused its `membarrier`.
    pub(crate) refused: bool,
}

/// Kept between scans, so that they do not allocate.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) taken: Vec<Retired>,
    pub(crate) protected: Vec<usize>,
}

// SAFETY: the ledger is reached only through `OwnList`, which one thread has at a time.
unsafe impl Sync for RetireList {}

impl Default for RetireList {
    fn default() -> Self {
        Self {
            rings: Chain::new(),
            scanning: AtomicBool::new(false),
            ledger: UnsafeCell::new(Ledger::default()),
        }
    }
}

impl Idle for RetireList {
    fn is_idle(&self) -> bool {
        self.len() == 0
    }
}

impl RetireList {
    pub(crate) fn len(&self) -> usize {
        self.rings.iter().map(Ring::len).sum()
    }

    /// Moves every object to `taken`.
    pub(crate) fn take(&self, taken: &mut Vec<Retired>) {
        self.rings.iter().for_each(|ring| ring.take(taken));
    }
}

/// The ring that last had room. The leaseholder keeps it, which saves each retirement a hop.
#[derive(Default)]
pub(crate) struct CurrentRing(Cell<Option<NonNull<Ring>>>);

impl CurrentRing {
    pub(crate) fn forget(&self) {
        self.0.set(None);
    }
}

/// A list, as seen by the thread that holds its lease.
#[derive(Clone, Copy)]
pub(crate) struct OwnList<'lease> {
    list: &'lease RetireList,
    ring: &'lease CurrentRing,
}

impl<'lease> OwnList<'lease> {
    /// # Safety
    ///
    /// The result is used only while this thread leases the list, and `ring` is not another's.
    #[inline]
    pub(crate) unsafe fn new(list: &'lease RetireList, ring: &'lease CurrentRing) -> Self {
        Self { list, ring }
    }

    pub(crate) fn shared(self) -> &'lease RetireList {
        self.list
    }

    /// `access` must not run a deleter or call the allocator, either of which may retire.
    #[inline]
    pub(crate) fn with_ledger<R>(self, access: impl FnOnce(&mut Ledger) -> R) -> R {
        // SAFETY: this thread holds the lease, and calls do not nest.
        (self.list.ledger).with_mut(|ledger| access(unsafe { &mut *ledger }))
    }

    #[inline]
    pub(crate) fn push(self, object: Retired) {
        let pushed = match self.ring.0.get() {
            // SAFETY: rings live as long as their list, which this thread leases.
            Some(ring) => unsafe { ring.as_ref().try_push(object) },
            None => Err(object),
        };
        if let Err(object) = pushed {
            self.push_to_another_ring(object);
        }
    }

    #[cold]
    fn push_to_another_ring(self, mut object: Retired) {
        loop {
            for ring in self.list.rings.iter() {
                // SAFETY: this thread leases the list.
                match unsafe { ring.try_push(object) } {
                    Ok(()) => return self.ring.0.set(Some(ring.into())),
                    Err(back) => object = back,
                }
            }
            // Sized by the length, not by the last ring, which a stalled taker may have blocked.
            let capacity = self.list.len().max(SMALLEST_RING);
            self.list.rings.push(Ring::with_capacity(capacity));
        }
    }

    /// Makes room for `objects`, so that retiring them allocates nothing.
    pub(crate) fn reserve(self, objects: usize) {
        if self.list.rings.iter().all(|ring| ring.capacity() < objects) {
            self.list.rings.push(Ring::with_capacity(objects));
        }
    }
}
