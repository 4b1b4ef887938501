//! How a thread finds its record in each domain, and gives them all back when it exits.
//!
//! A thread leases a record at its first use of a domain, and keeps the lease in `Leases`.
//!
//! A thread cannot keep a lease late in its exit, or when the allocator calls in while `Leases` is
//! being changed. It then borrows a record for the one call.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::exit::{self, IfAbsent};
use crate::hazard::state::record::{Owner, Record};
use crate::hazard::state::registry::{Registry, RegistryHandle};
use crate::hazard::state::slot::{EMPTY, HeldSlot, INLINE_SLOTS, Slots};
use crate::hazard::support::pool::Member;

/// The record that this thread has leased in `domain`, if any.
#[inline(never)]
fn leased(domain: &RegistryHandle) -> Option<Owner<'_>> {
    // Loom cannot see this: it only keeps the compiler from merging two calls.
    compiler_fence(SeqCst);
    let find = |leases: &RefCell<Leases>| leases.try_borrow().ok()?.find(domain);
    // SAFETY: only this file calls it, with this type.
    unsafe { exit::with(IfAbsent::Skip, find) }?
}

/// This thread's record in a domain, for the length of one call.
pub(crate) struct ThreadRecord<'domain> {
    owner: Owner<'domain>,
    /// Set if the record is only borrowed.
    lender: Option<&'domain Registry>,
}

impl<'domain> ThreadRecord<'domain> {
    #[inline]
    pub(crate) fn get(domain: &'domain RegistryHandle) -> Self {
        leased(domain).map_or_else(|| Self::lease(domain), Self::kept)
    }

    #[inline]
    fn kept(owner: Owner<'domain>) -> Self {
        Self {
            owner,
            lender: None,
        }
    }

    #[cold]
    #[inline(never)]
    fn lease(domain: &'domain RegistryHandle) -> Self {
        match with_leases(IfAbsent::Create, |leases| leases.add(domain)) {
            Some(owner) => Self::kept(owner),
            None => Self {
                owner: Owner::lease(&domain.records),
                lender: Some(domain),
            },
        }
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.lender.is_some()
    }
}

impl<'domain> Deref for ThreadRecord<'domain> {
    type Target = Owner<'domain>;

    #[inline]
    fn deref(&self) -> &Owner<'domain> {
        &self.owner
    }
}

impl Drop for ThreadRecord<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(lender) = self.lender {
            // SAFETY: the record is the lender's, and this call's use of it is over.
            unsafe { self.owner.give_back(&lender.records, &lender.lists) }
        }
    }
}

/// One of this thread's slots, past the first `skip`. The caller sets it before it does anything
/// else, since until then it may count as free.
#[inline(always)]
pub(crate) fn take_slot(domain: &RegistryHandle, skip: usize) -> HeldSlot<'_> {
    let first = (domain.directory.get()).and_then(|slots| slots.take_inline(skip..skip + 1));
    first.unwrap_or_else(|| take_any_slot(domain, skip))
}

#[cold]
#[inline(never)]
fn take_any_slot(domain: &RegistryHandle, skip: usize) -> HeldSlot<'_> {
    let inline = |slots| Slots::take_inline(slots, skip..INLINE_SLOTS);
    if let Some(slot) = leased(domain).and_then(|owner| inline(&owner.record().slots)) {
        return slot;
    }
    let owner = ThreadRecord::get(domain);
    let slots = &owner.record().slots;
    let slot = inline(slots).unwrap_or_else(|| slots.take_extra());
    // A borrowed record goes back now, and must be seen to be in use.
    slot.set(EMPTY);
    slot
}

/// Gives back this thread's record in a domain that is closing.
#[inline(never)]
pub(crate) fn end_lease(domain: &RegistryHandle) {
    with_leases(IfAbsent::Skip, |leases| {
        drop(leases.others.remove(&domain.key()))
    });
}

/// `None` if the thread has no leases and can keep none, or if they are being changed.
fn with_leases<R>(if_absent: IfAbsent, access: impl FnOnce(&mut Leases) -> R) -> Option<R> {
    let borrow = |leases: &RefCell<Leases>| Some(access(&mut *leases.try_borrow_mut().ok()?));
    // SAFETY: only this file calls it, with this type.
    unsafe { exit::with(if_absent, borrow) }?
}

#[derive(Default)]
struct Leases {
    /// Apart from the map, so that a load in the global domain never calls the global allocator.
    global: Option<Lease>,
    others: BTreeMap<usize, Lease>,
    /// The size at which to drop the leases of domains that other threads have closed.
    prune_at: usize,
}

impl Leases {
    #[inline]
    fn find<'domain>(&self, domain: &'domain RegistryHandle) -> Option<Owner<'domain>> {
        let lease = match domain.is_global() {
            true => self.global.as_ref(),
            false => self.others.get(&domain.key()),
        };
        // SAFETY: the domain keeps its records alive, and a lease ends only with the thread or the
        // domain.
        Some(unsafe { Owner::from_raw(lease?.record) })
    }

    fn add<'domain>(&mut self, domain: &'domain RegistryHandle) -> Owner<'domain> {
        let lease = if domain.is_global() {
            self.global.get_or_insert_with(|| Lease::new(domain))
        } else {
            if self.others.len() >= self.prune_at.max(1) {
                self.others.retain(|_, lease| lease.domain.is_open());
                self.prune_at = 2 * self.others.len();
            }
            (self.others.entry(domain.key())).or_insert_with(|| Lease::new(domain))
        };
        // SAFETY: as in `find`.
        unsafe { Owner::from_raw(lease.record) }
    }
}

/// A thread's lease of a record. It keeps the registry allocated, since either may end first.
struct Lease {
    domain: RegistryHandle,
    record: NonNull<Member<Record>>,
}

impl Lease {
    fn new(domain: &RegistryHandle) -> Self {
        let owner = Owner::lease(&domain.records);
        // SAFETY: the lease stays on this thread, and its drop removes them.
        unsafe { domain.directory.insert(&owner.record().slots) };
        Self {
            domain: domain.clone(),
            record: owner.into_raw(),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Self { domain, record } = &*self;
        // SAFETY: the record is this domain's, and nothing names it once it is given back.
        unsafe {
            let owner = Owner::from_raw(*record);
            domain.directory.remove(&owner.record().slots);
            owner.give_back(&domain.records, &domain.lists);
        }
    }
}
