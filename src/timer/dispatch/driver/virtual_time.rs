//! The time of a `ManualClock`, and the driver of the schedulers that go by it.
//!
//! Time moves only when the schedulers have *settled*: each of their threads waits for something
//! that has not happened. It then moves to the first moment at which one has something to do. One
//! mutex covers all the schedulers of a clock, so that work which passes from one thread to another
//! is never out of sight.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread::ThreadId;

use super::{Driver, Wake};
use crate::timer::clock::NEVER;
use crate::timer::{current_thread_id, lock};

#[derive(Debug, Default)]
pub(crate) struct VirtualTime {
    state: Mutex<State>,
    /// Where the schedulers' threads wait.
    event: Condvar,
    /// Where `advance` waits.
    settled: Condvar,
    /// Makes calls of `advance` take turns.
    advancing: Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    now: u64,
    threads: HashMap<ThreadId, Activity>,
    sleeps: Sleeps,
    /// By the number of their driver.
    events: HashMap<u64, Events>,
    drivers_made: u64,
    /// The descriptors of `Timers` that are to be made readable, and when.
    alarms: Vec<(Weak<dyn Wake>, u64)>,
}

/// The sleep futures that running jobs have polled, by identity: on which thread, and until when.
type Sleeps = HashMap<usize, (ThreadId, u64)>;

#[derive(Clone, Copy, Debug)]
enum Activity {
    Busy,
    /// It waits on the driver of this number.
    Waiting(u64),
    /// Its job waits for a sleep future with this deadline, which only the clock can bring.
    Sleeping(u64),
}

#[derive(Debug)]
struct Events {
    woken: bool,
    armed: u64,
}

impl State {
    fn has_event(&self, driver: u64) -> bool {
        let events = &self.events[&driver];
        events.woken || events.armed <= self.now
    }

    fn is_settled(&self) -> bool {
        self.threads.values().all(|activity| match *activity {
            Activity::Busy => false,
            Activity::Waiting(driver) => !self.has_event(driver),
            Activity::Sleeping(deadline) => deadline > self.now,
        })
    }

    fn next_event(&self) -> u64 {
        let armed = self.events.values().map(|events| events.armed);
        armed.filter(|&time| time > self.now).fold(NEVER, u64::min)
    }

    fn sound_alarms(&mut self) {
        self.alarms.retain(|(target, time)| match target.upgrade() {
            Some(target) if *time <= self.now => {
                target.wake();
                false
            }
            target => target.is_some(),
        });
    }
}

impl VirtualTime {
    pub(crate) fn starting_at(now: u64) -> Self {
        let time = Self::default();
        lock(&time.state).now = now;
        time
    }

    pub(crate) fn now(&self) -> u64 {
        lock(&self.state).now
    }

    pub(crate) fn advance(&self, nanos: u64) {
        let later = |state: &State| state.now.saturating_add(nanos).min(NEVER - 1);
        let mut state = lock(&self.state);
        if state.threads.contains_key(&current_thread_id()) {
            // The caller is a job, and would wait for itself.
            let target = later(&state);
            return self.move_to(&mut state, target);
        }
        drop(state);
        let _turn = lock(&self.advancing);
        let mut state = lock(&self.state);
        let target = later(&state);
        loop {
            let waited = self.settled.wait_while(state, |state| !state.is_settled());
            state = waited.unwrap_or_else(PoisonError::into_inner);
            if state.now >= target {
                return;
            }
            let next = state.next_event().min(target);
            self.move_to(&mut state, next);
        }
    }

    /// Wakes `target` at `time`, in place of any time that was set for it before.
    #[cfg(target_os = "linux")]
    pub(crate) fn set_alarm(&self, target: Weak<dyn Wake>, time: u64) {
        let mut state = lock(&self.state);
        state.alarms.retain(|(other, _)| !other.ptr_eq(&target));
        state.alarms.push((target, time));
        state.sound_alarms();
    }

    /// Makes time wait for a new thread of a scheduler, which may be waiting already.
    pub(crate) fn add_thread(&self, thread: ThreadId) {
        let mut state = lock(&self.state);
        state.threads.entry(thread).or_insert(Activity::Busy);
    }

    pub(crate) fn remove_current_thread(&self) {
        lock(&self.state).threads.remove(&current_thread_id());
        self.settled.notify_all();
    }

    /// Notes that the caller waits for the sleep future `sleep`. If it is a job, time has to move
    /// for it.
    pub(crate) fn begin_sleep(&self, sleep: usize, deadline: u64) {
        self.change_sleeps(|sleeps, thread| _ = sleeps.insert(sleep, (thread, deadline)));
    }

    /// Notes that the caller has dropped a sleep future. It may still be waiting for others.
    pub(crate) fn end_sleep(&self, sleep: usize) {
        lock(&self.state).sleeps.remove(&sleep);
        self.change_sleeps(|_, _| ());
    }

    fn change_sleeps(&self, change: impl FnOnce(&mut Sleeps, ThreadId)) {
        let (state, thread) = (&mut *lock(&self.state), current_thread_id());
        let Some(activity) = state.threads.get_mut(&thread) else {
            return;
        };
        change(&mut state.sleeps, thread);
        let ahead = (state.sleeps.values())
            .filter(|&&(sleeper, deadline)| sleeper == thread && deadline > state.now);
        let earliest = ahead.map(|&(_, deadline)| deadline).min();
        *activity = earliest.map_or(Activity::Busy, Activity::Sleeping);
        self.settled.notify_all();
    }

    fn move_to(&self, state: &mut State, time: u64) {
        state.now = time;
        state.sound_alarms();
        self.event.notify_all();
    }
}

pub(crate) struct VirtualDriver {
    time: Arc<VirtualTime>,
    number: u64,
}

impl VirtualDriver {
    pub(crate) fn new(time: Arc<VirtualTime>) -> Self {
        let mut state = lock(&time.state);
        state.drivers_made += 1;
        let (number, woken, armed) = (state.drivers_made, false, NEVER);
        state.events.insert(number, Events { woken, armed });
        drop(state);
        Self { time, number }
    }

    fn events<'a>(&self, state: &'a mut State) -> &'a mut Events {
        (state.events.get_mut(&self.number)).expect("they last as long as their driver")
    }

    fn post(&self, change: impl FnOnce(&mut Events)) {
        let mut state = lock(&self.time.state);
        change(self.events(&mut state));
        if state.has_event(self.number) {
            self.time.event.notify_all();
        }
    }
}

impl Wake for VirtualDriver {
    fn wake(&self) {
        self.post(|events| events.woken = true);
    }
}

impl Driver for VirtualDriver {
    fn now(&self) -> u64 {
        self.time.now()
    }

    fn arm(&self, time: u64, _then: u64) {
        self.post(|events| events.armed = time);
    }

    fn wait(&self) {
        let (mut state, thread) = (lock(&self.time.state), current_thread_id());
        state.threads.insert(thread, Activity::Waiting(self.number));
        state.sleeps.retain(|_, (sleeper, _)| *sleeper != thread);
        if state.is_settled() {
            self.time.settled.notify_all();
        }
        let waited = (self.time.event).wait_while(state, |state| !state.has_event(self.number));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.threads.insert(thread, Activity::Busy);
        let events = self.events(&mut state);
        if !std::mem::take(&mut events.woken) {
            events.armed = NEVER;
        }
    }
}

impl Drop for VirtualDriver {
    fn drop(&mut self) {
        lock(&self.time.state).events.remove(&self.number);
    }
}
