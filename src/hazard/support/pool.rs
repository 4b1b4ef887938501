//! Per-thread state that may still be in use when its thread exits.
//!
//! | state | in the table | `abandoned` | becomes |
//! |---|---|---|---|
//! | vacant | released | no | leased, by `lease` |
//! | leased | claimed | no | by `give_back`: vacant if it is idle, and else abandoned |
//! | abandoned | claimed | yes | leased, by the one thread whose swap clears the flag |
//!
//! Walks visit leased and abandoned members, so nothing that is in use is ever out of sight.

use std::alloc::System;
use std::ops::Deref;
use std::sync::atomic;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::table::{Entry, Table};
use crate::sync::{AtomicBool, const_fn};

pub(crate) trait Idle: Default {
    /// Whether walks can do without this value. Only its leaseholder may make that untrue.
    fn is_idle(&self) -> bool;
}

pub(crate) struct Pool<T> {
    /// Not from the global allocator, which may itself use the domain.
    members: Table<Flagged<T>, System>,
    /// At least the number of abandoned members. It only saves searches, so it is not modelled.
    abandoned: atomic::AtomicUsize,
}

pub(crate) type Member<T> = Entry<Flagged<T>>;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Flagged<T> {
    value: T,
    abandoned: AtomicBool,
}

impl<T: Idle> Pool<T> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { members: Table::new(), abandoned: atomic::AtomicUsize::new(0) }
        }
    }

    /// The leased and the abandoned members.
    #[inline]
    pub(crate) fn in_use(&self) -> &Table<Flagged<T>, System> {
        &self.members
    }

    #[inline]
    pub(crate) fn has_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed) > 0
    }

    fn abandoned(&self) -> impl Iterator<Item = &Member<T>> {
        let members = self.has_abandoned().then(|| self.members.iter());
        members.into_iter().flatten().filter(|it| it.is_abandoned())
    }

    /// Takes an abandoned member if there is one, and else a vacant one.
    pub(crate) fn lease(&self) -> &Member<T> {
        let adopted = self.abandoned().find(|member| self.try_adopt(member));
        adopted.unwrap_or_else(|| self.members.claim())
    }

    fn try_adopt(&self, member: &Member<T>) -> bool {
        // Partner: the store in `give_back`. The value is then seen as it was left.
        let adopted = member.abandoned.swap(false, Acquire);
        if adopted {
            self.abandoned.fetch_sub(1, Relaxed);
        }
        adopted
    }

    /// Ends a lease. Only its holder calls this, and once.
    pub(crate) fn give_back(&self, member: &Member<T>) {
        if member.is_idle() {
            member.release();
        } else {
            self.abandoned.fetch_add(1, Relaxed);
            // Partner: `try_adopt`.
            member.abandoned.store(true, Release);
        }
    }

    /// Takes the abandoned members that have become idle out of the walks.
    pub(crate) fn vacate_idle(&self) {
        for member in self.abandoned() {
            if member.is_idle() && self.try_adopt(member) {
                self.give_back(member);
            }
        }
    }
}

impl<T> Flagged<T> {
    /// A hint: it may change at once.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

impl<T> Deref for Flagged<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}
