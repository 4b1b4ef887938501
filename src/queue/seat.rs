//! What a thread remembers about a queue between calls.
//!
//! A *seat* holds the node that the thread last used at one end of a queue. Its hazard stays on
//! that node, so the fence is paid once a node and not once an item. A queue's id picks one of a
//! fixed number of seats, and a newcomer simply takes the seat over.
//!
//! Seats are matched by id, never by address: a dropped queue frees its nodes whatever the
//! hazards say, and its id is never seen again.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

// Not from `sync`: ids order nothing, and modelling them would only multiply schedules.
use portable_atomic::AtomicU64;

use super::node::{Header, Node};
use crate::hazard::{Domain, Hazard};
use crate::sync::{MODEL, thread_local};

/// How many queues a thread can keep seats at.
const WAYS: usize = if MODEL { 1 } else { 16 };
const SEAT_COUNT: usize = 2 * WAYS;

thread_local! {
    // This has no destructor, so the fast path reaches it without any check.
    static SEATS: [Seat; SEAT_COUNT] = const { [const { Seat::vacant() }; SEAT_COUNT] };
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
    for index in 0..SEAT_COUNT {
        with_own_seat(index, |_, _| ());
    }
    // The handle by which a blocked channel call is woken.
    drop(std::thread::current());
}

/// Names a queue of `T`s, once in the life of the process.
pub(super) struct QueueId<T>(AtomicU64, PhantomData<fn(T) -> T>);

impl<T> QueueId<T> {
    const UNSET: u64 = 0;

    pub(super) const fn unset() -> Self {
        Self(AtomicU64::new(Self::UNSET), PhantomData)
    }

    #[inline]
    fn get(&self) -> u64 {
        match self.0.load(Relaxed) {
            Self::UNSET => self.assign(),
            id => id,
        }
    }

    #[cold]
    fn assign(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let fresh = NEXT.fetch_add(1, Relaxed);
        (self
            .0
            .compare_exchange(Self::UNSET, fresh, Relaxed, Relaxed))
        .map_or_else(|assigned| assigned, |_| fresh)
    }

    /// What a hazard slot holds to protect `node`. The id is mixed in, and the result is odd, so a
    /// slot left over from a dropped queue pins nothing that is later put at the same address.
    #[inline]
    pub(super) fn key(&self, node: NonNull<Header>) -> usize {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        node.addr().get() ^ (self.get().wrapping_mul(SPREAD) as usize | 1)
    }

    /// The fast path: this thread's seat at that end of the queue, and its node, if it has one.
    ///
    /// # Safety
    /// The caller is done with both before it returns, allocates, or runs user code or another
    /// operation. Any of those could move the hazard off the node.
    #[inline(always)]
    pub(super) unsafe fn seated(&self, end: End) -> Option<(&Seat, Node<'_, T>)> {
        let id = self.0.load(Relaxed);
        // Only the address leaves the closure, which keeps the access small enough to be inlined.
        let seats = SEATS.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: a thread-local that can be accessed lives at least until the caller returns.
        let seat = unsafe { &(*seats)[end.seat_index(id)] };
        // SAFETY: the seat is this queue's, and the caller leaves its hazard alone.
        (seat.queue.get() == id).then(|| (seat, unsafe { seat.node() }))
    }

