//! The loom side of `src/timer/wide.rs`, on the shim's pair of words.

use std::ptr::without_provenance_mut;
use std::sync::atomic::Ordering::{self, Relaxed};

use crate::sync::AtomicPair;

pub(crate) struct AtomicU128(AtomicPair);

fn split(bits: u128) -> (*mut (), usize) {
    (without_provenance_mut(bits as usize), (bits >> 64) as usize)
}

fn join((low, high): (*mut (), usize)) -> u128 {
    (high as u128) << 64 | low.addr() as u128
}

impl AtomicU128 {
    #[track_caller]
    pub(crate) fn new(bits: u128) -> Self {
        Self(AtomicPair::new(split(bits)))
    }

    #[track_caller]
    pub(crate) fn load(&self, order: Ordering) -> u128 {
        join(self.0.load(order))
    }

    #[track_caller]
    pub(crate) fn store(&self, bits: u128, order: Ordering) {
        self.0.store(split(bits), order);
    }

    #[track_caller]
    pub(crate) fn compare_exchange(
        &self,
        current: u128,
        new: u128,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u128, u128> {
        let outcome = (self.0).compare_exchange(split(current), split(new), success, failure);
        outcome.map(join).map_err(join)
    }

    #[track_caller]
    pub(crate) fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        mut update: impl FnMut(u128) -> Option<u128>,
    ) -> Result<u128, u128> {
        let outcome = (self.0).fetch_update(success, failure, |pair| update(join(pair)).map(split));
        outcome.map(join).map_err(join)
    }

    #[track_caller]
    pub(crate) fn swap(&self, new: u128, order: Ordering) -> u128 {
        self.fetch_update(order, Relaxed, |_| Some(new)).unwrap()
    }
}
