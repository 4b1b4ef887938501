//! A thread's own seats, with their hazards in the global domain.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;

use portable_atomic::AtomicU64;

use super::seat::{Count, Seat};
use super::seating::End;
use crate::hazard::{Domain, Hazard};
use crate::sync::{MODEL, thread_local};

/// How many queues a thread can keep its own seats at. A queue's id picks the way.
const WAYS: usize = if MODEL { 1 } else { 16 };
const SEAT_COUNT: usize = 2 * WAYS;

/// A queue that asks for an occupied seat this often in a row is worth giving it to.
const INSISTENCE: usize = 64;

thread_local! {
    // This has no destructor, so the fast path reaches it without any check.
    static LOCAL: Local = const {
        Local { thread: Cell::new(0), seats: [const { OwnSeat::vacant() }; SEAT_COUNT] }
    };
    static HAZARDS: Hazards = const { Hazards([const { RefCell::new(None) }; SEAT_COUNT]) };
}

/// Does this thread's one-time set-up now, so that its first queue or channel operation does not.
///
/// Calling it is optional. Do so before a thread enters a section that must not allocate; see
/// [`Queue::with_capacity`](crate::Queue::with_capacity).
///
/// ```
/// let queue = hazq::Queue::with_capacity(1_000);
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         hazq::prepare_thread();
///         queue.push(1); // does not call the allocator
///     });
/// });
/// ```
pub fn prepare_thread() {
    let _ = LOCAL.try_with(|local| {
        for index in 0..SEAT_COUNT {
            local.with_hazard(index, |_| ());
        }
    });
    // The handle by which a blocked channel call is woken where there is no futex.
    drop(std::thread::current());
}

pub(super) struct Local {
    thread: Cell<u64>,
    pub(super) seats: [OwnSeat; SEAT_COUNT],
}

impl Local {
    /// # Safety
    /// The caller is done with the result before it returns.
    #[inline(always)]
    pub(super) unsafe fn get<'a>() -> Option<&'a Self> {
        // Only the address leaves the closure, which keeps the access small enough to be inlined.
        let local = LOCAL.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: a thread-local that can be accessed lives at least until the caller returns.
        Some(unsafe { &*local })
    }

    #[inline]
    pub(super) fn index(queue: u64, end: End) -> usize {
        (queue as usize).wrapping_mul(2) % SEAT_COUNT + end as usize
    }

    /// Names this thread, once in the life of the process.
    #[inline]
    pub(super) fn thread(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.thread.get() == 0 {
            self.thread.set(NEXT.fetch_add(1, Relaxed));
        }
        self.thread.get()
    }

    /// Calls `operation` with the hazard of a seat, which is taken from the domain when it is first
    /// needed. Does not if the thread is exiting.
    #[inline]
    pub(super) fn with_hazard<R>(
        &self,
        index: usize,
        operation: impl FnOnce(&mut Hazard<'static>) -> R,
    ) -> Option<R> {
        let hazards = HAZARDS.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: a thread-local that can be accessed lives at least until this call returns.
        let hazard = unsafe { &(*hazards).0[index] };
        // It is already borrowed only if the allocator, called just below, itself uses a queue.
        let mut hazard = hazard.try_borrow_mut().ok()?;
        Some(operation(hazard.get_or_insert_with(|| {
            let hazard = Domain::global().hazard();
            self.seats[index].has_hazard.set(true);
            hazard
        })))
    }
}

pub(super) struct OwnSeat {
    pub(super) seat: Seat,
    pub(super) has_hazard: Cell<bool>,
    /// The last queue to find this seat occupied, and how often in a row it has.
    rival: Cell<u64>,
    rival_visits: Count,
}

impl OwnSeat {
    const fn vacant() -> Self {
        Self {
            seat: Seat::vacant(),
            has_hazard: Cell::new(false),
            rival: Cell::new(0),
            rival_visits: Count::zero(),
        }
    }

    /// Notes that `queue` wants this seat, and says whether it has earned it.
    #[inline]
    pub(super) fn yields_to(&self, queue: u64) -> bool {
        if self.rival.replace(queue) != queue {
            self.rival_visits.set(0);
        }
        self.rival_visits.saturating_add(1);
        self.seat.is_vacant() || self.rival_visits.get() > INSISTENCE
    }
}

/// The hazards of the seats in [`LOCAL`], index for index.
struct Hazards([RefCell<Option<Hazard<'static>>>; SEAT_COUNT]);

impl Drop for Hazards {
    fn drop(&mut self) {
        // Destructors that run later may still use queues. If the seats are gone, they cannot.
        let _ = LOCAL.try_with(|local| {
            for own in &local.seats {
                own.seat.vacate();
                own.has_hazard.set(false);
            }
        });
    }
}
