//! The time of a `ManualClock`, and the driver of the schedulers that go by it.
//!
//! Time moves only when the schedulers have *settled*: each of their threads waits for something
//! that has not happened. It then moves to the first moment at which one has something to do. One
//! mutex covers all the schedulers of a clock, so that work which passes from one thread to another
//! is never out of sight.
//!
//! A job that polls a sleep future may be about to block, or to go on with another future that is
//! ready. So its task is woken, until it has polled the same sleep twice with no change in sight.
//! Between those two polls it has been through all that it awaits, and found nothing to do.

use std::collections::{BTreeMap, HashMap};
use std::ptr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::thread::ThreadId;

use super::Driver;
use crate::timer::clock::NEVER;
use crate::timer::store::job_store::JobStore;
use crate::timer::{current_thread_id, lock};

/// The waker of a sleep future's last poll, or `None` once its job is over.
pub(crate) type SleepWaker = Mutex<Option<Waker>>;

#[derive(Debug, Default)]
pub(crate) struct VirtualTime {
    world: Mutex<World>,
    /// Where the schedulers' threads wait.
    event: Condvar,
    /// Where `settle` waits.
    progress: Condvar,
    /// Makes calls of `advance` take turns.
    advancing: Mutex<()>,
}

#[derive(Debug, Default)]
struct World {
    now: u64,
    /// Each thread of a scheduler, with the number of the driver on which it waits, if it does.
    threads: HashMap<ThreadId, Option<usize>>,
    sleeps: Vec<JobSleep>,
    /// By the number of their driver.
    events: BTreeMap<usize, DriverEvents>,
    /// The descriptors of `Timers` that are to be made readable, and when.
    alarms: Vec<(Weak<dyn Driver>, u64)>,
    stores: Vec<WatchedStore>,
}

/// A sleep future that a running job has polled.
#[derive(Debug)]
struct JobSleep {
    waker: Weak<SleepWaker>,
    thread: ThreadId,
    /// How many more polls it takes to show that the job waits.
    polls_owed: u8,
    /// `settle` has woken the task since the last poll.
    woken: bool,
}

#[derive(Debug)]
struct DriverEvents {
    woken: bool,
    armed: u64,
}

/// A `JobStore` of any type, and its `first_deadline_after`.
#[derive(Debug)]
struct WatchedStore(*const (), unsafe fn(*const (), u64) -> u64);

// SAFETY: the function reads only atomics, and never a job's value.
unsafe impl Send for WatchedStore {}

impl World {
    fn has_event(&self, driver: usize) -> bool {
        let events = &self.events[&driver];
        events.woken || events.armed <= self.now
    }

    fn is_settled(&self) -> bool {
        self.threads.iter().all(|(&thread, driver)| match *driver {
            Some(driver) => !self.has_event(driver),
            None => (self.sleeps.iter()).any(|it| it.thread == thread && it.polls_owed == 0),
        })
    }

    /// Notes that something has happened, which any job may have been waiting for.
    fn unsettle(&mut self) {
        self.sleeps.iter_mut().for_each(|it| it.polls_owed = 2);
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
        lock(&time.world).now = now;
        time
    }

    pub(crate) fn now(&self) -> u64 {
        lock(&self.world).now
    }

    pub(crate) fn advance(&self, nanos: u64) {
        let is_job = lock(&self.world).threads.contains_key(&current_thread_id());
        let _turn = (!is_job).then(|| lock(&self.advancing));
        let target = self.now().saturating_add(nanos).min(NEVER - 1);
        loop {
            let mut world = self.settle();
            if world.now >= target {
                return;
            }
            let armed = world.events.values().map(|events| events.armed);
            let stops = armed.filter(|&time| !is_job && time > world.now);
            world.now = stops.fold(target, u64::min);
            world.sound_alarms();
            self.event.notify_all();
        }
    }

    /// The first deadline that lies ahead once the schedulers have settled, or `NEVER`.
    pub(crate) fn next_deadline(&self) -> u64 {
        let world = self.settle();
        // SAFETY: the function is the store's own, and `unwatch` cannot run under this lock.
        let first = |store: &WatchedStore| unsafe { store.1(store.0, world.now) };
        world.stores.iter().map(first).fold(NEVER, u64::min)
    }

    /// Waits until the schedulers have settled, unless the caller is a job and so one of them.
    fn settle(&self) -> MutexGuard<'_, World> {
        let mut world = lock(&self.world);
        world.unsettle();
        while !world.is_settled() && !world.threads.contains_key(&current_thread_id()) {
            let mut sleeps = world.sleeps.iter_mut();
            let Some(sleep) = sleeps.find(|it| it.polls_owed > 0 && !it.woken) else {
                world = (self.progress.wait(world)).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            sleep.woken = true;
            let waker = sleep.waker.upgrade();
            drop(world);
            let waker = waker.and_then(|waker| lock(&waker).clone());
            waker.into_iter().for_each(Waker::wake);
            world = lock(&self.world);
        }
        world
    }

