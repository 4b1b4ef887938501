//! What a refused setting looks like.

use std::{error, fmt, io};

/// The part of a real-time set-up that an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// The thread's name.
    Name,
    /// The scheduling policy and priority.
    Policy,
    /// The CPU affinity.
    Cpus,
    /// The timer slack.
    TimerSlack,
    /// The prefaulting of the stack.
    StackPrefault,
    /// The locking of the process's memory.
    MemoryLock,
    /// The thread itself, which could not be started or inspected.
    Thread,
}

/// A setting that did not take effect. Its message names the setting, the cause and the remedy.
pub struct Error {
    setting: Setting,
    attempt: String,
    cause: io::Error,
    remedy: Option<String>,
}

impl Error {
    /// `attempt` completes the sentence "cannot ...".
    pub(super) fn new(setting: Setting, attempt: impl Into<String>, cause: io::Error) -> Self {
        Self {
            setting,
            attempt: attempt.into(),
            cause,
            remedy: None,
        }
    }

    pub(super) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        // No remedy brings a setting that the platform lacks.
        self.remedy = (self.kind() != io::ErrorKind::Unsupported).then(|| remedy.into());
        self
    }

    /// Which setting was refused.
    pub fn setting(&self) -> Setting {
        self.setting
    }

    /// The kind of the cause, such as `PermissionDenied` or `InvalidInput`.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.attempt, self.cause)?;
        match &self.remedy {
            Some(remedy) => write!(f, "; {remedy}"),
            None => Ok(()),
        }
    }
}

/// Shows the message, since this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Error {
    /// The cause: an [`io::Error`], with the system's error number if the system refused.
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(&self.cause)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}

/// The error for a setting that makes no sense.
pub(crate) fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason.into())
}

/// Fails unless reading a setting back gave what was asked for.
pub(super) fn confirm(took_effect: bool) -> io::Result<()> {
    if took_effect {
        Ok(())
    } else {
        Err(io::Error::other("the system accepted it, to no effect"))
    }
}
