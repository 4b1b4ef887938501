//! Why a job was not accepted.

use std::error::Error;
use std::{fmt, io};

use sync_wrapper::SyncWrapper;

/// Why a job was not accepted.
pub(crate) type Refusal = ScheduleError<()>;

/// A job was not accepted. Each variant hands its closure or value back.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScheduleError<F> {
    /// As many jobs are pending as the capacity allows.
    Full(F),
    /// The scheduler has been shut down.
    ShutDown(F),
    /// A fixed rate was given a period of zero.
    ZeroPeriod(F),
    /// The caller is a forked child, and the scheduler or the timers belong to its parent.
    Forked(F),
}

impl<F> ScheduleError<F> {
    /// The closure or value that was not accepted.
    pub fn into_inner(self) -> F {
        let (Self::Full(job) | Self::ShutDown(job) | Self::ZeroPeriod(job) | Self::Forked(job)) =
            self;
        job
    }

    /// The same error without the closure, so that it can be stored or sent anywhere.
    pub fn reason(&self) -> ScheduleError<()> {
        self.with(())
    }

    /// The same error around another job.
    pub(crate) fn with<G>(&self, job: G) -> ScheduleError<G> {
        match self {
            Self::Full(_) => ScheduleError::Full(job),
            Self::ShutDown(_) => ScheduleError::ShutDown(job),
            Self::ZeroPeriod(_) => ScheduleError::ZeroPeriod(job),
            Self::Forked(_) => ScheduleError::Forked(job),
        }
    }

    /// The same error around a closure made from this one's. That is given exclusive access to the
    /// original, and so is `Sync` whatever the original is.
    #[cold]
    pub(crate) fn map_exclusive<G>(
        self,
        wrap: impl FnOnce(SyncWrapper<F>) -> G,
    ) -> ScheduleError<G> {
        self.reason()
            .with(wrap(SyncWrapper::new(self.into_inner())))
    }
}

impl<F> fmt::Debug for ScheduleError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::ShutDown(_) => "ShutDown(..)",
            Self::ZeroPeriod(_) => "ZeroPeriod(..)",
            Self::Forked(_) => "Forked(..)",
        })
    }
}

impl<F> fmt::Display for ScheduleError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the scheduler is full",
            Self::ShutDown(_) => "the scheduler has been shut down",
            Self::ZeroPeriod(_) => "a period must be longer than zero",
            Self::Forked(_) => "the scheduler belongs to the process that this one was forked from",
        })
    }
}

impl<F> Error for ScheduleError<F> {}

/// Drops the closure. The kinds are `WouldBlock`, `BrokenPipe`, `InvalidInput` and `Unsupported`.
impl<F> From<ScheduleError<F>> for io::Error {
    fn from(error: ScheduleError<F>) -> Self {
        let kind = match error {
            ScheduleError::Full(_) => io::ErrorKind::WouldBlock,
            ScheduleError::ShutDown(_) => io::ErrorKind::BrokenPipe,
            ScheduleError::ZeroPeriod(_) => io::ErrorKind::InvalidInput,
            ScheduleError::Forked(_) => io::ErrorKind::Unsupported,
        };
        Self::new(kind, error.reason())
    }
}
