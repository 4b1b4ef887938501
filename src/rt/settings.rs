//! What is in force on a thread, as the kernel tells it.

use std::time::Duration;
use std::{fmt, io};

use super::{Error, Setting};
use crate::sys::sched;

/// A scheduling policy, with its priority. Priorities run from 1 (lowest) to 99.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// `SCHED_OTHER`: ordinary time sharing.
    Normal,
    /// `SCHED_FIFO`: runs until it blocks or a higher priority is ready.
    Fifo(u8),
    /// `SCHED_RR`: as `Fifo`, but takes turns with threads of the same priority.
    RoundRobin(u8),
    /// Another policy, such as `SCHED_BATCH`, by the kernel's number.
    Other(i32),
}

impl Policy {
    /// Whether this is `SCHED_FIFO` or `SCHED_RR`.
    pub fn is_real_time(self) -> bool {
        matches!(self, Self::Fifo(_) | Self::RoundRobin(_))
    }

    pub(crate) fn current() -> io::Result<Self> {
        Ok(match sched::policy()? {
            (sched::SCHED_OTHER, _) => Self::Normal,
            (sched::SCHED_FIFO, priority) => Self::Fifo(priority as u8),
            (sched::SCHED_RR, priority) => Self::RoundRobin(priority as u8),
            (other, _) => Self::Other(other),
        })
    }

    /// Whether this has a higher priority than the calling thread.
    pub(super) fn is_promotion(self) -> bool {
        Self::current().is_ok_and(|current| self.to_raw().1 > current.to_raw().1)
    }

    /// The kernel's number for the policy, and the priority.
    pub(super) fn to_raw(self) -> (i32, i32) {
        match self {
            Self::Normal => (sched::SCHED_OTHER, 0),
            Self::Fifo(priority) => (sched::SCHED_FIFO, priority.into()),
            Self::RoundRobin(priority) => (sched::SCHED_RR, priority.into()),
            Self::Other(other) => (other, 0),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Normal => write!(f, "SCHED_OTHER"),
            Self::Fifo(priority) => write!(f, "SCHED_FIFO priority {priority}"),
            Self::RoundRobin(priority) => write!(f, "SCHED_RR priority {priority}"),
            Self::Other(other) => write!(f, "scheduling policy {other}"),
        }
    }
}

/// A thread's settings, read from the kernel. Off Linux only the name is read, and the rest are
/// those of an ordinary thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The name that `top` and `ps` show: at most 15 bytes.
    pub name: String,
    /// The scheduling policy and priority.
    pub policy: Policy,
    /// The CPUs that the thread may run on, in ascending order.
    pub cpus: Vec<usize>,
    /// How late the kernel may end a sleep. Zero for a real-time thread.
    pub timer_slack: Duration,
}

impl Settings {
    /// Reads the calling thread's settings.
    ///
    /// ```
    /// let settings = hazq::rt::Settings::current()?;
    /// assert!(!settings.cpus.is_empty());
    /// # Ok::<(), hazq::rt::Error>(())
    /// ```
    pub fn current() -> Result<Self, Error> {
        Self::read().map_err(|cause| Error::new(Setting::Thread, "read a thread's settings", cause))
    }

    fn read() -> io::Result<Self> {
        let policy = Policy::current()?;
        Ok(Self {
            name: sched::name()?,
            policy,
            cpus: sched::cpus()?,
            // Older kernels keep reporting a slack that they do not apply to real-time threads.
            timer_slack: if policy.is_real_time() {
                Duration::ZERO
            } else {
                sched::timer_slack()?
            },
        })
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "thread {:?}: {}, CPUs {:?}, timer slack {:?}",
            self.name, self.policy, self.cpus, self.timer_slack
        )
    }
}

/// What a best-effort set-up achieved. Displays as the settings, then a line for each refusal.
#[derive(Debug)]
#[must_use = "some settings may have been refused"]
#[non_exhaustive]
pub struct Report {
    /// What is in force.
    pub settings: Settings,
    /// What was asked for and did not take effect.
    pub refused: Vec<Error>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.settings)?;
        self.refused
            .iter()
            .try_for_each(|refusal| write!(f, "\n{refusal}"))
    }
}
