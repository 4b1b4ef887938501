//! What stands in for the list in a dependent's loom model. See `crate::mock`.

use core::alloc::Layout;
use core::sync::atomic::Ordering::Relaxed;

use super::Popped;
use super::access::{Caller, Leases};
use super::link::NodeLink;
use super::list::End;
use super::pop::Front;
use super::sizing::Sizing;
use crate::mock::{Bytes, Counter, EVERYTHING, Fifo, Room, View};

/// Its methods mean what the real ones do, and ask the same of their callers. Every call takes the
/// slow path.
pub(super) struct List {
    fifo: Fifo,
    item_size: usize,
    /// `try_push` succeeds only as far as it is promised to.
    preallocated: usize,
    /// Real ones, whose cursors never reach a node. Only a sole handle calls with one.
    pub(super) leases: Leases,
    /// A sole producer's push is a plain store, which another thread may not see yet. Loom decides
    /// how stale a load of this count is, and so how many of those pushes a call sees.
    sole_pushes: Option<Counter>,
}

impl List {
    pub(super) const fn new(sizing: Sizing) -> Self {
        Self::with_capacity(sizing, 0, 0)
    }

    pub(super) const fn with_capacity(sizing: Sizing, items: usize, _threads: usize) -> Self {
        Self {
            fifo: Fifo::new(None),
            item_size: sizing.item_size,
            preallocated: items,
            leases: Leases::new(),
            sole_pushes: None,
        }
    }

    pub(super) fn turn_to_handles(&mut self) {
        // Preallocated, so that a `try_push` can be sole too.
        self.leases = Leases::preallocated(1, 0);
        self.sole_pushes = Some(Counter::new(0));
    }

    pub(super) unsafe fn move_to_back(&self, _: Caller<'_>) -> (usize, NodeLink) {
        (0, NodeLink::EMPTY)
    }

    fn view(&self) -> View {
        // A load while there is nothing to hide would multiply the schedules of a polling loop.
        let pushes = self.sole_pushes.as_ref().filter(|_| self.fifo.can_hide());
        pushes.map_or(EVERYTHING, |pushes| pushes.load(Relaxed))
    }

    pub(super) unsafe fn push(
        &self,
        by: Caller<'_>,
        items: *const u8,
        count: usize,
    ) -> Option<usize> {
        if count == 0 {
            return self.fifo.close().then_some(0);
        }
        let room = match by.may_allocate {
            true => Room::Free,
            false => Room::Below(self.preallocated),
        };
        let pushes = self.sole_pushes.as_ref().filter(|_| by.lease.is_some());
        let needs = pushes.map_or(0, |pushes| pushes.fetch_add(1, Relaxed) + 1);
        let layout = Layout::array::<u8>(self.item_size).expect("it is the size of a type");
        // SAFETY: there is at least one item.
        let item = unsafe { Bytes::copy_of(items, layout) };
        self.fifo.push(item, room, needs).is_ok().then_some(1)
    }

    pub(super) unsafe fn pop(&self, _: Caller<'_>, out: *mut u8, _: usize) -> Front {
        // SAFETY: there is room for at least one item.
        let link = link_for((self.fifo.pop(self.view())).map(|item| unsafe { item.move_to(out) }));
        Front {
            link,
            popped: 0,
            moved: link.count(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.fifo.len(self.view())
    }

    /// Only the front's count is ever read.
    pub(super) fn count(&self, end: End) -> (usize, NodeLink) {
        let link = match end {
            End::Front => link_for(self.fifo.peek(self.view())),
            End::Back if self.fifo.is_closed() => NodeLink::CLOSED,
            End::Back => NodeLink::EMPTY,
        };
        (self.fifo.popped(), link)
    }

    pub(super) fn thread_at(&self, _: End) -> Caller<'_> {
        Caller::GUEST
    }

    pub(super) unsafe fn push_as_guest<T>(&self, _: *const T, _: bool) -> bool {
        false
    }

    pub(super) unsafe fn push_exclusively<T>(&mut self, _: *const T) -> bool {
        false
    }

    pub(super) unsafe fn pop_as_guest<T>(&self, _: *mut T) -> Option<Popped> {
        None
    }

    pub(super) unsafe fn pop_exclusively<T>(&mut self, out: *mut T) -> Option<Popped> {
        let Some(item) = self.fifo.pop_unshared() else {
            return Some(Popped::Empty);
        };
        // SAFETY: there is room for an item.
        unsafe { item.move_to(out.cast()) };
        Some(Popped::Done)
    }
}

/// The link at which a real pop gives this answer.
fn link_for(answer: Result<(), Popped>) -> NodeLink {
    match answer {
        Ok(()) => NodeLink::to_cells(0, 1),
        Err(Popped::Closed) => NodeLink::CLOSED,
        Err(_) => NodeLink::EMPTY,
    }
}
