//! Loom models of the shipped code. Run them with `RUSTFLAGS="--cfg loom" cargo test`.
//!
//! Each part of the crate has a directory. The rest is what they run on:
//!
//! | file | job |
//! |---|---|
//! | `shim`, `threads`, `nodes` | the loom side of `src/sync.rs` |
//! | `schedules` | finds the schedules that loom misses, and skips those that it repeats |
//! | `litmus`, `unpruned` | check `shim` and `schedules` |
//! | `stacks` | spares loom its system calls |
//! | `mutant` | weakens one ordering for `scripts/mutate` |

mod array_queue;
#[cfg(feature = "broadcast")]
mod broadcast;
mod channel;
mod concurrent_queue;
#[cfg(feature = "hazard")]
mod hazard;
mod litmus;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod stacks;
#[cfg(feature = "timer")]
mod sys;
#[cfg(all(target_os = "linux", feature = "telemetry"))]
mod telemetry;
#[cfg(feature = "timer")]
mod timer;
mod unpruned;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::sync::{corrected, thread};

/// How much of the schedule space a model explores. Never capped by time or permutations, since
/// loom counts reaching such a cap as a pass.
#[derive(Clone, Copy)]
pub(crate) enum Depth {
    /// Every schedule. For two threads.
    Exhaustive,
    /// Every schedule with up to three preemptions. For three threads.
    ThreePreemptions,
    /// Up to two, or three if `HAZQ_DEEP_MODELS` is set. For two threads that take hundreds of steps.
    TwoPreemptions,
    /// With one, or two if `HAZQ_DEEP_MODELS` is set. For whole calls, whose parts have deeper models.
    OnePreemption,
}

impl Depth {
    fn builder(self) -> loom::model::Builder {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = match self {
            Self::Exhaustive => None,
            Self::OnePreemption => {
                Some(1 + usize::from(std::env::var_os("HAZQ_DEEP_MODELS").is_some()))
            }
            Self::TwoPreemptions if std::env::var_os("HAZQ_DEEP_MODELS").is_none() => Some(2),
            Self::TwoPreemptions | Self::ThreePreemptions => Some(3),
        };
        builder.max_duration = None;
        builder.max_permutations = None;
        builder.max_branches = 10_000;
        builder
    }
}

/// Explores `model` and returns each distinct value that it produced.
pub(crate) fn explore<R: Ord + Send + 'static>(
    depth: Depth,
    model: impl Fn() -> R + Send + Sync + 'static,
) -> BTreeSet<R> {
    let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&outcomes);
    // Repeats are skipped only with two threads. The first execution has none, and counts them.
    let skips_repeats = AtomicBool::new(matches!(depth, Depth::Exhaustive));
    depth.builder().check(move || {
        let outcome = corrected(skips_repeats.load(Relaxed), || thread::run_to_exit(&model));
        skips_repeats.fetch_and(thread::take_spawn_count() < 2, Relaxed);
        seen.lock().unwrap().insert(outcome);
    });
    std::mem::take(&mut *outcomes.lock().unwrap())
}

/// Asserts that `model` produces every one of the `legal` outcomes, and no other.
#[track_caller]
pub(crate) fn assert_outcomes<R: Ord + Debug + Send + 'static>(
    depth: Depth,
    legal: impl IntoIterator<Item = R>,
    model: impl Fn() -> R + Send + Sync + 'static,
) {
    assert_eq!(explore(depth, model), legal.into_iter().collect());
}
