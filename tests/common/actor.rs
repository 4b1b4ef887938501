//! Threads that do as they are told, and sleep in between.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, Scope, ScopedJoinHandle};

type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// A thread that lives until this is dropped.
pub struct Actor<'scope> {
    jobs: SyncSender<Job<'scope>>,
    thread: ScopedJoinHandle<'scope, ()>,
}

impl<'scope> Actor<'scope> {
    /// Returns once the thread has started.
    pub fn spawn(scope: &'scope Scope<'scope, '_>) -> Self {
        let (jobs, inbox) = mpsc::sync_channel::<Job>(1);
        let thread = thread::Builder::new()
            .stack_size(256 << 10)
            .spawn_scoped(scope, || inbox.into_iter().for_each(|job| job()))
            .unwrap();
        let actor = Self { jobs, thread };
        actor.run(|| ());
        actor
    }

    /// Runs `job` on the thread, and waits for it.
    pub fn run<R: Send + 'scope>(&self, job: impl FnOnce() -> R + Send + 'scope) -> R {
        let (reply, replied) = mpsc::sync_channel(1);
        let job = move || reply.send(job()).unwrap();
        self.jobs.send(Box::new(job)).unwrap();
        replied.recv().expect("the job panicked")
    }

    /// Returns once the thread has exited, and its thread-locals have been destroyed.
    pub fn exit(self) {
        drop(self.jobs);
        self.thread
            .join()
            .unwrap_or_else(|panic| resume_unwind(panic));
    }
}
