//! Stops a thread at a random instruction, with a timer signal that it sends to itself.
//!
//! That needs no second core, so the tests are as searching on a busy machine as on an idle one.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use common::heap;

const SIGNAL: c_int = libc::SIGUSR1;
/// The delay of a signal that is aimed, and the step by which the aim is corrected.
const AIM: Duration = Duration::from_micros(20);
const CORRECTION: Duration = Duration::from_nanos(50);

thread_local! {
    static CURRENT: Cell<*const Interrupter<'static>> = const { Cell::new(ptr::null()) };
}

pub struct Interrupter<'a> {
    timer: libc::timer_t,
    pause: &'a dyn Fn(),
    /// How long after arming an aimed signal arrives, as far as is known.
    flight: Cell<Duration>,
    // Atomic for the signal handler's sake.
    armed: AtomicBool,
    exposed: AtomicBool,
    pauses: AtomicUsize,
}

impl Interrupter<'_> {
    /// Runs `body`, and now and then calls `pause` in the middle of what that passes to
    /// [`during`](Self::during). `pause` runs in a signal handler, so it must not allocate or lock.
    pub fn run<R>(pause: &dyn Fn(), body: impl FnOnce(&Interrupter<'_>) -> R) -> R {
        let mut timer = ptr::null_mut();
        // SAFETY: zero is valid for both structs, and each pointer is to a live value.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            assert_eq!(libc::sigaction(SIGNAL, &action, ptr::null_mut()), 0);
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_notify_thread_id = libc::gettid();
            let clock = libc::CLOCK_MONOTONIC;
            assert_eq!(libc::timer_create(clock, &mut event, &mut timer), 0);
        }
        let interrupter = Interrupter {
            timer,
            pause,
            flight: Cell::new(AIM),
            armed: AtomicBool::new(false),
            exposed: AtomicBool::new(false),
            pauses: AtomicUsize::new(0),
        };
        CURRENT.set(ptr::from_ref(&interrupter).cast());
        body(&interrupter)
    }

    /// Runs `operation`, which may be paused anywhere but inside the allocator. That has locks of
    /// its own, and they are not what is being tested.
    pub fn during<R>(&self, operation: impl FnOnce() -> R) -> R {
        if !self.armed.load(Relaxed) {
            self.arm(Duration::from_nanos(fastrand::u64(2_000..50_000)));
        }
        self.exposed.store(true, Relaxed);
        compiler_fence(SeqCst);
        let result = operation();
        compiler_fence(SeqCst);
        self.exposed.store(false, Relaxed);
        result
    }

    /// Returns just as the next signal is about to come, about every other time. For operations
    /// that are too rare to be hit by chance.
    pub fn aim(&self) {
        self.arm(AIM);
        let (start, flight) = (Instant::now(), self.flight.get());
        while start.elapsed() < flight && self.armed.load(Relaxed) {}
        self.flight.set(match self.armed.load(Relaxed) {
            true => flight + CORRECTION,
            false => flight.saturating_sub(CORRECTION),
        });
    }

    pub fn pauses(&self) -> usize {
        self.pauses.load(Relaxed)
    }

    fn arm(&self, delay: Duration) {
        self.armed.store(true, Relaxed);
        // SAFETY: zero is valid for the struct, and the timer is live.
        unsafe {
            let mut once: libc::itimerspec = mem::zeroed();
            once.it_value.tv_nsec = delay.subsec_nanos() as _;
            let armed = libc::timer_settime(self.timer, 0, &once, ptr::null_mut());
            assert_eq!(armed, 0);
        }
    }
}

impl Drop for Interrupter<'_> {
    fn drop(&mut self) {
        CURRENT.set(ptr::null());
        // SAFETY: the timer is live, and not used again.
        unsafe { libc::timer_delete(self.timer) };
    }
}

extern "C" fn on_signal(_: c_int) {
    // SAFETY: the pointer is cleared before the interrupter goes, and by this same thread.
    let Some(interrupter) = (unsafe { CURRENT.get().as_ref() }) else {
        return;
    };
    if interrupter.exposed.load(Relaxed) && !heap::inside() {
        // SAFETY: this thread's `errno` is always there.
        let errno = unsafe { *libc::__errno_location() };
        (interrupter.pause)();
        interrupter.pauses.fetch_add(1, Relaxed);
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
    }
    interrupter.armed.store(false, Relaxed);
}
