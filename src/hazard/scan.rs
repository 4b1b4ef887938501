//! When a retire list is scanned, and the scan itself.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::state::options::Amount;
use super::state::record::Owner;
use super::state::registry::{Registry, RegistryHandle};
use super::state::retired::Retired;
use super::state::slot::INLINE_SLOTS;
use super::state::thread_list::{LastScan, Scratch};
use super::thread::ThreadRecord;
use crate::panics::Panics;

/// A scan reads this many slots whatever the threshold. Each one beyond them lengthens the wait
/// for the next scan by an object, which keeps the cost of a retirement constant.
const CHEAP_SLOTS: usize = 64;

/// What a scan takes, besides its own thread's list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// The lists of threads that have exited.
    ExitedThreads,
    AllThreads,
    /// Every list, and every cell's backlog.
    Everything,
}

/// Adds `object` to this thread's list, and scans if that is due.
#[inline(always)]
pub(super) fn retire(
    domain: &RegistryHandle,
    owner: ThreadRecord<'_>,
    object: Retired,
    bytes: usize,
) {
    let list = owner.list(&domain.lists);
    list.push(object);
    let worth_asking = list.with_ledger(|ledger| {
        ledger.retired.objects += 1;
        ledger.retired.bytes = ledger.retired.bytes.saturating_add(bytes);
        ledger.retired.reaches(Amount {
            objects: ledger.check_at,
            ..domain.options.threshold
        })
    });
    if worth_asking || domain.lists.has_abandoned() {
        scan_if_due(domain, owner);
    }
}

#[cold]
fn scan_if_due(domain: &RegistryHandle, owner: ThreadRecord<'_>) {
    // What exited threads left is not to wait for a threshold, which would add it to the bound.
    let left_behind = domain.lists.has_abandoned() && !owner.record().offloads.any();
    if left_behind || is_over_limit(domain, *owner) {
        drop(owner);
        scan(domain, Reach::ExitedThreads);
    }
}

/// Whether the owner's list is due for a scan. If not, notes when to ask again.
///
/// The limit is worked out anew each time, so it falls as threads exit and guards go. It is at most
/// max(threshold, 2 × slots). A scan puts back at most one object a slot, so it frees half or more.
fn is_over_limit(registry: &Registry, owner: Owner<'_>) -> bool {
    let options = &registry.options;
    let list = owner.list(&registry.lists);
    let last = list.with_ledger(|ledger| ledger.last_scan);
    let records = registry.records.in_use();
    let mut slots = INLINE_SLOTS * records.len();
    if last.met_extra_slots {
        slots += records
            .iter()
            .map(|it| it.slots.extra_held())
            .sum::<usize>();
    }
    let still_kept = if last.refused {
        last.kept
    } else {
        last.kept.min(slots)
    };
    let mut limit = match owner.record().offloads.any() {
        true => options.offloaded_limit(),
        false => options.threshold,
    };
    limit.objects = (limit.objects.max(2 * still_kept)).max(slots.saturating_sub(CHEAP_SLOTS));

    let objects = list.shared().len();
    list.with_ledger(|ledger| {
        if objects < ledger.retired.objects {
            // Another thread has emptied the list since we last looked.
            ledger.retired = Amount { objects, bytes: 0 };
        }
        ledger.check_at = (limit.objects).min(objects.saturating_add(options.threshold.objects));
        ledger.retired.reaches(limit)
    })
}

