//! When a retire list is scanned, and the scan itself.

use std::mem;

use super::block;
use super::record::{Owner, Record};
use super::registry::Registry;
use super::retired::{FirstPanic, Retired};

/// A scan reads this many slots whatever the threshold. Each one beyond them lengthens the wait
/// for the next scan by an object, which keeps the cost of a retirement constant.
const CHEAP_SLOTS: usize = 64;
/// While offloaded, a thread lets this many times the usual bytes pile up.
const OFFLOADED_BYTES_FACTOR: usize = 64;

/// An owner's account of its retire list.
#[derive(Default)]
pub(super) struct Ledger {
    /// At least the list's length: other threads take from it without telling.
    objects: usize,
    /// Retired since the last scan.
    bytes: usize,
    /// The length below which another scan would not pay for itself. At most twice the slots.
    floor: usize,
    /// The thread's live `Offload` guards.
    pub(super) offloads: usize,
    /// Set while deleters run. What they retire waits for the next round, so scans never nest.
    scanning: bool,
    scratch: Scratch,
}

/// Kept between scans, so that they do not allocate.
#[derive(Default)]
struct Scratch {
    taken: Vec<Retired>,
    protected: Vec<usize>,
}

impl Ledger {
    /// Forgets the last owner's offloads, whose guards it may have leaked.
    pub(super) fn change_hands(&mut self) {
        self.offloads = 0;
    }

    #[inline]
    fn past_threshold(&self, registry: &Registry) -> bool {
        self.objects >= registry.options.threshold || self.bytes >= registry.options.threshold_bytes
    }

    fn scan_is_due(&self, registry: &Registry) -> bool {
        let options = &registry.options;
        let (objects, bytes) = match self.offloads {
            0 => (options.threshold, options.threshold_bytes),
            _ => (
                options.offloaded_limit(),
                options
                    .threshold_bytes
                    .saturating_mul(OFFLOADED_BYTES_FACTOR),
            ),
        };
        self.objects >= objects.max(self.floor) || self.bytes >= bytes
    }
}

/// Whose lists a scan takes.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Its own, and those of exited threads.
    Routine,
    Everyone,
}

/// Adds `object` to the owner's list, and scans if that is due.
#[inline]
pub(super) fn retire(registry: &Registry, owner: Owner<'_>, object: Retired, bytes: usize) {
    owner.push(object);
    let past_threshold = owner.with_ledger(|ledger| {
        ledger.objects += 1;
        ledger.bytes = ledger.bytes.saturating_add(bytes);
        ledger.past_threshold(registry)
    });
    if past_threshold {
        scan_if_due(registry, owner);
    }
}

#[cold]
fn scan_if_due(registry: &Registry, owner: Owner<'_>) {
    let due = owner.with_ledger(|ledger| {
        if ledger.scanning || !ledger.scan_is_due(registry) {
            return false;
        }
        let pending = owner.record().pending();
        if pending < ledger.objects {
            // Another thread has emptied the list since we last looked.
            (ledger.objects, ledger.bytes) = (pending, 0);
        }
        ledger.scan_is_due(registry)
    });
    if due {
        scan(registry, owner, Reach::Routine);
    }
}

/// Frees every unprotected object of the domain, and returns how many there were.
pub(super) fn reclaim(registry: &Registry, owner: Owner<'_>) -> usize {
    scan(registry, owner, Reach::Everyone)
}

fn scan(registry: &Registry, owner: Owner<'_>, reach: Reach) -> usize {
    if owner.with_ledger(|ledger| mem::replace(&mut ledger.scanning, true)) {
        return 0;
    }
    let mut scratch = owner.with_ledger(|ledger| mem::take(&mut ledger.scratch));
    let mut first_panic = FirstPanic::default();
    let mut freed = 0;

    // Take first, then fence, then read the slots. An object taken after the fence could have
    // been unlinked after it too, and be in use by a reader that the scan did not see.
    let within_reach = |record: &&Record| reach == Reach::Everyone || !record.is_leased();
    for record in registry.records().filter(within_reach) {
        record.take_retired(&mut scratch.taken);
    }
    loop {
        owner.record().take_retired(&mut scratch.taken);
        let kept = put_back_protected(registry, owner, &mut scratch);
        freed += scratch.taken.len();
        for object in scratch.taken.drain(..) {
            object.delete(&mut first_panic);
        }
        let again = owner.with_ledger(|ledger| {
            ledger.objects > kept && (reach == Reach::Everyone || ledger.scan_is_due(registry))
        });
        if !again {
            break;
        }
    }

    owner.with_ledger(|ledger| {
        ledger.scanning = false;
        ledger.scratch = scratch;
    });
    first_panic.resume();
    freed
}

/// Moves the protected objects from `taken` to the owner's empty list, and returns their number.
fn put_back_protected(registry: &Registry, owner: Owner<'_>, scratch: &mut Scratch) -> usize {
    let Scratch { taken, protected } = scratch;
    let total = taken.len();
    let mut slots = 0;
    if total == 0 {
        // Nothing to decide, so no fence to pay for.
    } else if registry.begin_scan() {
        protected.clear();
        slots = registry.for_each_hazard(|key| protected.push(key));
        block::expect_scans_of(slots);
        protected.sort_unstable();
        let in_use = |object: &mut Retired| protected.binary_search(&object.address()).is_ok();
        if !protected.is_empty() {
            taken
                .extract_if(.., in_use)
                .for_each(|object| owner.push(object));
        }
    } else {
        taken.drain(..).for_each(|object| owner.push(object));
    }
    let kept = total - taken.len();
    owner.with_ledger(|ledger| {
        (ledger.objects, ledger.bytes) = (kept, 0);
        ledger.floor = (2 * kept).max(slots.saturating_sub(CHEAP_SLOTS));
    });
    kept
}
