//! The state that a domain's handles share: the list of thread records.

use std::sync::atomic::Ordering::SeqCst;

use super::chain::Chain;
use super::record::{Lease, Record};
use super::slot::Slot;
use crate::sync::{Arc, MODEL, const_fn, fence, repeat};

/// The global domain's id. Other ids count up from it and are never reused.
pub(super) const GLOBAL_ID: u64 = 0;
const GUESTS: usize = if MODEL { 1 } else { 8 };

pub(super) struct Registry {
    pub(super) id: u64,
    records: Chain<Arc<Record>>,
    /// Slots for threads that have no record and may not allocate one.
    guests: [Slot; GUESTS],
}

impl Registry {
    const_fn! {
        pub(super) const fn new(id: u64) -> Self {
            Self { id, records: Chain::new(), guests: repeat![Slot::new(); GUESTS] }
        }
    }

    /// Takes over the record of a thread that has exited, or else lists a new one.
    pub(super) fn lease(&self) -> Lease {
        let vacant = self.records.iter().find_map(Lease::try_take);
        vacant.unwrap_or_else(|| {
            let (record, lease) = Lease::first();
            self.records.push(record);
            lease
        })
    }

    pub(super) fn claim_guest_slot(&self) -> Option<&Slot> {
        self.guests.iter().find(|slot| slot.try_claim())
    }

    #[inline]
    pub(super) fn for_each_hazard(&self, mut visit: impl FnMut(usize)) {
        // Pairs with the fence in `Hazard::announce`. If that one came first, the key is seen
        // below. If this one did, the reader's validation sees the object unlinked.
        fence(SeqCst);
        let mut visit = |slot: &Slot| slot.key().into_iter().for_each(&mut visit);
        self.guests.iter().for_each(&mut visit);
        for record in self.records.iter() {
            record.slots.for_each(&mut visit);
        }
    }
}