/// Frees the unprotected objects within `reach`, and returns how many there were.
///
/// What deleters retire waits for the next round, so scans never nest.
pub(super) fn scan(domain: &RegistryHandle, reach: Reach) -> usize {
    let mut owner = ThreadRecord::get(domain);
    let scanning = match owner.is_borrowed() {
        true => &domain.busy.scanning,
        false => &owner.list(&domain.lists).shared().scanning,
    };
    if scanning.swap(true, Relaxed) {
        return 0;
    }
    let mut panics = Panics::default();
    let mut freed = 0;
    if reach == Reach::Everything {
        drop(owner);
        freed += sweep_backlogs(domain, &mut panics);
        owner = ThreadRecord::get(domain);
    }

    // Take first, then fence, then read the slots. An object taken after the fence could have
    // been unlinked after it too, and be in use by a reader that the scan did not see.
    let mut scratch = swap_scratch(domain, *owner, Scratch::default());
    for list in domain.lists.in_use().iter() {
        if reach != Reach::ExitedThreads || list.is_abandoned() {
            list.take(&mut scratch.taken);
        }
    }
    domain.lists.vacate_idle();
    loop {
        owner.list(&domain.lists).shared().take(&mut scratch.taken);
        put_back_protected(domain, *owner, &mut scratch);
        freed += scratch.taken.len();
        Retired::recycle_blocks(&mut scratch.taken, owner.spares());
        if scratch.taken.is_empty() {
            break;
        }
        let kept = counted_objects(domain, *owner);
        drop(owner);
        for object in scratch.taken.drain(..) {
            panics.catch(|| object.delete());
        }
        owner = ThreadRecord::get(domain);
        let grew = counted_objects(domain, *owner) > kept;
        if !grew || (reach == Reach::ExitedThreads && !is_over_limit(domain, *owner)) {
            break;
        }
    }
    drop(swap_scratch(domain, *owner, scratch));
    scanning.store(false, Relaxed);
    panics.resume();
    freed
}

fn counted_objects(registry: &Registry, owner: Owner<'_>) -> usize {
    (owner.list(&registry.lists)).with_ledger(|ledger| ledger.retired.objects)
}

fn swap_scratch(registry: &Registry, owner: Owner<'_>, new: Scratch) -> Scratch {
    (owner.list(&registry.lists)).with_ledger(|ledger| mem::replace(&mut ledger.scratch, new))
}

/// Moves the protected objects from `taken` to the owner's empty list.
fn put_back_protected(registry: &Registry, owner: Owner<'_>, scratch: &mut Scratch) {
    let Scratch { taken, protected } = scratch;
    let list = owner.list(&registry.lists);
    let total = taken.len();
    let mut outcome = LastScan::default();
    // With nothing to decide, there is no fence to pay for.
    if total > 0 {
        registry.count_scan();
        outcome.refused = registry.scan_fence().is_err();
        let mut slots = 0;
        protected.clear();
        registry.find_slot(|slot| {
            slots += 1;
            protected.extend(slot.address());
            false
        });
        owner.spares().expect_scans_of(slots);
        outcome.met_extra_slots = slots > INLINE_SLOTS * registry.records.in_use().len();
        if outcome.refused || !protected.is_empty() {
            protected.sort_unstable();
            for index in (0..total).rev() {
                if outcome.refused || protected.binary_search(&taken[index].address()).is_ok() {
                    list.push(taken.swap_remove(index));
                }
            }
        }
    }
    outcome.kept = total - taken.len();
    let objects = list.shared().len();
    list.with_ledger(|ledger| {
        ledger.retired = Amount { objects, bytes: 0 };
        ledger.check_at = registry.options.threshold.objects;
        ledger.last_scan = outcome;
    });
}

/// Drops the unprotected old values of every cell, after one fence for them all.
fn sweep_backlogs(registry: &Registry, panics: &mut Panics) -> usize {
    let waiting = registry.backlogs.iter().filter(|it| it.values.len() > 0);
    let waiting = waiting.filter_map(|it| Some((&it.values, it.horizon_and_delete()?)));
    let waiting = Vec::from_iter(waiting);
    if waiting.is_empty() {
        return 0;
    }
    registry.count_scan();
    if registry.scan_fence().is_err() {
        return 0;
    }
    let mut freed = 0;
    for (backlog, (horizon, delete)) in waiting {
        // SAFETY: the fence has followed the reading of its horizon.
        for block in unsafe { backlog.scan(horizon, |address| registry.find_guard(address)) } {
            // SAFETY: the sweep has claimed the block, and `delete` is its cell's.
            panics.catch(|| unsafe { delete(block.take()) });
            freed += 1;
        }
    }
    freed
}
