//! Makes sure that, of handles dropped at the same time, one reclaims after all the others.
//!
//! A scan hides the objects that it has in hand, and may put them back for a guard that has gone
//! since. If the guard's thread dropped the last other handle meanwhile, it found nothing to free.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::sync::{AtomicUsize, const_fn};

const OVERLAPPED: usize = 1;
const ONE: usize = 2;

/// `ONE` for each drop under way, and `OVERLAPPED` if there have been two at once.
pub(crate) struct Departures(AtomicUsize);

impl Departures {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    /// Runs `reclaim`, and again if this is the last of overlapping calls. It must not unwind.
    pub(crate) fn depart(&self, mut reclaim: impl FnMut()) {
        self.change(|state| (state + ONE) | if state == 0 { 0 } else { OVERLAPPED });
        loop {
            reclaim();
            let is_last = |state| state == ONE | OVERLAPPED;
            if !is_last(self.change(|state| if is_last(state) { ONE } else { state - ONE })) {
                return;
            }
        }
    }

    /// Returns the state before.
    fn change(&self, to: impl Fn(usize) -> usize) -> usize {
        // Partner: itself. A later `reclaim` sees the guards that earlier departures
        // dropped, and the objects that they put back.
        let (Ok(before) | Err(before)) = self.0.fetch_update(AcqRel, Relaxed, |it| Some(to(it)));
        before
    }
}
