//! The three ways to come by a cursor, and the scan of their hazards.
//!
//! | caller | its cursor | locked instructions to get it | file |
//! |---|---|--:|---|
//! | an occasional call | is one of the end's own, held for this call | 1 | `shared` |
//! | a thread that keeps the end busy | is in its record in the domain | 0 | `thread_cache`, `grants` |
//! | a handle of an owned end | is in the handle | 0 | `lease` |
//!
//! An end allows only a few cursors to be kept between calls. Everybody else makes occasional calls.

mod grants;
mod hazard_slot;
mod lease;
mod shared;
mod thread_cache;

use std::mem;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use self::grants::Grants;
pub(super) use self::hazard_slot::{HazardSlot, Missed};
pub(super) use self::lease::Lease;
use self::shared::{SharedCursor, SharedCursors};
pub(super) use self::thread_cache::Earned;
pub use self::thread_cache::prepare_thread;
use self::thread_cache::{CachedCursor, ENTRIES, ThreadCache};
use super::cursor::{Cursor, Guard};
use super::node::Header;
use super::sizing::{MOST_KEPT_CURSORS, Plan};
use crate::hash::hash_address;
use crate::sync::{AtomicPtr, MODEL, UnsafeCell, const_fn, fence};

/// One use of a shared cursor in so many counts towards earning one. It is prime, so that threads
/// that take turns are seldom sampled in step.
const SAMPLING_PERIOD: u16 = 29;

/// Who is calling, which decides where the cursor comes from and whether it needs a CAS.
#[derive(Clone, Copy)]
pub(super) enum Caller<'a> {
    /// A thread with a `&Queue`. It may have a cached cursor, or earn one.
    Thread,
    /// A call that uses no thread-local.
    Anonymous,
    /// The owner of a `&mut Queue`.
    Exclusive,
    /// One of several handles of an owned end.
    Handle(&'a Lease),
    /// The only handle of an owned end. At the back, its cursor is at the first empty link whenever it
    /// has a reserved cell.
    SoleHandle(&'a Lease),
}

impl Caller<'_> {
    /// Whether nobody else can be adding or removing items at this end.
    #[inline(always)]
    pub(super) fn is_sole(self) -> bool {
        matches!(self, Self::Exclusive | Self::SoleHandle(_))
    }
}

pub(super) struct Ends {
    pub(super) front: End,
    pub(super) back: End,
}

impl Ends {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { front: End::new(true), back: End::new(false) }
        }
    }

    /// Sets aside all that the plan's callers need, and rules out any later set-up.
    pub(super) fn preallocate(&mut self, plan: Plan) {
        for end in [&mut self.front, &mut self.back] {
            end.shared.plan(plan.cursors);
            end.grants = AtomicPtr::new(Box::into_raw(Grants::new(plan.kept_cursors)));
            end.preallocated = true;
        }
    }

    /// Whether the caller keeps a cursor, or any thread has earned one.
    pub(super) fn are_busy(&self, caller: Caller<'_>) -> bool {
        let is_earned = |end: &End| !end.grants.load(Relaxed).is_null();
        matches!(caller, Caller::Handle(_) | Caller::SoleHandle(_))
            || is_earned(&self.front)
            || is_earned(&self.back)
    }

    /// Takes back the cursors that threads have cached.
    pub(super) fn cancel_grants(&mut self) {
        self.front.cancel_grants();
        self.back.cancel_grants();
    }

    /// Of up to 64 unlinked nodes, those that may still be in use: a bit for each.
    pub(super) fn protected(&self, nodes: &[NonNull<Header>]) -> u64 {
        // Partner: the fence in `HazardSlot::announce`.
        fence(SeqCst);
        let mut protected = 0;
        let mut visit = |hazard: &HazardSlot| {
            protected |= hazard.protects(nodes).map_or(0, |index| 1 << index);
        };
        for end in [&self.front, &self.back] {
            end.shared.for_each_hazard(&mut visit);
            if let Some(grants) = end.grants() {
                grants.for_each_hazard(&mut visit);
            }
        }
        protected
    }
}

/// The cursors at one end of a queue. Most calls touch only its first cache line.
#[repr(C, align(128))]
pub(super) struct End {
    /// Null until a thread earns a cursor.
    grants: AtomicPtr<Grants>,
    shared: SharedCursors,
    is_front: bool,
    preallocated: bool,
}

impl End {
    const_fn! {
        const fn new(is_front: bool) -> Self {
            Self {
                grants: AtomicPtr::new(ptr::null_mut()),
                shared: SharedCursors::new(),
                is_front,
                preallocated: false,
            }
        }
    }

