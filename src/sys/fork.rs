//! Telling a forked child from its parent, without a system call.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// Differs between a process and each of its ancestors. It changes only in a new child, which has
/// one thread.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// The process that made an object. A forked child has a copy of the object's memory and shares its
/// descriptors, but has none of its threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) fn this_process() -> Self {
        #[cfg(all(unix, not(miri)))]
        count_forks();
        Self(GENERATION.load(Relaxed))
    }

    /// Whether the caller is a forked child, or a later descendant.
    #[inline]
    pub(crate) fn has_forked(self) -> bool {
        GENERATION.load(Relaxed) != self.0
    }
}

#[cfg(all(unix, not(miri)))]
fn count_forks() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handler is async-signal-safe, as the child of a threaded process requires.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(status, 0, "no memory to register a fork handler");
    });
}
