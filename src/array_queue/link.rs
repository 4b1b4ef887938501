//! The bits of a link and of a position.
//!
//! ```text
//!            high bits   17 or more   1        3
//! link:      lap       | cell       | closed | state
//! position:  lap       | slot       | 0      | 0
//! ```
//!
//! So a position is also the link that a push hopes to find there: `Free`, with the slot's own cell.
//!
//! Laps wrap, and are only ever compared for equality. A stalled call could mistake one for another
//! only if it slept through an exact multiple of 2^43 or more pushes.

const STATE: u64 = 0b0111;
const CLOSED: u64 = 0b1000;
const INDEX_SHIFT: u32 = 4;

/// How many cells a link can name beyond those that were allocated up front.
const EXTRA_CELLS: u64 = 1 << 16;

/// The fewest bits that a lap may have. A ring that leaves fewer would not fit any memory.
const LAP_BITS: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its cell is vacant, and any push may have it.
    Free = 0,
    /// A push holds its cell.
    Writing = 1,
    /// Its cell has the item of this position.
    Full = 2,
    /// The pop of the lap before holds its cell.
    Reading = 3,
    /// It has no cell. The cell's bits count the reservations that have changed it in this lap.
    Bare = 4,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RingLink(pub(super) u64);

impl RingLink {
    /// Free in the first lap.
    pub(super) const fn initial(cell: usize) -> Self {
        Self((cell as u64) << INDEX_SHIFT)
    }

    #[inline]
    pub(super) fn state(self) -> State {
        match self.0 & STATE {
            0 => State::Free,
            1 => State::Writing,
            2 => State::Full,
            3 => State::Reading,
            _ => State::Bare,
        }
    }

    #[inline]
    pub(super) fn with_state(self, state: State) -> Self {
        Self(self.0 & !STATE | state as u64)
    }

    #[inline]
    pub(super) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    pub(super) fn closed(self) -> Self {
        Self(self.0 | CLOSED)
    }
}

/// A lap, and the index of a slot, which is always below the capacity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position(pub(super) u64);

impl Position {
    /// The link at this position while it is open, in `state`, and names the slot's own cell.
    #[inline(always)]
    pub(super) fn home(self, state: State) -> RingLink {
        RingLink(self.0 | state as u64)
    }
}

/// The arithmetic of one ring, whose size decides where the lap's bits start.
pub(super) struct Laps {
    pub(super) capacity: usize,
    /// Every bit below the lap.
    low_bits: u64,
    one_lap: u64,
    /// The last position of the first lap.
    last_slot: u64,
}

impl Laps {
    /// Returns `None` if a link cannot name that many `cells`.
    #[inline]
    pub(super) fn new(capacity: usize, cells: usize) -> Option<Self> {
        let names = (cells as u64).checked_add(EXTRA_CELLS)?;
        let lap_bits = names.leading_zeros().checked_sub(INDEX_SHIFT)?;
        (lap_bits >= LAP_BITS).then(|| Self {
            capacity,
            low_bits: u64::MAX >> lap_bits,
            one_lap: 1 << (u64::BITS - lap_bits),
            last_slot: RingLink::initial(capacity - 1).0,
        })
    }

    #[inline(always)]
    pub(super) fn slot(&self, position: Position) -> usize {
        ((position.0 & self.low_bits) >> INDEX_SHIFT) as usize
    }

    #[inline]
    pub(super) fn cell(&self, link: RingLink) -> usize {
        self.slot(Position(link.0))
    }

    #[inline]
    pub(super) fn can_name(&self, cell: usize) -> bool {
        self.cell(RingLink::initial(cell)) == cell
    }

    /// `link`, naming `cell` instead. An index that is too large wraps.
    #[inline]
    pub(super) fn with_cell(&self, link: RingLink, cell: usize) -> RingLink {
        let cell_bits = self.low_bits & !(CLOSED | STATE);
        RingLink(link.0 & !cell_bits | RingLink::initial(cell).0 & cell_bits)
    }