    /// Counts the jobs of `store` in `next_deadline`.
    ///
    /// # Safety
    /// The store is neither moved nor freed before `unwatch`.
    pub(crate) unsafe fn watch<T>(&self, store: &JobStore<T>) {
        // SAFETY: it is called only with this store, which by the contract is still there.
        let first = |store: *const (), time| unsafe {
            (*store.cast::<JobStore<T>>()).first_deadline_after(time)
        };
        let watched = WatchedStore(ptr::from_ref(store).cast(), first);
        lock(&self.world).stores.push(watched);
    }

    pub(crate) fn unwatch<T>(&self, store: &JobStore<T>) {
        (lock(&self.world).stores).retain(|other| !ptr::addr_eq(other.0, store));
    }

    /// Wakes `target` at `time`, in place of any time that was set for it before.
    pub(crate) fn set_alarm(&self, target: Weak<dyn Driver>, time: u64) {
        let mut world = lock(&self.world);
        world.alarms.retain(|(other, _)| !other.ptr_eq(&target));
        world.alarms.push((target, time));
        world.sound_alarms();
    }

    /// Makes time wait for a new thread of a scheduler, which may be waiting already.
    pub(crate) fn add_thread(&self, thread: ThreadId) {
        lock(&self.world).threads.entry(thread).or_default();
    }

    pub(crate) fn remove_current_thread(&self) {
        let mut world = lock(&self.world);
        world.threads.remove(&current_thread_id());
        world.unsettle();
        self.progress.notify_all();
    }

    /// Notes that the caller has polled the sleep future with this waker, and left it `pending`, or
    /// else has seen it end or dropped it.
    pub(crate) fn note_poll(&self, waker: &Arc<SleepWaker>, pending: bool) {
        let (mut world, thread) = (lock(&self.world), current_thread_id());
        let waker = Arc::downgrade(waker);
        let position = world.sleeps.iter().position(|it| it.waker.ptr_eq(&waker));
        let before = position.map(|position| world.sleeps.swap_remove(position));
        let asked_for = before.filter(|it| pending && it.woken && it.thread == thread);
        if world.threads.contains_key(&thread) {
            if asked_for.is_none() {
                world.unsettle();
            }
            let polls_owed = asked_for.map_or(2, |it| it.polls_owed) - 1;
            let woken = false;
            (world.sleeps).extend(pending.then_some(JobSleep {
                waker,
                thread,
                polls_owed,
                woken,
            }));
            self.progress.notify_all();
        }
    }
}

pub(crate) struct VirtualDriver {
    time: Arc<VirtualTime>,
    number: usize,
}

impl VirtualDriver {
    pub(crate) fn new(time: Arc<VirtualTime>) -> Self {
        let mut world = lock(&time.world);
        let number = world.events.keys().next_back().map_or(0, |last| last + 1);
        let (woken, armed) = (false, NEVER);
        world.events.insert(number, DriverEvents { woken, armed });
        drop(world);
        Self { time, number }
    }

    fn post(&self, change: impl FnOnce(&mut DriverEvents)) {
        let mut world = lock(&self.time.world);
        world.events.entry(self.number).and_modify(change);
        if world.has_event(self.number) {
            self.time.event.notify_all();
        }
    }
}

impl Drop for VirtualDriver {
    fn drop(&mut self) {
        lock(&self.time.world).events.remove(&self.number);
    }
}

impl Driver for VirtualDriver {
    fn now(&self) -> u64 {
        self.time.now()
    }

    fn wake(&self) {
        self.post(|events| events.woken = true);
    }

    fn arm(&self, time: u64) {
        self.post(|events| events.armed = time);
    }

    fn wait(&self) {
        let (mut world, thread) = (lock(&self.time.world), current_thread_id());
        world.threads.insert(thread, Some(self.number));
        world.sleeps.retain(|sleep| sleep.thread != thread);
        world.unsettle();
        self.time.progress.notify_all();
        let waited = (self.time.event).wait_while(world, |world| !world.has_event(self.number));
        let mut world = waited.unwrap_or_else(PoisonError::into_inner);
        world.threads.insert(thread, None);
        let events = world.events.get_mut(&self.number).expect("it is listed");
        if !std::mem::take(&mut events.woken) {
            events.armed = NEVER;
        }
    }
}
