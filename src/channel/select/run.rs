//! One select: attempt every case, and if none can proceed, wait on all of them and try again.
//!
//! A case on a channel with room waits in that channel's wait list, like any other call. One at a
//! rendezvous posts an offer, through which another thread may commit the select. So that it never
//! commits twice, a select makes attempts only while it has no offer posted.

use std::cell::Cell;
use std::sync::Arc;
use std::{mem, ptr};

use super::endpoint::{Endpoint, Parcel};
use crate::channel::rendezvous::Id;
use crate::channel::wait::{Deadline, End, Side, Signal, Timeout, Waiter, pace, with_own_signal};
use crate::channel::{Receiver, Sender};
use crate::hash::GOLDEN;
use crate::sync::{MODEL, replayable};

/// One operation of a select.
#[expect(missing_debug_implementations)]
pub struct Case<'a> {
    pub(super) endpoint: &'a (dyn Endpoint + 'a),
    pub(super) index: usize,
    /// These are idle except while the select waits.
    waiter: Waiter,
    /// Its place at a rendezvous, and whether its offer is there now.
    offer: Id,
    is_posted: bool,
}

impl<'a> Case<'a> {
    /// A send, which is called `index` when it is selected.
    #[inline]
    pub fn send<T>(sender: &'a Sender<T>, index: usize) -> Self {
        Self::new(sender, index)
    }

    /// A receive, which is called `index` when it is selected.
    #[inline]
    pub fn recv<T>(receiver: &'a Receiver<T>, index: usize) -> Self {
        Self::new(receiver, index)
    }

    #[inline]
    pub(super) fn new(endpoint: &'a (dyn Endpoint + 'a), index: usize) -> Self {
        Self {
            endpoint,
            index,
            waiter: Waiter::default(),
            offer: 0,
            is_posted: false,
        }
    }

    fn side(&self) -> Option<Side<'a>> {
        self.endpoint.side()
    }

    fn is_ready(&self) -> bool {
        self.side()
            .map_or_else(|| self.endpoint.due().has_passed(), Side::is_ready)
    }

    #[inline]
    fn defers(&self) -> bool {
        self.side().is_some_and(|side| self.waiter.defers(side))
    }

    fn is_rendezvous(&self) -> bool {
        self.side().is_some_and(|side| side.channel.limit() == 0)
    }

    fn leave(&mut self) {
        if let Some(side) = self.side() {
            self.waiter.leave(side);
        }
    }
}

/// Returns the position in `cases` of one that can proceed. Given a `parcel`, it also commits to
/// that operation, and fills the parcel. Unless `biased`, it reorders the cases.
#[inline]
pub(super) fn run(
    cases: &mut [Case<'_>],
    biased: bool,
    timeout: Timeout,
    parcel: Option<&mut Parcel>,
) -> Option<usize> {
    let mut run = Run {
        cases,
        parcel,
        biased,
    };
    let found = match biased {
        true => run.biased_pass(),
        false => run.shuffled_pass(timeout),
    };
    found.or_else(|| run.until(timeout.deadline()))
}

/// Not inlined, so that no caller keeps the thread-local's address while a coroutine moves.
#[inline(never)]
fn random() -> u64 {
    thread_local! {
        static COUNT: Cell<u64> = const { Cell::new(0) };
    }
    COUNT.with(|count| {
        count.set(count.get().wrapping_add(1));
        let seed = count.get() ^ (ptr::from_ref(count).addr() as u64).rotate_left(32);
        scramble(scramble(replayable(seed)))
    })
}

#[inline]
fn scramble(bits: u64) -> u64 {
    (bits ^ bits >> 32).wrapping_mul(GOLDEN)
}

struct Run<'r, 'a> {
    cases: &'r mut [Case<'a>],
    parcel: Option<&'r mut Parcel>,
    biased: bool,
}

impl Run<'_, '_> {
    /// Tries one case. If it `may_defer`, it leaves alone what other threads are owed.
    #[inline(always)]
    fn attempt(&mut self, position: usize, may_defer: bool) -> bool {
        let case = &self.cases[position];
        match self.parcel.as_deref_mut() {
            Some(parcel) => !(may_defer && case.defers()) && case.endpoint.attempt(parcel),
            None => case.is_ready(),
        }
    }

    /// Tries each case once, and shuffles them as it goes. So each that is ready has the same chance,
    /// and only those that are tried cost anything. Later passes keep that order.
    #[inline(always)]
    fn shuffled_pass(&mut self, timeout: Timeout) -> Option<usize> {
        let (len, mut random) = (self.cases.len(), random());
        let may_defer = !matches!(timeout, Timeout::None);
        (0..len).find(|&position| {
            random = random.wrapping_mul(GOLDEN).wrapping_add(1);
            let ahead = ((random >> 32) * (len - position) as u64) >> 32;
            if let ([case, .., other], false) =
                (&mut self.cases[position..=position + ahead as usize], MODEL)
            {
                // The rest is idle, and so the same in both.
                mem::swap(&mut case.endpoint, &mut other.endpoint);
                mem::swap(&mut case.index, &mut other.index);
            }
            self.attempt(position, may_defer)
        })
    }

