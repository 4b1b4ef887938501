//! One select: attempt every case, and if none can proceed, wait on all of them and try again.
//!
//! A case on a channel with room waits in that channel's wait list, like any other call. One at a
//! rendezvous posts an offer, through which another thread may commit the select. So that it never
//! commits twice, a select makes attempts only while it has no offer posted.

use std::cell::Cell;
use std::{mem, ptr};

use super::endpoint::{Endpoint, Posted, Progress};
use super::parcel::Parcel;
use crate::channel::wait::{Deadline, Kind, Outlook, OwnSignal, Pace, Patience, Side, Waiter};
use crate::channel::{Receiver, Sender};
use crate::hash::GOLDEN;
use crate::sync::{MODEL, replayable};

/// One operation of a select.
#[expect(missing_debug_implementations)]
pub struct Case<'a> {
    pub(super) endpoint: &'a (dyn Endpoint + 'a),
    pub(super) index: usize,
    /// These two are idle except while the select runs.
    waiter: Waiter,
    posted: Option<Posted>,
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
            posted: None,
        }
    }

    fn side(&self) -> Option<Side<'a>> {
        self.endpoint.side()
    }

    fn is_ready(&self) -> bool {
        self.side()
            .map_or_else(|| self.endpoint.due().has_passed(), Side::is_ready)
    }

    fn attempt_in_turn(&mut self, parcel: &mut Parcel) -> bool {
        match self.side() {
            Some(side) => self.waiter.attempt(side, || self.endpoint.attempt(parcel)),
            None => self.endpoint.attempt(parcel),
        }
    }

    fn is_rendezvous(&self) -> bool {
        self.side().is_some_and(|side| side.channel.limit() == 0)
    }
}

/// Returns the position in `cases` of one that can proceed. Given a `parcel`, it also commits to
/// that operation, and fills the parcel. Unless `biased`, it reorders the cases.
#[inline]
pub(super) fn run(
    cases: &mut [Case<'_>],
    biased: bool,
    patience: Patience,
    parcel: Option<&mut Parcel>,
) -> Option<usize> {
    let (count, random) = count_select();
    let mut run = Run { cases, parcel };
    run.first_pass((!biased && !MODEL).then_some(random))
        .or_else(|| Waiting(run).until(patience.deadline(), count))
}

/// Returns how many selects this thread has run, and a number that looks random. Not inlined, so
/// that no caller keeps the thread-local's address while a coroutine moves.
#[inline(never)]
fn count_select() -> (usize, u64) {
    thread_local! {
        static COUNT: Cell<usize> = const { Cell::new(0) };
    }
    COUNT.with(|count| {
        count.set(count.get().wrapping_add(1));
        let seed = count.get() as u64 ^ (ptr::from_ref(count).addr() as u64).rotate_left(32);
        (count.get(), scramble(scramble(replayable(seed))))
    })
}

#[inline]
fn scramble(bits: u64) -> u64 {
    (bits ^ bits >> 32).wrapping_mul(GOLDEN)
}

struct Run<'r, 'a> {
    cases: &'r mut [Case<'a>],
    parcel: Option<&'r mut Parcel>,
}

impl<'a> Run<'_, 'a> {
    /// Tries each case once, but passes over a channel where an overtaken waiter is to go first.
    ///
    /// Given a `random` number it shuffles as it goes, so that each case that is ready has the same
    /// chance, and only those that are tried cost anything. Later passes keep that order.
    #[inline(always)]
    fn first_pass(&mut self, mut random: Option<u64>) -> Option<usize> {
        let len = self.cases.len();
        (0..len).find(|&position| {
            if let Some(random) = &mut random {
                *random = random.wrapping_mul(GOLDEN).wrapping_add(1);
                let ahead = ((*random >> 32) * (len - position) as u64) >> 32;
                let pair = [position, position + ahead as usize];
                if let Ok([case, other]) = self.cases.get_disjoint_mut(pair) {
                    // The rest is idle, and so the same in both.
                    mem::swap(&mut case.endpoint, &mut other.endpoint);
                    mem::swap(&mut case.index, &mut other.index);
                }
            }
            let case = &self.cases[position];
            match self.parcel.as_deref_mut() {
                Some(parcel) => case.endpoint.attempt_at_once(parcel),
                None => case.is_ready(),
            }
        })
    }

    fn pass(&mut self, attempt: impl Fn(&mut Case<'a>, &mut Parcel) -> bool) -> Option<usize> {
        (self.cases.iter_mut()).position(|case| match self.parcel.as_deref_mut() {
            Some(parcel) => attempt(case, parcel),
            None => case.is_ready(),
        })
    }

    /// Holds back for a waiter that has been overtaken.
    fn pass_in_turn(&mut self) -> Option<usize> {
        self.pass(Case::attempt_in_turn)
    }

    /// Holds back for nobody, as `try_recv` and `try_send` do.
    fn pass_regardless(&mut self) -> Option<usize> {
        self.pass(|case, parcel| case.endpoint.attempt(parcel))
    }

    /// Fails only if at some moment no case could proceed. One pass does not show that: a message
    /// may arrive behind it while another thread takes the one ahead.
    ///
    /// If no channel has made progress, each case that fails in two passes could not proceed between
    /// them. A receive from a buffer needs only the second: with none taken, no message has gone.
    fn last_pass(&mut self) -> Option<usize> {
        if self.cases.len() < 2 {
            return self.pass_regardless();
        }
        let mut before = self.progress();
        loop {
            let passes = if before.only_buffered_receives { 1 } else { 2 };
            let found = (0..passes).find_map(|_| self.pass_regardless());
            if found.is_some() || mem::replace(&mut before, self.progress()).count == before.count {
                return found;
            }
        }
    }

    fn progress(&self) -> Progress {
        let each = self.cases.iter().map(|case| case.endpoint.progress());
        each.fold(Progress::NONE, Progress::and)
    }
}

