//! Counting items. Positions are counts, so no shared counter is needed.

use super::link::Link;
use super::seat::Sitting;
use super::seating::End;
use super::{Queue, distance};

impl<T> Queue<T> {
    /// The number of items that the queue held at some moment of the call.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter("abc".chars());
    /// assert_eq!(queue.len(), 3);
    /// ```
    pub fn len(&self) -> usize {
        // If one count is the same before and after the other is read, both held at that moment.
        let mut popped = self.popped();
        let mut pushed = self.pushed().0;
        loop {
            if std::mem::replace(&mut popped, self.popped()) == popped
                || std::mem::replace(&mut pushed, self.pushed().0) == pushed
            {
                return distance(popped, pushed);
            }
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.pushed().1 == Link::CLOSED
    }

    /// How many items had been pushed at some moment of the call, wrapping, and the link after them.
    fn pushed(&self) -> (usize, Link) {
        let find_end = |mut sitting: Sitting<'_, T>| {
            let next_link = &sitting.seat.run.next_link;
            while let Some(node) = self.tail_node(&mut sitting) {
                let (index, link) = node.end(next_link.get());
                next_link.set(index);
                if link != Link::SEALED || !self.pass_sealed(node) {
                    return (node.base().wrapping_add(index), link);
                }
                self.sit_at_tail(&mut sitting);
            }
            (0, Link::EMPTY)
        };
        // SAFETY: `find_end` only follows nodes.
        unsafe { self.seating.sit(End::Tail, find_end) }
    }
}