    /// The cursor that the caller keeps at this end between calls, if any, and its hazard.
    #[inline(always)]
    fn kept_cursor<'a, T>(
        &self,
        caller: Caller<'a>,
    ) -> Option<(&'a UnsafeCell<Cursor>, &'a HazardSlot)> {
        match caller {
            Caller::Thread => {
                // Partner: `add_grants`. An earlier list at the same address is then seen as cancelled.
                let grantor = self.grants.load(Acquire).addr();
                if grantor == 0 {
                    return None;
                }
                let entry = &ThreadCache::current::<T>()?.entries[self.cache_index()];
                (entry.is_granted_by(grantor)).then_some((&entry.cursor, &entry.hazard))
            }
            Caller::Handle(lease) | Caller::SoleHandle(lease) => {
                Some((&lease.cursor, lease.hazard()))
            }
            Caller::Anonymous | Caller::Exclusive => None,
        }
    }

    /// A cursor that is the caller's alone, if there is one. It is for the fast path, which leaves
    /// it at its node, and is done with it before it allocates, or runs user code.
    #[inline(always)]
    pub(super) fn own_cursor<'a, T>(
        &'a self,
        caller: Caller<'a>,
    ) -> Option<&'a UnsafeCell<Cursor>> {
        let first = &self.shared.first;
        match caller {
            Caller::Exclusive => (first.hazard.idle_key()? != 0).then_some(&first.cursor),
            _ => Some(self.kept_cursor::<T>(caller)?.0),
        }
    }

    /// The fast path for everybody else: calls `step` with the first shared cursor, if that is idle
    /// and has a node, where `step` leaves it. Nearly all occasional calls get that one.
    ///
    /// # Safety
    /// As for [`with_cursor`](Self::with_cursor).
    #[inline(always)]
    pub(super) unsafe fn with_first_cursor<T, R>(
        &self,
        caller: Caller<'_>,
        may_allocate: bool,
        step: impl FnOnce(&mut Cursor) -> Option<R>,
    ) -> Result<R, Missed> {
        let shared = self.shared.resume_first()?;
        // SAFETY: this call is the holder.
        unsafe {
            let Some(result) = shared.cursor.with_mut(|cursor| step(&mut *cursor)) else {
                shared.release();
                return Err(Missed::Otherwise);
            };
            Ok(self.release::<T, R>(shared, caller, may_allocate, result))
        }
    }

    /// Calls `step` with a cursor that it may move. Fails only if it would have to allocate one.
    ///
    /// # Safety
    /// This is an end of a queue of `T`s, and a lease is this end's and is not in use. `step` does
    /// not allocate, and runs no user code and no other operation.
    #[inline]
    pub(super) unsafe fn with_cursor<T, R>(
        &self,
        caller: Caller<'_>,
        may_allocate: bool,
        step: impl FnOnce(Guard<'_, T>) -> R,
    ) -> Option<R> {
        // SAFETY: the caller's promises.
        unsafe { self.with_cursor_after(Missed::Otherwise, caller, may_allocate, step) }
    }

    /// Like [`with_cursor`](Self::with_cursor), but leaves the first shared cursor to its holder if
    /// the caller has just `missed` it for that reason.
    ///
    /// # Safety
    /// As for `with_cursor`.
    #[inline]
    pub(super) unsafe fn with_cursor_after<T, R>(
        &self,
        missed: Missed,
        caller: Caller<'_>,
        may_allocate: bool,
        step: impl FnOnce(Guard<'_, T>) -> R,
    ) -> Option<R> {
        let (cursor, hazard, shared) = match self.kept_cursor::<T>(caller) {
            Some((cursor, hazard)) => (cursor, hazard, None),
            None => {
                let shared = match missed {
                    Missed::Held => self.shared.hold_another(may_allocate)?,
                    Missed::Otherwise => self.shared.hold(may_allocate)?,
                };
                (&shared.cursor, &shared.hazard, Some(shared))
            }
        };
        // SAFETY: the cursor is the caller's own or is held, and the hazard is that cursor's.
        let result = cursor.with_mut(|cursor| step(unsafe { Guard::new(&mut *cursor, hazard) }));
        if let Some(shared) = shared {
            // SAFETY: this call is the holder.
            unsafe { self.release::<T, ()>(shared, caller, may_allocate, ()) };
        }
        Some(result)
    }

    /// Ends a call's use of a shared cursor. The result passes through, so that sampling is a tail call.
    ///
    /// # Safety
    /// This is an end of a queue of `T`s, and the caller holds the cursor.
    #[inline(always)]
    unsafe fn release<T, R>(
        &self,
        shared: &SharedCursor,
        caller: Caller<'_>,
        may_allocate: bool,
        result: R,
    ) -> R {
        // SAFETY: the caller's promises.
        unsafe {
            let uses = shared.cursor.with_mut(|cursor| {
                (*cursor).uses = (*cursor).uses.wrapping_add(1);
                (*cursor).uses
            });
            if uses >= SAMPLING_PERIOD && matches!(caller, Caller::Thread) {
                return self.release_and_sample::<T, R>(shared, may_allocate, result);
            }
            shared.release();
        }
        result
    }

    /// Also counts the cursor's latest uses as this thread's, towards earning a cursor of its own.
    ///
    /// # Safety
    /// As for [`release`](Self::release).
    #[cold]
    #[inline(never)]
    unsafe fn release_and_sample<T, R>(
        &self,
        shared: &SharedCursor,
        may_allocate: bool,
        result: R,
    ) -> R {
        // SAFETY: the caller's promises.
        let (uses, passed) = shared.cursor.with_mut(|cursor| unsafe {
            (
                mem::take(&mut (*cursor).uses),
                self.items_passed::<T>(&*cursor),
            )
        });
        // SAFETY: as above.
        unsafe { shared.release() };
        let (index, address) = (self.cache_index(), ptr::from_ref(self).addr());
        let earned = passed.and_then(|at| thread_cache::note_uses(index, address, uses, at));
        if let Some(earned) = earned {
            self.cache_cursor(earned, may_allocate);
        }
        result
    }

    /// About how many items have passed this end, wrapping.
    ///
    /// # Safety
    /// The caller holds the cursor, which is at this end of a queue of `T`s.
    #[inline]
    unsafe fn items_passed<T>(&self, cursor: &Cursor) -> Option<u16> {
        // SAFETY: the caller's promise.
        let node = unsafe { cursor.node::<T>() }?;
        let in_node = match self.is_front {
            true => node.taken().items_before(),
            false => cursor.next_link as usize,
        };
        Some(cursor.items_before(in_node))
    }

    /// Gives this thread a cursor to keep, if a grant is free. The thread is using no cursor.
    #[cold]
    pub(super) fn cache_cursor(&self, earned: Earned, may_allocate: bool) {
        let may_allocate = may_allocate && !self.preallocated;
        let cache = ThreadCache::current::<()>().or_else(|| {
            // A thread that would be turned away is spared the set-up.
            let has_room = (self.grants()).is_none_or(|grants| grants.vacancy(None).is_some());
            (may_allocate && has_room).then(ThreadCache::current_or_new)?
        });
        // The list comes last, since an end that has one counts as busy, and its nodes grow.
        if let Some(entry) = cache.map(|cache| &cache.entries[self.cache_index()])
            && (earned == Earned::AnyEntry || entry.is_granted_by(CachedCursor::VACANT))
            && let Some(grants) =
                (self.grants()).or_else(|| may_allocate.then(|| self.add_grants()))
        {
            // SAFETY: the cache is this thread's. A thread uses a cached cursor only inside one
            // step of an operation, and no step comes here.
            unsafe { grants.grant(entry) };
        }
    }

    #[inline(always)]
    fn cache_index(&self) -> usize {
        match MODEL {
            // Addresses differ between the replays of a model.
            true => self.is_front.into(),
            false => hash_address(ptr::from_ref(self).addr(), ENTRIES.ilog2()),
        }
    }

    #[inline]
    fn grants(&self) -> Option<&Grants> {
        // SAFETY: the list is freed only through `&mut self`. Partner: `add_grants`.
        unsafe { self.grants.load(Acquire).as_ref() }
    }

    fn add_grants(&self) -> &Grants {
        let own = Box::into_raw(Grants::new(MOST_KEPT_CURSORS));
        // Partner: the load in `grants`, and this CAS where it fails. Either sees the list built.
        let added = (self.grants).compare_exchange(ptr::null_mut(), own, Release, Acquire);
        // SAFETY: a list that lost the race was never shared. The winner lives as long as `self`.
        unsafe { &*(added.err().inspect(|_| drop(Box::from_raw(own)))).unwrap_or(own) }
    }

    fn cancel_grants(&mut self) {
        let grants = self.grants.load(Relaxed);
        if !grants.is_null() {
            self.grants.store(ptr::null_mut(), Relaxed);
            // SAFETY: the list was boxed, and `&mut self` shows that no call is under way.
            drop(unsafe { Box::from_raw(grants) });
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.cancel_grants();
    }
}

// Mounted here, where the private parts are in reach.
#[cfg(all(test, loom))]
#[path = "../../../tests/loom/queue/hand_overs.rs"]
mod models;
