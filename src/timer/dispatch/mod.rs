//! Finding what is due, and sleeping until then. One thread at a time does this.
//!
//! | file | job |
//! |---|---|
//! | `timekeeper` | one round for a pool: what is due, and when to wake next |
//! | `dispatcher` | files the store's inbox in the heap, and removes what is due or dead |
//! | `heap` | the min-heap |
//! | `lead` | wakes ahead of a deadline by as much as a wake-up takes |
//! | `coalescing` | lets dense deadlines share wake-ups |
//! | `driver` | the operating system's timer, and waiting for it |

mod coalescing;
pub(crate) mod dispatcher;
pub(crate) mod driver;
pub(crate) mod heap;
pub(crate) mod lead;
pub(crate) mod timekeeper;
