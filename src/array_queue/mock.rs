//! What stands in for the ring in a dependent's loom model. See `crate::mock`.

use core::alloc::Layout;

use super::push::Mode;
use super::{Popped, Pushed, Reserved};
use crate::mock::{Bytes, EVERYTHING, Fifo, Room};

/// Its methods mean what the real ones do, and ask the same of their callers.
pub(crate) struct RawRing {
    fifo: Fifo,
    item: Layout,
    /// The cell that `pop_unshared` last lent out.
    lent: Option<Bytes>,
}

pub(super) struct Taken {
    pub(super) cell: *mut u8,
    _owner: Bytes,
}

impl RawRing {
    #[track_caller]
    pub(super) fn new(capacity: usize, _threads: usize, item: Layout) -> Self {
        assert!(capacity != 0, "capacity must be non-zero");
        let fifo = Fifo::new(Some(capacity));
        Self {
            fifo,
            item,
            lent: None,
        }
    }

    pub(super) unsafe fn push<T>(&self, mode: Mode<'_>, item: &mut T) -> Pushed {
        let item = core::ptr::from_mut(item).cast();
        let room = match mode {
            Mode::Ordinary => Room::Free,
            Mode::Reserved => Room::Below(self.capacity()),
            Mode::Forced(_) => Room::Forced,
        };
        // SAFETY: `item` is a reference to one of this ring's items.
        unsafe {
            match (
                self.fifo.push(Bytes::copy_of(item, self.item), room, 0),
                mode,
            ) {
                (Err(refused), _) => return refused,
                (Ok(Some(oldest)), Mode::Forced(displaced)) => {
                    oldest.move_to(item);
                    *displaced = true;
                }
                (Ok(_), _) => {}
            }
        }
        Pushed::Done
    }

    #[allow(clippy::extra_unused_type_parameters, reason = "as in the real one")]
    pub(super) fn take<T>(&self) -> Result<Taken, Popped> {
        let mut bytes = self.fifo.pop(EVERYTHING)?;
        Ok(Taken {
            cell: bytes.start(),
            _owner: bytes,
        })
    }

    pub(super) fn push_unshared(&mut self) -> Option<*mut u8> {
        let mut bytes = Bytes::vacant(self.item);
        let cell = bytes.start();
        self.fifo.push(bytes, Room::Free, 0).is_ok().then_some(cell)
    }

    pub(super) fn pop_unshared(&mut self) -> Option<*mut u8> {
        Some(self.lent.insert(self.fifo.pop_unshared()?).start())
    }

    pub(crate) fn reserve(&self) -> Reserved {
        self.fifo.reserve(true)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.fifo.reserve(false) != Reserved::Full
    }

    pub(super) fn is_overcommitted(&self) -> bool {
        !self.has_room()
    }

    pub(crate) fn can_pop(&self) -> bool {
        self.fifo.peek(EVERYTHING) != Err(Popped::Empty)
    }

    pub(crate) fn len(&self) -> usize {
        self.fifo.len(EVERYTHING)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fifo.peek(EVERYTHING).is_err()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.fifo.capacity.expect("it is bounded")
    }
}

/// For `close`, `is_closed`, `cancel_reservation` and `popped`.
impl core::ops::Deref for RawRing {
    type Target = Fifo;

    fn deref(&self) -> &Fifo {
        &self.fifo
    }
}
