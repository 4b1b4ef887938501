//! Finding what is due, and sleeping until then. One thread at a time does this.
//!
//! | file | job |
//! |---|---|
//! | `dispatcher` | files the store's inbox in the heap, and removes what is due or dead |
//! | `heap` | the min-heap of deadlines |
//! | `early_wake` | wakes ahead of a deadline by as much as a wake-up takes |
//! | `driver` | the operating system's timer, and waiting for it |
//! | `doorbell` | spares the wake-up of a thread that has been woken already |

pub(crate) mod dispatcher;
pub(crate) mod doorbell;
pub(crate) mod driver;
pub(crate) mod early_wake;
pub(crate) mod heap;
