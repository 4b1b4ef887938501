//! Waiting for an operation to become possible, as a thread, a task or one case of a select.
//!
//! An *attempt* tries the operation and returns whether the wait is over. A waiter whose attempt
//! has failed enlists, looks at the channel again, and only then sleeps; whoever makes the operation
//! possible looks at the list afterwards. So either the waiter sees the change, or it is found.
//! Below, "a message" also stands for room for one.
//!
//! Handing each message straight to the oldest waiter would cost a context switch a message, so a
//! call that arrives may overtake. These rules keep that from starving anybody:
//!
//! 1. **Oldest first.** Each message wakes the oldest waiter that is asleep. A waiter keeps its
//!    place until its call ends.
//! 2. **One each.** A waiter that was woken and found nothing is *owed* a message. Other calls that
//!    may wait *defer*: they leave as many messages as are owed, and take the rest.
//! 3. **No clock.** A thread defers only to older threads, which are sure to come. A task defers for
//!    one poll, and then takes what is there. A biased select and a call that cannot wait never
//!    defer.
//! 4. **A stream or sink may be idle.** Waking one does not count, so the next waiter is woken too.
//!    A stream is owed nothing, and only other sinks defer to a sink.
//! 5. **No loop of wake-ups.** A future that was woken may never be polled. So a call that begins to
//!    wait wakes one more task at the other end, once.
//!
//! | File | Job |
//! |---|---|
//! | `list`, `slot` | the queues of waiters, and their storage |
//! | `signal` | what a thread sleeps on |
//! | `pace` | whether a thread spins and yields before it sleeps |
//! | `clock` | deadlines |
//! | `event` | the same list without the rules, for waking everybody |

pub(super) mod clock;
#[cfg(feature = "broadcast")]
mod event;
mod list;
pub(super) mod pace;
mod signal;
mod slot;

use std::task::{Poll, Waker};

use crate::sync::unmodelled;
pub(crate) use clock::Deadline;
pub use clock::Timeout;
#[cfg(feature = "broadcast")]
pub(crate) use event::{Event, Listener};
use list::Entry;
pub(crate) use list::WaitList;
pub(crate) use signal::{Signal, block_on, with_own_signal};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Send,
    Recv,
}

impl End {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Send => Self::Recv,
            Self::Recv => Self::Send,
        }
    }
}

/// How sure a waiter is to come when it is woken. Each defers to its own kind and to surer ones.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Thread,
    Future,
    /// A stream or a sink, which stays enlisted when its task stops waiting for it.
    #[cfg_attr(not(feature = "futures"), allow(dead_code))]
    Stream,
}

/// What waiters need to know of a channel.
pub(crate) trait Waitable {
    /// Whether an attempt at `end` would end the wait. Reads with `SeqCst`.
    fn is_ready(&self, end: End) -> bool;
    /// Whether more than `count` attempts at `end` would.
    fn has_more_than(&self, end: End, count: usize) -> bool;
    /// How many messages have been received, wrapping. At capacity 0, how many calls have arrived.
    /// It rises between any two times at which the channel is empty, or full, unless it stayed so.
    fn progress(&self) -> usize;
    /// The capacity, or `usize::MAX` if there is none.
    fn limit(&self) -> usize;
}

/// One end of one channel.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) channel: &'a (dyn Waitable + 'a),
    pub(crate) list: &'a WaitList,
    pub(crate) end: End,
}

impl Side<'_> {
    pub(crate) fn is_ready(self) -> bool {
        self.channel.is_ready(self.end)
    }

    /// Whether nothing is left after setting so many messages aside, if any.
    #[inline]
    pub(crate) fn is_all_owed(self, owed: usize) -> bool {
        owed > 0 && !unmodelled(|| self.channel.has_more_than(self.end, owed))
    }

    /// Wakes a waiter at this end, if there is one and it could proceed.
    #[inline]
    pub(crate) fn notify_if_ready(self) {
        if self.list.has_sleepers(self.end) && unmodelled(|| self.is_ready()) {
            self.list.notify(self.end, 1).ignore();
        }
    }

    /// Call it when this end finds the channel full or empty. The other end can then proceed, so if
    /// a task sleeps there, its message went to a future that has not been polled since.
    #[inline]
    pub(crate) fn notify_extra_task(self) {
        let other = self.end.other();
        (self.list).notify_task_if(other, || unmodelled(|| self.channel.is_ready(other)));
    }

    /// Repeats `attempt`, which must not unwind, until it ends the wait. Returns `false` if time ran
    /// out first. The caller notifies the other end afterwards, so that it needs only one slot.
    pub(crate) fn block(self, deadline: Deadline, attempt: &mut dyn FnMut() -> bool) -> bool {
        let mut waiter = Waiter::default();
        let mut in_turn = |waiter: &Waiter| !waiter.defers(self) && attempt();
        let mut is_over = pace::spin(Some(self), deadline, &mut || in_turn(&waiter));
        while !is_over && !deadline.has_passed() {
            if let Some(entry) = &waiter.entry {
                self.list.signal(entry).reset();
            }
            if waiter.prepare_to_sleep(self, None, true) {
                let entry = waiter.entry.as_ref().expect("it has enlisted");
                self.list.signal(entry).sleep(Some(self), deadline);
            }
            is_over = in_turn(&waiter);
        }
        is_over = is_over || attempt();
        waiter.leave(self);
        is_over
    }
}