    /// Calls `operation` with a seat at that end of the queue. It must not allocate.
    #[inline]
    pub(super) fn sit<R>(&self, end: End, mut operation: impl FnMut(Sitting<'_, T>) -> R) -> R {
        let mut sit = |seat: &Seat, hazard: &mut _| {
            operation(Sitting {
                id: self,
                seat,
                hazard,
            })
        };
        with_own_seat(end.seat_index(self.get()), &mut sit)
            .unwrap_or_else(|| sit(&Seat::vacant(), &mut Domain::global().hazard()))
    }

    /// Like [`sit`](Self::sit), but gives up if getting a hazard would call the allocator.
    pub(super) fn try_sit<R>(
        &self,
        end: End,
        mut operation: impl FnMut(Sitting<'_, T>) -> R,
    ) -> Option<R> {
        let index = end.seat_index(self.get());
        if matches!(
            SEATS.try_with(|seats| seats[index].has_hazard.get()),
            Ok(true)
        ) {
            return Some(self.sit(end, operation));
        }
        Some(operation(Sitting {
            id: self,
            seat: &Seat::vacant(),
            hazard: &mut Domain::global().try_hazard()?,
        }))
    }
}

/// Calls `operation` with one of the thread's lasting seats, unless the thread is exiting.
#[inline]
fn with_own_seat<R>(
    index: usize,
    operation: impl FnOnce(&Seat, &mut Hazard<'static>) -> R,
) -> Option<R> {
    let seats = SEATS.try_with(std::ptr::from_ref).ok()?;
    let hazards = HAZARDS.try_with(std::ptr::from_ref).ok()?;
    // SAFETY: a thread-local that can be accessed lives at least until this call returns.
    let (seat, hazard) = unsafe { (&(*seats)[index], &(*hazards).0[index]) };
    // It is already borrowed only if the allocator, called just below, itself uses a queue.
    let mut hazard = hazard.try_borrow_mut().ok()?;
    let hazard = hazard.get_or_insert_with(|| {
        let hazard = Domain::global().hazard();
        seat.has_hazard.set(true);
        hazard
    });
    Some(operation(seat, hazard))
}

/// The hazards of [`SEATS`], index for index, each taken when it is first needed.
struct Hazards([RefCell<Option<Hazard<'static>>>; SEAT_COUNT]);

impl Drop for Hazards {
    fn drop(&mut self) {
        // Destructors that run later may still use queues. If the seats are gone, they cannot.
        let _ = SEATS.try_with(|seats| {
            for seat in seats {
                seat.queue.set(Seat::NOBODY);
                seat.has_hazard.set(false);
            }
        });
    }
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Head,
    Tail,
}

impl End {
    #[inline]
    fn seat_index(self, id: u64) -> usize {
        id as usize % WAYS * 2 + self as usize
    }
}

/// While `queue` is a live queue's id, the seat's hazard protects `node`.
pub(super) struct Seat {
    queue: Cell<u64>,
    node: Cell<NonNull<Header>>,
    capacity: Cell<usize>,
    has_hazard: Cell<bool>,
    pub(super) run: Run,
    /// Cells reserved since the seat last changed queues.
    pub(super) streak: Cell<usize>,
}

/// A producer's progress in its node.
pub(super) struct Run {
    /// The cells from `next_cell` up to `end_cell` are reserved and unused.
    pub(super) next_cell: Cell<usize>,
    pub(super) end_cell: Cell<usize>,
    /// No link before this one is empty.
    pub(super) next_link: Cell<usize>,
    /// Links before this one are known to be within a bounded queue's capacity.
    pub(super) room_until: Cell<usize>,
    /// Cells reserved since this seat last wasted one.
    pub(super) credit: Cell<usize>,
}

impl Run {
    #[inline]
    pub(super) fn has_cell(&self) -> bool {
        self.next_cell.get() < self.end_cell.get()
    }

    /// Whether an item at the next link is known to fit.
    #[inline]
    pub(super) fn has_room(&self, bounded: bool) -> bool {
        !bounded || self.next_link.get() < self.room_until.get()
    }
}

impl Seat {
    /// No queue has this id, not even one whose id is unset.
    const NOBODY: u64 = u64::MAX;

    const fn vacant() -> Self {
        Self {
            queue: Cell::new(Self::NOBODY),
            node: Cell::new(NonNull::dangling()),
            capacity: Cell::new(0),
            has_hazard: Cell::new(false),
            run: Run {
                next_cell: Cell::new(0),
                end_cell: Cell::new(0),
                next_link: Cell::new(0),
                room_until: Cell::new(0),
                credit: Cell::new(0),
            },
            streak: Cell::new(0),
        }
    }

    /// # Safety
    /// The seat belongs to a queue of `T`s that lives, and its hazard stays put, during `'a`.
    #[inline]
    unsafe fn node<'a, T>(&self) -> Node<'a, T> {
        // SAFETY: the hazard keeps the node from being reused or freed, and `Sitting::move_to`
        // stored its capacity.
        unsafe { Node::with_capacity(self.node.get(), self.capacity.get()) }
    }
}

/// A seat with its hazard. Nodes borrow from it, so none can be used after the hazard has moved.
pub(super) struct Sitting<'a, T> {
    id: &'a QueueId<T>,
    pub(super) seat: &'a Seat,
    hazard: &'a mut Hazard<'static>,
}

impl<T> Sitting<'_, T> {
    /// The node that the seat holds in this queue, which the head or tail may since have left.
    #[inline]
    pub(super) fn node(&self) -> Option<Node<'_, T>> {
        // SAFETY: the seat is this queue's, and moving the hazard needs `&mut self`.
        (self.seat.queue.get() == self.id.get()).then(|| unsafe { self.seat.node() })
    }

    /// Moves the seat to the node that `load` returns. Does nothing if that is null.
    ///
    /// # Safety
    /// `load` acquires this queue's head or tail, which is never null once it has been set.
    #[inline]
    pub(super) unsafe fn move_to(&mut self, load: impl Fn() -> *mut Header) {
        let Some(mut node) = NonNull::new(load()) else {
            return;
        };
        loop {
            // Its fence is partner to that of the pool's scan. Either the scan sees this key, or
            // the load below sees that the node has been unlinked.
            self.hazard.announce(self.id.key(node));
            let current = NonNull::new(load()).expect("a queue keeps its last node");
            // Keep the later pointer: the earlier may be to a freed node at the same address.
            if std::mem::replace(&mut node, current) == current {
                break;
            }
        }
        let (seat, run) = (self.seat, &self.seat.run);
        let same_queue = seat.queue.replace(self.id.get()) == self.id.get();
        if !same_queue {
            seat.streak.set(0);
        }
        if !same_queue || run.has_cell() {
            run.credit.set(0);
        }
        for position in [
            &run.next_cell,
            &run.end_cell,
            &run.next_link,
            &run.room_until,
        ] {
            position.set(0);
        }
        seat.node.set(node);
        // SAFETY: the node was still linked after the hazard was on it.
        seat.capacity.set(unsafe { Node::<T>::at(node) }.capacity());
    }
}