/// A run that waits. When dropped, it leaves every case idle, even in a panic: it hands on the
/// wake-ups that it has not used, and takes back its offers.
struct Waiting<'r, 'a>(Run<'r, 'a>);

impl Waiting<'_, '_> {
    #[cold]
    fn until(&mut self, deadline: Deadline, count: usize) -> Option<usize> {
        if deadline.has_passed() {
            return self.0.last_pass();
        }
        let run = &mut self.0;
        // Two that lingered with no offer posted would never meet.
        let posts = run.parcel.is_some() && run.cases.iter().any(Case::is_rendezvous);
        let (signal, mut pace) = (OwnSignal::new(), Pace::new());
        let mut sides = run.cases.iter().filter_map(Case::side);
        if sides.any(|side| side.channel.limit() == usize::MAX) {
            pace.follow(0, count);
        }
        while !deadline.has_passed() {
            let mut found = None;
            let pass = || {
                found = self.0.pass_in_turn();
                found.is_some()
            };
            if !posts && pace.linger(deadline, || 0, pass) {
                return found;
            }
            signal.reset();
            match deadline.min(self.enlist(&signal)) {
                Deadline::Passed => {}
                deadline if posts => signal.wait(&mut pace, deadline),
                deadline => pace.sleep(deadline, |timeout| signal.sleep(timeout)),
            }
            if let found @ Some(_) = self.leave().or_else(|| self.0.pass_in_turn()) {
                return found;
            }
        }
        self.0.last_pass()
    }

    /// Returns how long the thread may then sleep.
    fn enlist(&mut self, signal: &OwnSignal) -> Deadline {
        let mut deadline = Deadline::Never;
        for case in &mut *self.0.cases {
            deadline = deadline.min(match case.side() {
                None => case.endpoint.due(),
                Some(_) if self.0.parcel.is_some() && case.is_rendezvous() => {
                    case.posted = case.endpoint.post(signal);
                    case.posted
                        .as_ref()
                        .map_or(Outlook::Ready, |_| Outlook::Sleep)
                        .deadline()
                }
                Some(side) => {
                    let outlook = case.waiter.enlist(side, signal.waker(), Kind::Thread);
                    match self.0.parcel {
                        // One that only looks takes nobody's turn.
                        None if outlook == Outlook::Recheck && side.is_ready() => Deadline::Passed,
                        _ => outlook.deadline(),
                    }
                }
            });
            if deadline == Deadline::Passed {
                break;
            }
        }
        deadline
    }

    /// Returns the case whose offer has been met, if there is one.
    fn leave(&mut self) -> Option<usize> {
        let mut met = None;
        for (position, case) in self.0.cases.iter_mut().enumerate() {
            match (
                case.side(),
                case.posted.take(),
                self.0.parcel.as_deref_mut(),
            ) {
                (_, Some(posted), Some(parcel)) => {
                    // SAFETY: `enlist` got it from this endpoint.
                    if unsafe { case.endpoint.withdraw(posted, parcel) } {
                        met = Some(position);
                    }
                }
                (Some(side), _, Some(_)) => case.waiter.leave(side),
                // Its caller may never make an attempt.
                (Some(side), _, None) => case.waiter.hand_on(side),
                (None, ..) => {}
            }
        }
        met
    }
}

impl Drop for Waiting<'_, '_> {
    fn drop(&mut self) {
        for case in &mut *self.0.cases {
            if let Some(posted) = case.posted.take() {
                let mut parcel = Parcel::empty();
                // SAFETY: `enlist` got it from this endpoint, which fills the parcel if it is met.
                unsafe {
                    if case.endpoint.withdraw(posted, &mut parcel) {
                        case.endpoint.abandon(&mut parcel);
                    }
                }
            }
            if let Some(side) = case.side().filter(|_| !case.waiter.is_idle()) {
                case.waiter.abandon(side);
            }
        }
    }
}
