//! The producer's side: write to cells that only this thread owns, then publish them with one CAS.
//!
//! Until that CAS the values are still the caller's, and no other thread knows of them. So a push
//! that is refused, or that has to start again in another node, has nothing to undo.

use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{ptr, slice};

use super::link::Link;
use super::node::{Blank, Node};
use super::pool::{Pool, Search};
use super::run::link_cells;
use super::seat::{Seat, Sitting};
use super::seating::End;
use super::{Queue, distance, sizing};
use crate::hazard::Tagged;

/// Why a bounded push handed its value back.
#[derive(Debug)]
pub(crate) enum Refused<T> {
    Full(T),
    Closed(T),
}

impl<T> Refused<T> {
    pub(crate) fn into_inner(self) -> T {
        let (Self::Full(value) | Self::Closed(value)) = self;
        value
    }
}

impl Refused<()> {
    /// # Safety
    /// The value is initialised, and the caller gives it up.
    #[inline]
    unsafe fn hand_back<T>(self, value: &MaybeUninit<T>) -> Refused<T> {
        // SAFETY: the caller's promise.
        let value = unsafe { value.assume_init_read() };
        match self {
            Self::Full(()) => Refused::Full(value),
            Self::Closed(()) => Refused::Closed(value),
        }
    }
}

/// What a push may do. Small enough to be passed in registers.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) capacity: Option<NonZeroUsize>,
    pub(super) may_allocate: bool,
}

impl Terms {
    pub(super) const ANY: Self = Self {
        capacity: None,
        may_allocate: true,
    };
}

/// A push in progress, on the slow path.
struct Attempt<'a, T> {
    /// None at all closes the queue.
    values: &'a [MaybeUninit<T>],
    terms: Terms,
    /// At least this many items have been popped.
    popped: Option<usize>,
    blank: Option<Blank<T>>,
    /// Where the queue ended when the shelf was last searched in vain, and the nodes pinned then.
    failed_search: Option<(usize, usize)>,
}

/// How far an attempt got. What it lacks is fetched with no node held, since that may allocate.
enum Progress {
    Published(usize),
    Closed,
    NeedsRoom {
        pushed: usize,
    },
    NeedsNode {
        pushed: usize,
        last_capacity: usize,
        streak: usize,
    },
}

impl<T> Queue<T> {
    /// Pushes one value, or hands it back.
    #[inline(always)]
    pub(super) fn push_on(&self, value: T, terms: Terms) -> Result<(), Refused<T>> {
        let value = &MaybeUninit::new(value);
        // SAFETY: the value is initialised, and is used again only if it was refused.
        unsafe { (self.offer::<false>(value, terms)).map_err(|why| why.hand_back(value)) }
    }

