//! How long a call may wait. One that has no time limit reads no clock here.

use std::time::{Duration, Instant};

pub(crate) use crate::sync::now;

/// How long a thread is prepared to wait.
#[derive(Clone, Copy, Debug)]
pub enum Timeout {
    /// Without limit.
    Forever,
    /// For this long, from when it starts to wait.
    For(Duration),
    /// Until this time.
    Until(Instant),
    /// Not at all.
    None,
}

impl Timeout {
    pub(crate) fn deadline(self) -> Deadline {
        match self {
            Self::Forever => Deadline::Never,
            Self::None | Self::For(Duration::ZERO) => Deadline::Passed,
            // A time beyond the clock's range never comes.
            Self::For(timeout) => now().checked_add(timeout).into(),
            Self::Until(time) => Deadline::At(time),
        }
    }
}

/// When a wait ends. The earlier of two is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    Passed,
    At(Instant),
    Never,
}

impl From<Option<Instant>> for Deadline {
    fn from(time: Option<Instant>) -> Self {
        time.map_or(Self::Never, Self::At)
    }
}

impl Deadline {
    pub(crate) fn time(self) -> Option<Instant> {
        match self {
            Self::At(time) => Some(time),
            _ => None,
        }
    }

    /// The time that is left, or `None` if there is no limit.
    pub(crate) fn remaining(self) -> Option<Duration> {
        match self {
            Self::Passed => Some(Duration::ZERO),
            Self::At(time) => Some(time.saturating_duration_since(now())),
            Self::Never => None,
        }
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }
}
