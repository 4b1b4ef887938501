//! How a thread finds its record in each domain, and gives them all back when it exits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::domain::Domain;
use super::record::{Lease, Owner, Record};
use super::registry::Registry;
use crate::sync::thread_local;

const CACHED_DOMAINS: usize = 8;
const NOT_CACHED: (DomainId, *const Record) = (DomainId(u64::MAX), ptr::null());

/// Names a domain. Unlike an address, it is never reused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DomainId(u64);

impl DomainId {
    pub(super) const GLOBAL: Self = Self(0);

    /// Skips the ids that would evict the global domain from the cache.
    pub(super) fn unique() -> Self {
        static ISSUED: portable_atomic::AtomicU64 = portable_atomic::AtomicU64::new(0);
        let serial = ISSUED.fetch_add(1, Relaxed);
        Self(1 + serial + serial / (CACHED_DOMAINS as u64 - 1))
    }

    #[inline]
    fn cache_index(self) -> usize {
        self.0 as usize % CACHED_DOMAINS
    }
}

thread_local! {
    /// Domain ids, with the records that `LEASES` holds for them.
    static CACHE: [Cell<(DomainId, *const Record)>; CACHED_DOMAINS] =
        const { [const { Cell::new(NOT_CACHED) }; CACHED_DOMAINS] };
    /// Has no destructor, so that it serves other thread-locals' destructors to the end.
    static LEASES: RefCell<ManuallyDrop<Leases>> =
        const { RefCell::new(ManuallyDrop::new(Leases::new())) };
    static EXIT: Exit = const { Exit };
    static AT_EXIT: Cell<Option<fn()>> = const { Cell::new(None) };
    static ATTACHING: Cell<bool> = const { Cell::new(false) };
}

struct Leases {
    by_domain: BTreeMap<DomainId, Lease>,
    /// The size at which to drop the leases of domains that other threads have dropped.
    prune_at: usize,
}

impl Leases {
    const fn new() -> Self {
        Self {
            by_domain: BTreeMap::new(),
            prune_at: 1,
        }
    }

    fn insert(&mut self, id: DomainId, lease: Lease) {
        if self.by_domain.len() >= self.prune_at {
            // Such a lease may stay in `CACHE`: nobody can ask for its id again.
            self.by_domain.retain(|_, lease| !lease.outlived_domain());
            self.prune_at = 2 * self.by_domain.len();
        }
        self.by_domain.insert(id, lease);
    }
}

/// Ends the thread's leases when it exits.
struct Exit;

impl Drop for Exit {
    fn drop(&mut self) {
        if let Some(at_exit) = AT_EXIT.with(Cell::take) {
            at_exit();
        }
        CACHE.with(|cache| cache.iter().for_each(|entry| entry.set(NOT_CACHED)));
        LEASES.with(|leases| drop(mem::replace(&mut **leases.borrow_mut(), Leases::new())));
    }
}

/// Ends a lease that was taken after `Exit` had run.
struct LateLease(DomainId);

impl Drop for LateLease {
    fn drop(&mut self) {
        end_lease(self.0);
    }
}

/// This thread's record, if it is at hand. Neither allocates nor registers a destructor.
#[inline]
pub(super) fn cached(registry: &Registry) -> Option<Owner<'_>> {
    let (id, record) = CACHE.with(|cache| cache[registry.id.cache_index()].get());
    // SAFETY: the registry keeps its records alive. A lease leaves the cache before it ends, which
    // is between this thread's calls into the domain or at the end of the outermost.
    (id == registry.id).then(|| unsafe { Owner::new(record) })
}

/// Runs `body` with this thread's record, leasing one if need be.
#[inline]
pub(super) fn with_record<'domain, R>(
    registry: &'domain Registry,
    body: impl FnOnce(Owner<'domain>) -> R,
) -> R {
    match cached(registry) {
        Some(owner) => body(owner),
        None => with_uncached_record(registry, body),
    }
}

#[cold]
#[inline(never)]
fn with_uncached_record<'domain, R>(
    registry: &'domain Registry,
    body: impl FnOnce(Owner<'domain>) -> R,
) -> R {
    let (record, _late) = find_or_lease(registry);
    // SAFETY: the registry keeps its records alive, and the lease lasts at least as long as `_late`.
    body(unsafe { Owner::new(record) })
}

fn find_or_lease(registry: &Registry) -> (*const Record, Option<LateLease>) {
    let id = registry.id;
    let mut late = None;
    let held = LEASES.with(|leases| leases.borrow().by_domain.get(&id).map(Lease::record));
    let record = held.unwrap_or_else(|| {
        let lease = registry.lease();
        let record = lease.record();
        LEASES.with(|leases| leases.borrow_mut().insert(id, lease));
        late = EXIT.try_with(|_| ()).err().map(|_| LateLease(id));
        record
    });
    CACHE.with(|cache| cache[id.cache_index()].set((id, record)));
    (record, late)
}

/// Gives back this thread's record in the domain `id`, if it has one.
pub(super) fn end_lease(id: DomainId) {
    CACHE.with(|cache| cache[id.cache_index()].set(NOT_CACHED));
    LEASES.with(|leases| {
        let leases = &mut **leases.borrow_mut();
        leases.by_domain.remove(&id);
        if leases.by_domain.is_empty() {
            // An emptied map keeps its root node, which nothing would free after `Exit`.
            *leases = Leases::new();
        }
    });
}

/// The value attached to this thread's record in the global domain. The crate attaches one type.
///
/// It is made on first use, never freed, and passed on with the record to a later thread. `at_exit`
/// runs when this thread exits, before that. Returns `None` if the thread is too far into its
/// exit, or if the call comes from the allocator during another.
#[allow(dead_code)]
#[inline(never)]
pub(crate) fn attachment<T: Default + Send + Sync + 'static>(at_exit: fn()) -> Option<&'static T> {
    let leasing = LEASES.with(|leases| leases.try_borrow_mut().is_err());
    if leasing || ATTACHING.with(|it| it.replace(true)) {
        return None;
    }
    let attached = EXIT.try_with(|_| {
        AT_EXIT.with(|it| it.set(Some(at_exit)));
        with_record(Domain::global().registry(), Owner::attachment)
    });
    ATTACHING.with(|it| it.set(false));
    attached.ok()?
}
