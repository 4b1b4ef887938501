//! The threads of a `Scheduler`, and the closures that they run.
//!
//! | file | job |
//! |---|---|
//! | `pool` | each thread's loop: wait, dispatch, run |
//! | `leader` | which thread dispatches, and how many may run jobs |
//! | `engine` | running or dropping one job: panics, periods, statistics, shutdown |
//! | `job` | a closure with its type erased |
//! | `event_count` | waiting for room, or for a run to end |

pub(crate) mod engine;
pub(crate) mod event_count;
pub(crate) mod job;
pub(crate) mod leader;
pub(crate) mod pool;
