//! Reclamation in the background, and leaving it to the background.

use std::marker::PhantomData;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io, panic};

use super::domain::Domain;
use super::local;
use super::registry::Registry;
use crate::sys::nice;

/// A thread that [reclaims](Domain::reclaim) a domain at intervals, so that garbage below the
/// threshold does not linger. Dropping this reclaims once more, and joins the thread.
///
/// On Linux the thread runs at nice 19, even if a real-time thread starts it. A deleter that
/// panics there is reported by the panic hook, and the thread goes on.
///
/// ```
/// use hazq::hazard::{Atomic, Domain, Reclaimer};
///
/// let domain = Domain::new();
/// let reclaimer = Reclaimer::start(&domain)?;
/// let pose = Atomic::new_in([0.0; 6], &domain);
///
/// // On the real-time thread:
/// let _offload = domain.offload();
/// for step in 0..1000 {
///     pose.store([f64::from(step); 6]); // never scans, never drops an old pose
/// }
///
/// drop(reclaimer);
/// assert_eq!(domain.stats().pending, 0);
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "the thread stops when this is dropped"]
pub struct Reclaimer {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Reclaimer {
    /// Starts a thread that reclaims `domain` every 100 ms.
    pub fn start(domain: &Domain) -> io::Result<Self> {
        Self::with_period(domain, Duration::from_millis(100))
    }

    /// Starts a thread that reclaims `domain`, and rests for `period` in between.
    ///
    /// # Errors
    ///
    /// If `period` is zero, or the system cannot start a thread.
    pub fn with_period(domain: &Domain, period: Duration) -> io::Result<Self> {
        if period.is_zero() {
            let cause = "a reclaimer's period must not be zero";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        let domain = domain.clone();
        let (stop, stopped) = mpsc::channel();
        let run = move || {
            // At the inherited priority it still does its job.
            let _ = nice::lower_priority();
            let mut running = true;
            while running {
                running = stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout);
                let _ = panic::catch_unwind(|| domain.reclaim());
            }
        };
        let thread = thread::Builder::new().name("hazq-reclaimer".into());
        Ok(Self {
            stop,
            thread: Some(thread.spawn(run)?),
        })
    }
}

impl Drop for Reclaimer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        // A deleter on that very thread may be what drops us.
        let is_another = |it: &JoinHandle<()>| it.thread().id() != thread::current().id();
        if let Some(thread) = self.thread.take().filter(is_another) {
            // The panic hook has reported any deleter that panicked.
            let _ = thread.join();
        }
    }
}

/// While this lives, its thread leaves scans to a [`Reclaimer`]. From [`Domain::offload`].
#[must_use = "the thread scans again when this is dropped"]
pub struct Offload<'domain> {
    registry: &'domain Registry,
    not_send: PhantomData<*mut ()>,
}

impl<'domain> Offload<'domain> {
    /// The most that is allocated ahead, should the hard cap be set out of reach.
    const MOST_RESERVED: usize = 1 << 20;

    pub(super) fn new(registry: &'domain Registry) -> Self {
        local::with_record(registry, |owner| {
            owner.reserve(registry.options.offloaded_limit().min(Self::MOST_RESERVED));
            owner.with_ledger(|ledger| ledger.offloads += 1);
        });
        Self {
            registry,
            not_send: PhantomData,
        }
    }
}

impl Drop for Offload<'_> {
    fn drop(&mut self) {
        local::with_record(self.registry, |owner| {
            // In a thread-local's destructor, this may be another record than the one marked.
            owner.with_ledger(|ledger| ledger.offloads = ledger.offloads.saturating_sub(1));
        });
    }
}

impl fmt::Debug for Offload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offload").finish_non_exhaustive()
    }
}
