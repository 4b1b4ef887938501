//! Finding what is due, and sleeping until then. One thread at a time does this.
//!
//! | file | job |
//! |---|---|
//! | `timekeeper` | one round for a pool: what is due, and when to wake next |
//! | `dispatcher` | files the store's inbox, and keeps equal deadlines in order |
//! | `deadlines` | removes the entries of a heap that are due or dead |
//! | `heap` | the min-heap |
//! | `early_wake` | wakes ahead of a deadline by as much as a wake-up takes |
//! | `coalescing` | lets dense deadlines share wake-ups |
//! | `driver` | the operating system's timer, and waiting for it |
//! | `doorbell` | spares the wake-up of a thread that has been woken already |

mod coalescing;
mod deadlines;
pub(crate) mod dispatcher;
pub(crate) mod doorbell;
pub(crate) mod driver;
pub(crate) mod early_wake;
pub(crate) mod heap;
pub(crate) mod timekeeper;
