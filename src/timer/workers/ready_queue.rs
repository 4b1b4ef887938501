//! The jobs that are due, on their way from the dispatcher to the workers.

use crate::Queue;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::store::key::Key;

#[derive(Clone, Copy)]
pub(crate) struct ReadyJob {
    pub(crate) due: HeapEntry,
    /// How long it may have been held back on purpose.
    pub(crate) grace: u64,
    /// A job a little further back, whose slot is worth fetching meanwhile.
    pub(crate) later: Key,
}

/// What the pool needs of a [`Queue`]. Its loom models bring a smaller one, so that they finish.
pub(crate) trait ReadyQueue {
    fn with_capacity(jobs: usize) -> Self;
    fn push_batch(&self, jobs: impl ExactSizeIterator<Item = ReadyJob>);
    fn pop(&self) -> Option<ReadyJob>;
    fn len(&self) -> usize;
    fn is_empty(&self) -> bool;
}

impl ReadyQueue for Queue<ReadyJob> {
    fn with_capacity(jobs: usize) -> Self {
        Queue::with_capacity(jobs)
    }

    fn push_batch(&self, jobs: impl ExactSizeIterator<Item = ReadyJob>) {
        Queue::push_batch(self, jobs);
    }

    fn pop(&self) -> Option<ReadyJob> {
        Queue::pop(self)
    }

    fn len(&self) -> usize {
        Queue::len(self)
    }

    fn is_empty(&self) -> bool {
        Queue::is_empty(self)
    }
}
