//! Waiting until another thread has gone to sleep.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

/// A thread, by its directory in `/proc` if it has one.
pub struct Thread(Option<PathBuf>);

impl Thread {
    pub fn current() -> Self {
        let directory = (cfg!(target_os = "linux") && !cfg!(miri)).then_some("/proc/thread-self");
        Self(directory.and_then(|link| fs::canonicalize(link).ok()))
    }

    /// Returns once the thread is asleep or has ended. Without `/proc` it can only allow some time.
    pub fn await_sleep(&self) {
        let Some(directory) = &self.0 else {
            return thread::sleep(Duration::from_millis(50));
        };
        // The state follows the name, which is in brackets: see proc_pid_stat(5).
        let is_asleep = |stat: String| stat.rsplit_once(") ").unwrap().1.starts_with('S');
        while !fs::read_to_string(directory.join("stat")).map_or(true, is_asleep) {
            thread::yield_now();
        }
    }
}

/// Starts a thread, and returns once `body` has blocked.
pub fn spawn_blocked<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, R> {
    let started = Arc::new(OnceLock::new());
    let identity = Arc::clone(&started);
    let handle = scope.spawn(move || {
        identity.get_or_init(Thread::current);
        body()
    });
    loop {
        match started.get() {
            Some(thread) => break thread.await_sleep(),
            None => thread::yield_now(),
        }
    }
    handle
}
