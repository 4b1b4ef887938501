//! What the integration tests share.

#![cfg(not(loom))]
#![allow(missing_docs, missing_debug_implementations)]

pub mod access;
pub mod actor;
pub mod heap;

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

/// Aborts the process unless it is dropped in time, so that a hang is a named failure.
#[must_use]
pub struct Watchdog(Arc<(Mutex<bool>, Condvar)>);

impl Drop for Watchdog {
    fn drop(&mut self) {
        let (watching, changed) = &*self.0;
        *watching.lock().unwrap() = false;
        changed.notify_all();
    }
}

/// Starts a watchdog for the calling test. Once this returns, its thread allocates nothing.
pub fn watchdog() -> Watchdog {
    const LIMIT: Duration = Duration::from_secs(100);
    let test = test_name();
    let shared = Arc::new((Mutex::new(false), Condvar::new()));
    let watchdog = Watchdog(Arc::clone(&shared));
    thread::spawn(move || {
        let (watching, changed) = &*shared;
        let mut watching = watching.lock().unwrap();
        *watching = true;
        changed.notify_all();
        let outcome = changed.wait_timeout_while(watching, LIMIT, |watching| *watching);
        if outcome.unwrap().1.timed_out() {
            // Not `eprintln!`: the harness would capture that, and lose it in the abort.
            let _ = writeln!(std::io::stderr(), "{test} still runs after {LIMIT:?}");
            std::process::abort();
        }
    });
    let (watching, changed) = &*watchdog.0;
    drop(changed.wait_while(watching.lock().unwrap(), |watching| !*watching));
    watchdog
}

/// Runs the calling test again in a process of its own, under a watchdog. For tests that measure
/// or change the whole process: its heap, threads, descriptors, limits or privileges.
pub fn isolated(body: impl FnOnce()) {
    const MARKER: &str = "HAZQ_ISOLATED_TEST";
    let test = test_name();
    if std::env::var_os(MARKER).is_some() {
        let _watchdog = watchdog();
        return body();
    }
    // An emulator that runs this binary has to run the child too.
    let runner = std::env::var("HAZQ_TEST_RUNNER").unwrap_or_default();
    let mut words = runner
        .split_whitespace()
        .map(Into::into)
        .collect::<Vec<_>>();
    words.push(std::env::current_exe().unwrap());
    let output = Command::new(&words[0])
        .args(&words[1..])
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env(MARKER, "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    print!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{test}: {}", output.status);
    assert!(stdout.contains("1 passed"), "{test} did not run");
}

/// Runs `body` in a forked child, and fails if it panics. Call it from an [`isolated`] test.
#[cfg(target_os = "linux")]
pub fn in_forked_child(body: impl FnOnce()) {
    // SAFETY: no other test runs in this process, so no thread holds a lock that the child needs.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        // SAFETY: the call takes no pointer. It stands in for the watchdog's thread.
        unsafe { libc::alarm(30) };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        // SAFETY: the call takes no pointer.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the child failed");
}

fn test_name() -> String {
    thread::current().name().unwrap_or("a test").to_owned()
}

/// Counts the drops of the tokens that it hands out.
#[derive(Clone, Debug, Default)]
pub struct Drops(Arc<AtomicUsize>);

impl Drops {
    pub fn token(&self) -> Token {
        Token(self.clone())
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// A value whose drop is counted by [`Drops`].
#[derive(Debug)]
pub struct Token(Drops);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, SeqCst);
    }
}