/// The state of one call's wait on one side. It ends when a poll is ready, or in `leave`.
#[derive(Default)]
pub(crate) struct Waiter {
    entry: Option<Entry>,
    /// Whether it has been woken and found nothing.
    has_lost: bool,
    /// For a task whose last poll deferred: its kind, and the list's `turns` at that time.
    deferred: Option<(Kind, u32)>,
    /// Whether it has gone behind the waiters that were woken while it deferred.
    has_stepped_back: bool,
}

impl Waiter {
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.entry.is_some() || self.deferred.is_some()
    }

    #[inline]
    fn arm(&mut self, side: Side<'_>, kind: Kind, waker: Option<&Waker>) {
        match &mut self.entry {
            Some(entry) => self.has_lost |= side.list.rearm(entry, waker),
            None => self.entry = Some(side.list.enlist(side.end, kind, waker)),
        }
    }

    /// Whether a thread is to leave what is there to others.
    #[inline]
    pub(crate) fn defers(&self, side: Side<'_>) -> bool {
        let owed = side.list.owed(side.end, Kind::Thread);
        owed > usize::from(self.has_lost)
            && side.is_all_owed((self.entry.as_ref()).map_or(owed, |it| side.list.owed_before(it)))
    }

    /// Enlists a thread, or has it keep its place. Returns whether it may then sleep.
    pub(crate) fn prepare_to_sleep(
        &mut self,
        side: Side<'_>,
        waker: Option<&Waker>,
        may_defer: bool,
    ) -> bool {
        if self.entry.is_none() {
            // Before it holds a slot, so that a thread never needs two.
            side.notify_extra_task();
        }
        self.arm(side, Kind::Thread, waker);
        !unmodelled(|| side.is_ready()) || (may_defer && self.defers(side))
    }

    /// A task's round of waiting.
    pub(crate) fn poll(
        &mut self,
        side: Side<'_>,
        kind: Kind,
        waker: &Waker,
        attempt: &mut dyn FnMut() -> bool,
    ) -> Poll<()> {
        let (is_new, mut has_armed) = (self.entry.is_none(), false);
        loop {
            if self.defer_once(side, kind, waker) {
                return Poll::Pending;
            }
            // A notification that comes later is for another message. So may one be that came
            // since it armed in this poll, which cleared the first.
            let entry = self.entry.as_ref().filter(|_| !has_armed);
            let uses_notification = entry.is_some_and(|entry| side.list.is_notified(entry));
            if attempt() {
                self.end(side, !uses_notification);
                return Poll::Ready(());
            }
            // At capacity 0 an attempt takes the lock, and so serves as the last look. There a task
            // that has been promised a message fails although the channel is ready.
            if has_armed && side.channel.limit() == 0 {
                break;
            }
            self.deferred = None;
            self.arm(side, kind, Some(waker));
            has_armed = true;
            if !unmodelled(|| side.is_ready()) {
                break;
            }
        }
        if is_new {
            Self::notify_extra_task(side);
        }
        Poll::Pending
    }

    /// Rule 5, for a task. A debt at the other end shows that more are being woken there than find
    /// a message. Waking yet another for each wait would double the polls.
    pub(crate) fn notify_extra_task(side: Side<'_>) {
        if side.list.owed(side.end.other(), Kind::Future) == 0 {
            side.notify_extra_task();
        }
    }

    /// Returns whether the task is to defer, in which case it has been woken.
    #[inline]
    fn defer_once(&mut self, side: Side<'_>, kind: Kind, waker: &Waker) -> bool {
        let (list, turns) = (side.list, side.list.turns(side.end));
        let defers = match self.deferred {
            None => !self.has_lost && side.is_all_owed(list.owed(side.end, kind)),
            // Those that it deferred to have run, and new messages have woken all the others. Having
            // woken itself it runs before them, and in a loop would always take all but one each.
            Some((_, then)) => {
                (then != turns && !self.has_stepped_back && !list.has_sleepers(side.end))
                    && list.has_older_task(side.end, self.entry.as_ref())
            }
        } && unmodelled(|| side.is_ready());
        if defers {
            self.has_stepped_back = self.deferred.is_some();
            self.deferred.get_or_insert((kind, turns));
            waker.wake_by_ref();
        }
        defers
    }

    /// Ends a thread's wait, or gives up a task's.
    #[inline]
    pub(crate) fn leave(&mut self, side: Side<'_>) {
        if self.is_waiting() {
            self.end(side, true);
        }
    }

    /// If it `passes_on` a notification, that wakes the next waiter.
    fn end(&mut self, side: Side<'_>, passes_on: bool) {
        let Self {
            entry, deferred, ..
        } = std::mem::take(self);
        if let Some((kind, _)) = deferred.filter(|it| it.1 == side.list.turns(side.end)) {
            // Those that it deferred to have not run. If they are no longer polled, their debts
            // would cost every later call a poll.
            side.list.cancel_debts(side.end, kind);
        }
        let Some(entry) = entry else { return };
        let kind = entry.kind;
        let has_notification = side.list.leave(entry) && passes_on;
        // Others may sleep beside a message because they deferred to a thread, or were passed over
        // for it. So a thread always looks for a successor, whether it was notified or not.
        if kind == Kind::Thread || has_notification {
            side.notify_if_ready();
        }
    }
}
