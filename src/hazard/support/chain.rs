//! A lock-free list that only grows, so that walking it needs no protection.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicPtr, const_fn};

pub(crate) struct Chain<T: Send + Sync> {
    newest: AtomicPtr<Link<T>>,
    owns: PhantomData<T>,
}

struct Link<T> {
    value: T,
    /// Fixed once the link is published.
    older: *mut Link<T>,
}

impl<T: Send + Sync> Chain<T> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { newest: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
        }
    }

    /// Adds `value`, which keeps its address until the chain is dropped.
    pub(crate) fn push(&self, value: T) -> &T {
        let mut older = ptr::null_mut();
        let link = Box::into_raw(Box::new(Link { value, older }));
        // Partner: `iter`. Later pushes continue the release sequence.
        while let Err(newest) = self.newest.compare_exchange(older, link, Release, Relaxed) {
            older = newest;
            // SAFETY: the link is still private.
            unsafe { (*link).older = older };
        }
        // SAFETY: links live as long as the chain.
        unsafe { &(*link).value }
    }

    /// The values, newest first.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        let mut next = self.newest.load(Acquire);
        std::iter::from_fn(move || {
            // SAFETY: links live as long as the chain, and the load saw them initialised.
            let link = unsafe { next.as_ref() }?;
            next = link.older;
            Some(&link.value)
        })
    }
}

impl<T: Send + Sync> Drop for Chain<T> {
    fn drop(&mut self) {
        let mut next = self.newest.load(Relaxed);
        while !next.is_null() {
            // SAFETY: `push` boxed the link, and nothing borrows the chain any more.
            next = unsafe { Box::from_raw(next) }.older;
        }
    }
}
