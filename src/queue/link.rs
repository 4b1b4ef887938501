//! The two words that order a node's items: links, and the position that consumers move along them.

use core::ops::Range;

use crate::outcome::Popped;

/// One entry of a node's order. It is written once, by the operation that publishes it.
///
/// | cells | first | meaning |
/// |---|---|---|
/// | 0 | 0 | [`EMPTY`](Self::EMPTY): the queue ends here, for now |
/// | 0 | 1 | [`SEALED`](Self::SEALED): the queue goes on in the next node |
/// | 0 | 2 | [`CLOSED`](Self::CLOSED): the queue ends here for good |
/// | n | c | the next n items are in cells `c..c + n` |
///
/// A link of n items is followed by n - 1 unused ones, so a link's index is also the number of
/// items that the node holds before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeLink(pub(super) u32);

impl NodeLink {
    pub(super) const EMPTY: Self = Self(0);
    pub(super) const SEALED: Self = Self(1);
    pub(super) const CLOSED: Self = Self(2);

    #[inline(always)]
    pub(super) fn to_cells(first: usize, count: usize) -> Self {
        Self(pack(count, first))
    }

    /// How many items this link publishes.
    #[inline(always)]
    pub(super) fn count(self) -> usize {
        high(self.0)
    }

    /// The cell, if this link publishes just one.
    #[inline(always)]
    pub(super) fn only_cell(self) -> Option<usize> {
        let cell = self.0.wrapping_sub(const { pack(1, 0) });
        match high(cell) {
            0 => Some(cell as usize),
            _ => None,
        }
    }

    /// What a pop comes to if it finds this link at `taken`, and no later node.
    #[inline]
    pub(super) fn outcome(self) -> Popped {
        match self {
            Self::EMPTY | Self::SEALED => Popped::Empty,
            Self::CLOSED => Popped::Closed,
            _ => Popped::Done,
        }
    }
}

/// An item's place in a node: a link, and an offset into that link's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position(pub(super) u32);

impl Position {
    #[inline(always)]
    pub(super) fn link_index(self) -> usize {
        low(self.0)
    }

    /// How many of the node's items lie before this one.
    #[inline(always)]
    pub(super) fn items_before(self) -> usize {
        low(self.0) + high(self.0)
    }

    /// The position after this one, given that its link has only one cell.
    #[inline(always)]
    pub(super) fn next_link(self) -> Self {
        Self(self.0 + 1)
    }

    /// Steps over up to `most` items of `link`, which is the one at this position. Returns their
    /// cells and the position after them.
    #[inline(always)]
    pub(super) fn advance(self, link: NodeLink, most: usize) -> (Range<usize>, Self) {
        let (offset, count) = (high(self.0), high(link.0));
        let (first, left) = (low(link.0) + offset, count - offset);
        if left <= most {
            (first..first + left, Self((low(self.0) + count) as u32))
        } else {
            (first..first + most, Self(self.0 + pack(most, 0)))
        }
    }
}

#[inline(always)]
const fn pack(high: usize, low: usize) -> u32 {
    debug_assert!(high | low <= u16::MAX as usize);
    ((high << 16) + low) as u32
}

#[inline(always)]
fn high(word: u32) -> usize {
    (word >> 16) as usize
}

#[inline(always)]
fn low(word: u32) -> usize {
    word as u16 as usize
}