    #[inline]
    pub(super) fn next_lap(&self, link: RingLink) -> RingLink {
        RingLink(link.0.wrapping_add(self.one_lap))
    }

    #[inline(always)]
    pub(super) fn lap_after(&self, position: Position) -> Position {
        Position(position.0.wrapping_add(self.one_lap))
    }

    #[inline(always)]
    pub(super) fn next(&self, position: Position) -> Position {
        Position(match position.0 & self.low_bits == self.last_slot {
            true => (position.0 | self.low_bits).wrapping_add(1),
            false => position.0 + (1 << INDEX_SHIFT),
        })
    }

    #[inline]
    pub(super) fn in_same_lap(&self, link: RingLink, position: Position) -> bool {
        link.0 ^ position.0 <= self.low_bits
    }

    /// The position in the slot of `position` and the lap of `link`.
    #[inline]
    pub(super) fn in_lap_of(&self, link: RingLink, position: Position) -> Position {
        Position(link.0 & !self.low_bits | position.0 & self.low_bits)
    }

    #[inline]
    pub(super) fn lap_before(&self, position: Position) -> Position {
        Position(position.0.wrapping_sub(self.one_lap))
    }

    /// The position `steps` further on, which are at most the capacity.
    #[inline]
    pub(super) fn advance(&self, position: Position, steps: usize) -> Position {
        let further = position.0.wrapping_add((steps as u64) << INDEX_SHIFT);
        if steps < self.capacity - self.slot(position) {
            return Position(further);
        }
        let unused = self.one_lap - ((self.capacity as u64) << INDEX_SHIFT);
        Position(further.wrapping_add(unused))
    }

    /// The number of positions before this one.
    #[inline]
    pub(super) fn ordinal(&self, position: Position) -> u64 {
        let lap = position.0 >> self.low_bits.trailing_ones();
        lap * self.capacity as u64 + self.slot(position) as u64
    }

    /// The number of steps from `head` to `tail`, which is at most the capacity.
    pub(super) fn distance(&self, head: Position, tail: Position) -> usize {
        if self.in_same_lap(head.home(State::Free), tail) {
            self.slot(tail) - self.slot(head)
        } else {
            self.capacity - self.slot(head) + self.slot(tail)
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_last_lap_leads_to_the_first() {
        let laps = Laps::new(3, 11).unwrap();
        let last = laps.advance(laps.lap_before(Position(0)), 2);
        assert_eq!(laps.slot(last), 2);
        assert!(laps.advance(last, 1) == Position(0));
        assert_eq!(laps.distance(last, laps.advance(last, 3)), 3);

        let taken = laps.next_lap(last.home(State::Reading).closed());
        assert!(taken == laps.advance(last, 3).home(State::Reading).closed());
        assert!(laps.in_same_lap(taken, Position(0)));
    }

    #[test]
    fn each_step_raises_the_ordinal_by_one() {
        for capacity in [1, 3, 16] {
            let laps = Laps::new(capacity, capacity + 8).unwrap();
            (0..100).fold(Position(0), |position, ordinal| {
                assert!(laps.next(position) == laps.advance(position, 1));
                assert_eq!(laps.ordinal(position), ordinal);
                laps.advance(position, 1)
            });
        }
    }

    #[test]
    fn a_link_names_every_cell_and_the_extra_ones() {
        for cells in [2, 9, 65_535, 65_536, 1 << 30] {
            let laps = Laps::new(1, cells).unwrap();
            let last = cells + EXTRA_CELLS as usize - 1;
            assert!(laps.can_name(last) && !laps.can_name(2 * last + 2));
            let link = laps.with_cell(RingLink(u64::MAX), last);
            assert_eq!(laps.cell(link), last);
            assert!(link.is_closed() && laps.in_same_lap(link, Position(u64::MAX)));
        }
    }
}
