//! Stands in for the pool's ready queue, which has models of its own.
//!
//! Each call is one atomic step with no more than acquire and release ordering. So the pool's
//! models are small enough to finish, and cannot lean on a fence inside the queue.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::sync::AtomicU32;
use crate::timer::workers::ready_queue::{ReadyJob, ReadyQueue};

const PUSHED: u32 = 1 << 16;

/// For one producer at a time.
pub(crate) struct OneWordQueue {
    /// The number of pushes, above the number of pops.
    counts: AtomicU32,
    /// Every item so far. Loom does not see this lock.
    items: Mutex<Vec<ReadyJob>>,
}

fn len(counts: u32) -> u32 {
    counts / PUSHED - counts % PUSHED
}

impl ReadyQueue for OneWordQueue {
    fn with_capacity(_: usize) -> Self {
        Self {
            counts: AtomicU32::new(0),
            items: Mutex::default(),
        }
    }

    fn push_batch(&self, batch: impl ExactSizeIterator<Item = ReadyJob>) {
        let count = batch.len() as u32;
        self.items.lock().unwrap().extend(batch);
        self.counts.fetch_add(count * PUSHED, Release);
    }

    fn pop(&self) -> Option<ReadyJob> {
        let take = |counts| (len(counts) > 0).then_some(counts + 1);
        let counts = self.counts.fetch_update(AcqRel, Acquire, take).ok()?;
        Some(self.items.lock().unwrap()[(counts % PUSHED) as usize])
    }

    fn len(&self) -> usize {
        len(self.counts.load(Acquire)) as usize
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
