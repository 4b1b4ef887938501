//! The two queues as the channel uses them.

use std::mem::MaybeUninit;

use super::Queue;
use super::fifo::{EVERYTHING, Fifo, Room};
use crate::array_queue::{Popped, Pushed, Reserved};
use crate::queue::Vacant;

pub(crate) struct Ring<T>(Fifo<T>);

impl<T> Ring<T> {
    pub(crate) const DEFAULT_THREADS: usize = super::ArrayQueue::<T>::DEFAULT_THREADS;

    pub(crate) fn new(capacity: usize, _threads: usize) -> Self {
        Self(Fifo::new(Some(capacity)))
    }

    pub(crate) fn offer(&self, unsent: &mut Option<T>) -> Pushed {
        self.0.push(unsent, Room::Free, 0)
    }

    pub(crate) fn offer_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        self.0.push(unsent, Room::Reserved, 0)
    }

    pub(crate) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        self.0.push(unsent, Room::Forced, 0)
    }

    pub(crate) fn pop_into(&self, received: &mut Option<T>) -> Popped {
        let popped = self.pop().map(|message| *received = Some(message));
        popped.err().unwrap_or(Popped::Done)
    }

    pub(crate) fn pop(&self) -> Result<T, Popped> {
        self.0.pop(EVERYTHING)
    }

    pub(crate) fn reserve(&self) -> Reserved {
        self.0.reserve(true)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.0.reserve(false) != Reserved::Full
    }

    pub(crate) fn can_pop(&self) -> bool {
        self.0.can_pop()
    }

    pub(crate) fn cancel_reservation(&self) {
        self.0.cancel_reservation();
    }

    pub(crate) fn close(&self) -> bool {
        self.0.close()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len(EVERYTHING)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty(EVERYTHING)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.0.capacity.expect("it is bounded")
    }

    pub(crate) fn popped(&self) -> u64 {
        self.0.popped() as u64
    }
}

impl<T> Queue<T> {
    pub(crate) fn push_unless_closed(&self, value: T) -> Result<(), T> {
        self.fifo.offer(value, Room::Free, 0).map_or(Ok(()), Err)
    }

    /// # Safety
    /// The values are initialised, and the caller gives up those that are pushed.
    pub(crate) unsafe fn push_slice(&self, values: &[MaybeUninit<T>]) -> usize {
        let pushed = values.iter().map_while(|value| {
            // SAFETY: the caller's promise, and a copy that is refused is forgotten.
            let value = unsafe { value.assume_init_read() };
            (self.push_unless_closed(value).map_err(std::mem::forget)).ok()
        });
        pushed.count()
    }

    pub(crate) fn pop_or_reason(&self) -> Result<T, Vacant> {
        self.fifo.pop(EVERYTHING).map_err(|reason| match reason {
            Popped::Closed => Vacant::Closed,
            _ => Vacant::Empty,
        })
    }

    pub(crate) fn close(&self) -> bool {
        self.fifo.close()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.fifo.is_closed()
    }

    pub(crate) fn can_pop(&self) -> bool {
        self.fifo.can_pop()
    }

    pub(crate) fn popped(&self) -> usize {
        self.fifo.popped()
    }
}
