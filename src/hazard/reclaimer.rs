//! Reclamation in the background.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, panic};

use super::domain::Domain;
use crate::sys::fork::Origin;
use crate::sys::nice;

/// A thread that [reclaims](Domain::reclaim) a domain at intervals, so that garbage below the
/// threshold does not linger. Dropping this reclaims once more, and joins the thread.
///
/// On Linux the thread runs at nice 19, even if a real-time thread starts it. A deleter that
/// panics there is reported by the panic hook, and the thread goes on. A forked child has no such
/// thread, and dropping this there does nothing.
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
    /// The thread stops when the sender is dropped.
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    origin: Origin,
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
            // At the ordinary priority it still does its job.
            let _ = nice::lower_priority();
            let mut running = true;
            while running {
                running = stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout);
                let _ = panic::catch_unwind(|| domain.reclaim());
            }
        };
        let thread = thread::Builder::new().name("hazq-reclaimer".into());
        let thread = thread.spawn(run)?;
        nice::release(&thread);
        Ok(Self {
            origin: Origin::this_process(),
            running: Some((stop, thread)),
        })
    }
}

impl Drop for Reclaimer {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.running.take() else {
            return;
        };
        if self.origin.has_forked() {
            // The parent's thread may have held the channel's lock, and its handle names nothing.
            return mem::forget((stop, thread));
        }
        drop(stop);
        // A deleter on that very thread may be what drops us.
        if thread.thread().id() != thread::current().id() {
            // The panic hook has reported any deleter that panicked.
            let _ = thread.join();
        }
    }
}
