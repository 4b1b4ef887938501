//! The pending jobs, as any thread sees them. Nothing here takes a lock, waits or runs user code.
//!
//! | file | job |
//! |---|---|
//! | `job_store` | submitting, cancelling, moving and claiming a job, and shutting down |
//! | `slot` | one job: its value and its state machine |
//! | `slab` | hands out slots and takes them back |
//! | `key` | the name of a job |
//! | `inbox` | tells the dispatcher of new and earlier deadlines |

pub(crate) mod inbox;
pub(crate) mod job_store;
pub(crate) mod key;
pub(crate) mod slab;
pub(crate) mod slot;