    /// Chooses a case only if those before it are not ready *after* it has been seen to be.
    /// Otherwise a message, and then a signal to stop, could both arrive in the middle of the pass.
    #[inline]
    fn biased_pass(&mut self) -> Option<usize> {
        let first_ready = |cases: &[Case<'_>]| cases.iter().position(Case::is_ready);
        let mut position = 0;
        while position < self.cases.len() {
            if self.attempt(position, false) {
                return Some(position);
            }
            position = first_ready(self.cases)?;
            while let Some(earlier) = first_ready(&self.cases[..position]) {
                position = earlier;
            }
        }
        None
    }

    fn pass(&mut self, may_defer: bool) -> Option<usize> {
        match self.biased {
            true => self.biased_pass(),
            false => (0..self.cases.len()).find(|&position| self.attempt(position, may_defer)),
        }
    }

    /// Fails only if at some moment no case could proceed. One pass does not show that: a message
    /// may arrive behind it while another thread takes the one ahead.
    ///
    /// If no channel has made progress, each case that fails in two passes could not proceed between
    /// them. A receive from a buffer needs only the second: with none taken, no message has gone.
    fn last_pass(&mut self) -> Option<usize> {
        if self.cases.len() < 2 {
            return self.pass(false);
        }
        let is_buffered_receive =
            |side: Side<'_>| side.end == End::Recv && side.channel.limit() > 0;
        let needs_one =
            (self.cases.iter()).all(|case| case.side().is_some_and(is_buffered_receive));
        let mut before = self.progress();
        loop {
            let found = (0..if needs_one { 1 } else { 2 }).find_map(|_| self.pass(false));
            if found.is_some() || mem::replace(&mut before, self.progress()) == before {
                return found;
            }
        }
    }

    fn progress(&self) -> usize {
        let sides = self.cases.iter().filter_map(Case::side);
        sides.fold(0, |sum, side| sum.wrapping_add(side.channel.progress()))
    }

    #[cold]
    fn until(&mut self, deadline: Deadline) -> Option<usize> {
        let waited = (!deadline.has_passed()).then(|| Waiting(self).until(deadline));
        let found = waited.flatten().or_else(|| self.last_pass());
        if found.is_none() {
            let sides = self.cases.iter().filter_map(Case::side);
            sides.for_each(Side::notify_extra_task);
        }
        found
    }
}

/// A run that waits. When dropped, it leaves every case idle.
struct Waiting<'w, 'r, 'a>(&'w mut Run<'r, 'a>);

impl Waiting<'_, '_, '_> {
    fn until(&mut self, deadline: Deadline) -> Option<usize> {
        let commits = self.0.parcel.is_some();
        // Two that spun with no offer posted would never meet.
        let posts = commits && self.0.cases.iter().any(Case::is_rendezvous);
        let mut found = None;
        let mut pass = || {
            found = self.0.pass(true);
            found.is_some()
        };
        if !posts && pace::spin(None, deadline, &mut pass) {
            return found;
        }
        with_own_signal(|signal| {
            while found.is_none() && !deadline.has_passed() {
                signal.reset();
                match deadline.min(self.enlist(signal)) {
                    Deadline::Passed => {}
                    deadline if posts => signal.spin_or_sleep(deadline),
                    deadline => signal.sleep(None, deadline),
                }
                if posts {
                    found = self.withdraw(signal);
                }
                found = found.or_else(|| self.0.pass(true));
            }
        });
        found
    }

    /// Returns how long the thread may then sleep.
    fn enlist(&mut self, signal: &Arc<Signal>) -> Deadline {
        let (mut deadline, waker) = (Deadline::Never, Arc::clone(signal).into());
        let commits = self.0.parcel.is_some();
        for case in &mut *self.0.cases {
            let may_sleep = match case.side() {
                None => {
                    deadline = deadline.min(case.endpoint.due());
                    true
                }
                Some(_) if commits && case.is_rendezvous() => {
                    case.is_posted = case.endpoint.post(&mut case.offer, signal);
                    case.is_posted
                }
                Some(side) => {
                    let may_defer = commits && !self.0.biased;
                    case.waiter.prepare_to_sleep(side, Some(&waker), may_defer)
                }
            };
            if !may_sleep {
                return Deadline::Passed;
            }
        }
        deadline
    }

    /// Takes back the offers. Returns the case whose offer has been met, if there is one.
    fn withdraw(&mut self, signal: &Arc<Signal>) -> Option<usize> {
        let is_ready = |case: &Case<'_>| case.is_rendezvous() && case.is_ready();
        if signal.stop_claims() || self.0.cases.iter().any(is_ready) {
            // It may have to wait for a promised message, and must hold up no other thread then.
            self.0.cases.iter_mut().for_each(Case::leave);
        }
        let (mut met, parcel) = (None, self.0.parcel.as_deref_mut()?);
        for (position, case) in self.0.cases.iter_mut().enumerate() {
            if mem::take(&mut case.is_posted) && case.endpoint.withdraw(case.offer, parcel) {
                met = Some(position);
            }
        }
        met
    }
}

impl Drop for Waiting<'_, '_, '_> {
    fn drop(&mut self) {
        for case in &mut *self.0.cases {
            case.leave();
            case.offer = 0;
        }
    }
}
