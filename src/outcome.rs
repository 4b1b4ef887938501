//! What the calls of a closable queue come to, whichever of the two it is.

/// The result of a push.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pushed {
    Done,
    Full,
    Closed,
}

/// The result of a pop. As the error of a `Result` it is never `Done`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Popped {
    Done,
    Empty,
    /// Empty for good.
    Closed,
}

/// The result of reserving room for a push.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reserved {
    /// The caller must now use the reservation, or cancel it.
    Done,
    Full,
    Closed,
    /// The room went to another after the caller had laid claim to it. That claim may have turned
    /// a push away, so the caller wakes a waiting one, as after cancelling, and then tries again.
    Withdrawn,
}