    /// Pushes one value. With `ALONE`, no other thread has the queue.
    ///
    /// The value is lent because, unoptimised, each move takes its size in stack.
    ///
    /// # Safety
    /// The value is initialised, and the caller gives it up if this succeeds.
    #[inline(always)]
    pub(super) unsafe fn offer<const ALONE: bool>(
        &self,
        value: &MaybeUninit<T>,
        terms: Terms,
    ) -> Result<(), Refused<()>> {
        let bounded = terms.capacity.is_some();
        // SAFETY: the node is not used after this block.
        if let Some((seat, node)) = unsafe { self.seating.seated(End::Tail) }
            && seat.run.has_cell()
            && seat.run.has_room(bounded)
        {
            // SAFETY: the run's cells are reserved, and the caller gives the value up on success.
            unsafe {
                node.put(seat.run.next_cell.get(), value);
                if link_cells::<T, ALONE>(seat, node, 1, bounded) {
                    return Ok(());
                }
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.offer_slowly(ptr::read(value), terms) }
    }

    /// Takes a copy, so that a small value can stay in registers until here.
    ///
    /// # Safety
    /// As for [`offer`](Self::offer).
    #[cold]
    #[inline(never)]
    unsafe fn offer_slowly(&self, copy: MaybeUninit<T>, terms: Terms) -> Result<(), Refused<()>> {
        // SAFETY: the caller's promise.
        unsafe { self.publish(slice::from_ref(&copy), terms) }.map(drop)
    }

    /// Publishes one or more of the first `values`, and says how many. With none, closes the queue.
    ///
    /// # Safety
    /// The values are initialised, and the caller gives up those that are published.
    #[inline(never)]
    pub(super) unsafe fn publish(
        &self,
        values: &[MaybeUninit<T>],
        terms: Terms,
    ) -> Result<usize, Refused<()>> {
        let mut attempt = Attempt {
            values,
            terms,
            popped: None,
            blank: None,
            failed_search: None,
        };
        let outcome = loop {
            let advance = |sitting: Sitting<'_, T>| self.advance(sitting, &mut attempt);
            // SAFETY: `advance` leaves allocating to this loop, and calls nothing but the node.
            let progress = unsafe { self.seating.try_sit(End::Tail, terms.may_allocate, advance) };
            let can_go_on = match progress {
                None => false,
                Some(Progress::Published(count)) => break Ok(count),
                Some(Progress::Closed) => break Err(Refused::Closed(())),
                Some(Progress::NeedsRoom { pushed }) => {
                    // Counting may retire a node, and the pool allows a thread one in hand.
                    self.return_blank(&mut attempt);
                    attempt.popped = Some(self.popped());
                    attempt.room_at(pushed) > 0
                }
                Some(Progress::NeedsNode {
                    pushed,
                    last_capacity,
                    streak,
                }) => self.fetch_node(&mut attempt, pushed, last_capacity, streak),
            };
            if !can_go_on {
                break Err(Refused::Full(()));
            }
        };
        self.return_blank(&mut attempt);
        outcome
    }

    #[inline]
    fn return_blank(&self, attempt: &mut Attempt<'_, T>) {
        if let Some(unused) = attempt.blank.take() {
            self.pool.give_back(unused);
        }
    }

    #[inline]
    fn advance(&self, mut sitting: Sitting<'_, T>, attempt: &mut Attempt<'_, T>) -> Progress {
        let seat = sitting.seat;
        let bounded = attempt.terms.capacity.is_some();
        loop {
            let Some(node) = self.tail_node(&mut sitting) else {
                match self.append(None, 0, seat, attempt) {
                    Some(progress) => return progress,
                    None => continue,
                }
            };
            let (index, link) = node.end(seat.run.next_link.get());
            seat.run.next_link.set(index);
            if link == Link::CLOSED {
                return Progress::Closed;
            }
            if link == Link::SEALED && self.pass_sealed(node) {
                self.sit_at_tail(&mut sitting);
                continue;
            }
            if !seat.run.has_room(bounded) {
                let pushed = node.base().wrapping_add(index);
                match attempt.room_at(pushed) {
                    0 => return Progress::NeedsRoom { pushed },
                    room => seat
                        .run
                        .room_until
                        .set(index + room.min(node.capacity() + 1)),
                }
            }
            if link == Link::SEALED {
                match self.append(Some(node), index, seat, attempt) {
                    Some(progress) => return progress,
                    None => continue,
                }
            }
            if attempt.values.is_empty() {
                if node.publish::<false>(index, Link::CLOSED) {
                    return Progress::Published(0);
                }
                continue;
            }
            let count = self.refill_run(seat, node, attempt.values.len());
            if count == 0 {
                node.seal(index);
                continue;
            }
            // SAFETY: the seat's run is in its node, and has `count` cells left.
            let published = unsafe {
                node.write(seat.run.next_cell.get(), &attempt.values[..count]);
                link_cells::<T, false>(seat, node, count, bounded)
            };
            if published {
                return Progress::Published(count);
            }
        }
    }

    /// Reserves cells if the seat has none. Returns how many of `wanted` it has then.
    #[inline]
    fn refill_run(&self, seat: &Seat, node: Node<'_, T>, wanted: usize) -> usize {
        let run = &seat.run;
        if !run.has_cell() {
            let length = sizing::run_length(run.credit.get()).max(wanted);
            let cells = node.reserve(length.min(self.pool.longest_run(node.capacity())));
            if cells.is_empty() {
                return 0;
            }
            node.set_hint(run.next_link.get());
            run.next_cell.set(cells.start);
            run.end_cell.set(cells.end);
            for count in [&run.credit, &seat.streak] {
                count.saturating_add(cells.len());
            }
        }
        wanted.min(run.end_cell.get() - run.next_cell.get())
    }

    /// Links a node that already holds the values, after `last`, which holds `count` items, or as
    /// the first. `None` means that another thread did so first.
    #[cold]
    fn append(
        &self,
        last: Option<Node<'_, T>>,
        count: usize,
        seat: &Seat,
        attempt: &mut Attempt<'_, T>,
    ) -> Option<Progress> {
        let pushed = last.map_or(0, |last| last.base().wrapping_add(count));
        let Some(blank) = &mut attempt.blank else {
            return Some(Progress::NeedsNode {
                pushed,
                last_capacity: last.map_or(0, Node::capacity),
                streak: last.map_or(0, |_| seat.streak.get()),
            });
        };
        let values = &attempt.values[..attempt.values.len().min(blank.node().capacity())];
        blank.start_with(pushed, values);
        let new = blank.node().as_ptr();
        let linked = match last {
            Some(last) => last.append(new),
            // Partner: the load in `sit_at_head`. SeqCst for the reason given at `Node::publish`.
            None => (self.head)
                .compare_exchange(
                    Tagged::null(),
                    Tagged::new(new.as_ptr(), 0),
                    SeqCst,
                    Relaxed,
                )
                .is_ok(),
        };
        if !linked {
            return None;
        }
        attempt.blank = None;
        seat.streak.saturating_add(values.len());
        self.move_tail(last.map(Node::as_ptr), new);
        Some(Progress::Published(values.len()))
    }

    /// Tries to give the attempt a blank node. False if it has to give up.
    #[cold]
    fn fetch_node(
        &self,
        attempt: &mut Attempt<'_, T>,
        pushed: usize,
        last: usize,
        streak: usize,
    ) -> bool {
        let backlog = distance(self.head.load(Relaxed).tag as usize, pushed);
        let capacity = Pool::<T>::SIZING.next_capacity(last, backlog, streak);
        let may_allocate = attempt.terms.may_allocate;
        match attempt.failed_search {
            // A search can miss nodes that move while it runs. It proves that the shelf is bare
            // only if the queue has not grown since.
            Some((searched_at, pinned)) if searched_at == pushed => {
                attempt.blank = may_allocate.then(|| self.pool.allocate(capacity, pinned));
                return may_allocate;
            }
            _ => match self.pool.search(
                &self.seating,
                if may_allocate { capacity } else { 0 },
                backlog,
            ) {
                Search::Found(blank) => attempt.blank = Some(blank),
                Search::Pinned(pinned) => attempt.failed_search = Some((pushed, pinned)),
            },
        }
        true
    }
}

impl<T> Attempt<'_, T> {
    /// How many items are known to fit once `pushed` have been pushed.
    fn room_at(&self, pushed: usize) -> usize {
        (self.terms.capacity.zip(self.popped)).map_or(0, |(capacity, popped)| {
            capacity.get().saturating_sub(distance(popped, pushed))
        })
    }
}
