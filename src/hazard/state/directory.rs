//! Finds a thread's record without a thread-local, so that a load can be inlined whole.
//!
//! A thread-local has to be reached through a call, or a coroutine that moves would keep its
//! address. The processor's thread pointer can be read afresh in one instruction. It picks a bucket,
//! which the first thread to lease a record has until its lease ends. A thread that finds its
//! bucket taken, or whose platform has no such instruction, makes the call.
//!
//! No two living threads have the same pointer. A thread that vanished without ending its lease,
//! as in a forked child, may have had this one's, and its record is then free to take slots from.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::slot::Slots;
use crate::hash::hash_address;
use crate::hazard::raw::thread_id::thread_pointer;
use crate::sync::{AtomicPtr, AtomicUsize, MODEL, const_fn, repeat};

const BUCKETS: usize = if MODEL { 2 } else { 128 };
const NOBODY: usize = 0;
/// No thread has this pointer. A forked child never finds a bucket with a thread and without its slots.
const FILLING: usize = 1;

pub(crate) struct Directory([Bucket; BUCKETS]);

struct Bucket {
    thread: AtomicUsize,
    /// Used only by that thread.
    slots: AtomicPtr<Slots>,
}

impl Directory {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self(repeat![Bucket { thread: AtomicUsize::new(NOBODY), slots: AtomicPtr::new(ptr::null_mut()) }; BUCKETS])
        }
    }

    /// This thread's pointer, and the bucket that it picks by Fibonacci hashing.
    #[inline(always)]
    fn bucket(&self) -> Option<(usize, &Bucket)> {
        let thread = thread_pointer()?;
        Some((thread, &self.0[hash_address(thread, BUCKETS.ilog2())]))
    }

    /// This thread's slots, if they are listed.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&Slots> {
        let (thread, bucket) = self.bucket()?;
        if bucket.thread.load(Relaxed) != thread {
            return None;
        }
        // SAFETY: this thread set the pointer in `insert`, and slots live as long as the domain.
        Some(unsafe { NonNull::new_unchecked(bucket.slots.load(Relaxed)).as_ref() })
    }

    /// Lists this thread's slots, if its bucket is free.
    ///
    /// # Safety
    ///
    /// They are of this directory's domain. This thread calls `remove` before their lease ends.
    pub(crate) unsafe fn insert(&self, slots: &Slots) {
        let Some((thread, bucket)) = self.bucket() else {
            return;
        };
        // Partner: the store in `remove`, so that the last thread's pointer cannot overwrite ours.
        // Loom cannot see this: it orders the stores to one word as they run.
        if (bucket
            .thread
            .compare_exchange(NOBODY, FILLING, Acquire, Relaxed))
        .is_ok()
        {
            bucket.slots.store(NonNull::from(slots).as_ptr(), Relaxed);
            // Loom cannot see this: models have no `fork`, which is all that it orders these for.
            bucket.thread.store(thread, Release);
        }
    }

    pub(crate) fn remove(&self, slots: &Slots) {
        let is_listed = self.get().is_some_and(|listed| ptr::eq(listed, slots));
        if let Some((_, bucket)) = self.bucket().filter(|_| is_listed) {
            // Partner: `insert`. Loom cannot see this: it orders the stores to one word as they run.
            bucket.thread.store(NOBODY, Release);
        }
    }
}
