//! Why a call was refused. Each error displays as it does in `concurrent-queue`.

use core::error::Error;
use core::fmt::{self, Debug, Display, Formatter};

/// Why a pop gave no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PopError {
    /// There is none now, but one may come.
    Empty,
    /// There is none, and the queue is closed.
    Closed,
}

impl PopError {
    /// Whether this is [`Empty`](Self::Empty).
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::Empty
    }

    /// Whether this is [`Closed`](Self::Closed).
    #[inline]
    pub fn is_closed(&self) -> bool {
        *self == Self::Closed
    }
}

/// Why a push was refused, and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PushError<T> {
    /// The queue is open, and at its capacity.
    Full(T),
    /// The queue is closed.
    Closed(T),
}

impl<T> PushError<T> {
    /// The value that was refused.
    pub fn into_inner(self) -> T {
        let (Self::Full(value) | Self::Closed(value)) = self;
        value
    }

    /// Whether this is [`Full`](Self::Full).
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full(_))
    }

    /// Whether this is [`Closed`](Self::Closed).
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closed(_))
    }
}

/// The value of a forced push that found the queue closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ForcePushError<T>(pub T);

impl<T> ForcePushError<T> {
    /// The value that was refused.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl Display for PopError {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(self, formatter)
    }
}

impl<T> Display for PushError<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.is_full() { "Full" } else { "Closed" })
    }
}

impl<T> Display for ForcePushError<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str("Closed")
    }
}

impl Error for PopError {}
impl<T: Debug> Error for PushError<T> {}
impl<T: Debug> Error for ForcePushError<T> {}
