//! The threads of a `Scheduler`, and the closures that they run.
//!
//! | file | job |
//! |---|---|
//! | `pool` | each thread's loop: wait, dispatch, run |
//! | `ready_queue` | the jobs that are due |
//! | `leader` | which thread dispatches, and how many may run jobs |
//! | `engine` | running or dropping one job: panics, periods, statistics, shutdown |
//! | `job` | a closure with its type erased |

pub(crate) mod engine;
pub(crate) mod job;
pub(crate) mod leader;
pub(crate) mod pool;
pub(crate) mod ready_queue;
