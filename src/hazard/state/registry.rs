//! All that one domain stores, and the scan's side of the fence.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use super::backlog::Backlog;
use super::directory::Directory;
use super::options::Options;
use super::record::Record;
use super::slot::Slot;
use super::thread_list::ThreadList;
use crate::hazard::support::departures::Departures;
use crate::hazard::support::pool::Pool;
use crate::hazard::support::table::Table;
use crate::sync::{Arc, AtomicUsize, CachePadded, MODEL, const_fn, fence, global};
use crate::sys::membarrier;

global! {
    static GLOBAL: Registry = Registry::new(Options::DEFAULT, false);
}

pub(crate) struct Registry {
    pub(crate) options: Options,
    /// Whether readers leave their fence to the scan. Never changes.
    pub(crate) asymmetric: bool,
    pub(crate) directory: Directory,
    pub(crate) records: Pool<Record>,
    pub(crate) lists: Pool<ThreadList>,
    pub(crate) backlogs: Table<Backlog>,
    pub(crate) busy: CachePadded<Busy>,
}

/// The words that change often, kept apart from those that every load reads.
pub(crate) struct Busy {
    /// The `Domain` values of a private domain. It is closed when none is left.
    pub(crate) users: AtomicUsize,
    pub(crate) departures: Departures,
    /// Stands in for `ThreadList::scanning` on threads that cannot keep a list.
    pub(crate) scanning: AtomicBool,
    pub(crate) scans: portable_atomic::AtomicU64,
    pub(crate) last_fence_refused: AtomicBool,
}

/// The kernel refused `membarrier`, so the slots prove nothing.
pub(crate) struct Refused;

/// Goes between setting a slot and validating. Partner: `Registry::scan_fence`.
#[inline]
pub(crate) fn reader_fence(asymmetric: bool) {
    if asymmetric {
        // Loom cannot see this: it models neither the compiler nor `membarrier`.
        compiler_fence(SeqCst);
    } else {
        fence(SeqCst);
    }
}

impl Registry {
    const_fn! {
        const fn new(options: Options, asymmetric: bool) -> Self {
            Self {
                options,
                asymmetric,
                directory: Directory::new(),
                records: Pool::new(),
                lists: Pool::new(),
                backlogs: Table::new(),
                busy: CachePadded::new(Busy {
                    users: AtomicUsize::new(1),
                    departures: Departures::new(),
                    scanning: AtomicBool::new(false),
                    scans: portable_atomic::AtomicU64::new(0),
                    last_fence_refused: AtomicBool::new(false),
                }),
            }
        }
    }

    /// Goes between unlinking objects and reading the slots.
    #[inline]
    pub(crate) fn scan_fence(&self) -> Result<(), Refused> {
        // Partner: `reader_fence`. If that came first, the slot is seen from here on. If this one
        // did, the reader's validation sees the object unlinked.
        fence(SeqCst);
        if self.records.has_abandoned() {
            self.records.vacate_idle();
        }
        match self.asymmetric {
            true => self.fence_readers(),
            false => Ok(()),
        }
    }

    /// Supplies the fences that asymmetric readers left out.
    fn fence_readers(&self) -> Result<(), Refused> {
        let fenced = membarrier::fence_all_threads().map_err(|_| Refused);
        (self.busy.last_fence_refused).store(fenced.is_err(), Relaxed);
        fenced
    }

    /// Visits every slot that may be held, until `found` says yes.
    #[inline(always)]
    pub(crate) fn find_slot(&self, mut found: impl FnMut(&Slot) -> bool) -> Option<&Slot> {
        let mut records = self.records.in_use().iter();
        records.find_map(|record| record.slots.find(&mut found))
    }

    /// A slot that protects `address`. Finding none means something only after `scan_fence`.
    pub(crate) fn find_guard(&self, address: usize) -> Option<&Slot> {
        self.find_slot(|slot| slot.protects(address))
    }

    pub(crate) fn count_scan(&self) {
        self.busy.scans.fetch_add(1, Relaxed);
    }

    /// The objects in the retire lists.
    pub(crate) fn retired(&self) -> usize {
        self.lists.in_use().iter().map(|list| list.len()).sum()
    }
}

/// Keeps a registry allocated. Both a domain's users and its threads' leases hold one.
///
/// It carries the address even of the global registry. A plug-in with its own copy of this crate
/// has another global one, and must still use the host's for the host's cells.
#[derive(Clone)]
pub(crate) struct RegistryHandle {
    registry: NonNull<Registry>,
    private: Option<Arc<Registry>>,
}

// SAFETY: the pointer stands for a `&Registry`, which threads may share.
unsafe impl Send for RegistryHandle where Registry: Send + Sync {}
// SAFETY: the same.
unsafe impl Sync for RegistryHandle where Registry: Send + Sync {}

impl RegistryHandle {
    pub(crate) const fn global() -> Self {
        Self {
            registry: NonNull::new((&raw const GLOBAL).cast_mut().cast()).unwrap(),
            private: None,
        }
    }

    pub(crate) fn private(options: Options) -> Self {
        // A filter may allow the one command and refuse the other.
        let asymmetric = options.asymmetric
            && membarrier::register().is_ok()
            && membarrier::fence_all_threads().is_ok();
        let registry = Arc::new(Registry::new(options, asymmetric));
        Self {
            registry: NonNull::from(&*registry),
            private: Some(registry),
        }
    }

    #[inline]
    pub(crate) fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// Whether this is the global domain of this copy of the crate.
    #[inline]
    pub(crate) fn is_global(&self) -> bool {
        self.key() == Self::global().key()
    }

    /// Whether a `Domain` is left. Once false, it stays so.
    pub(crate) fn is_open(&self) -> bool {
        self.busy.users.load(Relaxed) > 0
    }

    /// Names the domain for as long as this, or a clone, lives.
    #[inline]
    pub(crate) fn key(&self) -> usize {
        self.registry.addr().get()
    }
}

impl Deref for RegistryHandle {
    type Target = Registry;

    #[inline]
    fn deref(&self) -> &Registry {
        if MODEL && !self.is_private() {
            // In a model the static is only a key to this execution's registry.
            return &GLOBAL;
        }
        // SAFETY: it is the static, or `private` keeps it.
        unsafe { self.registry.as_ref() }
    }
}
