//! Which records the calling thread has.
//!
//! | file | job |
//! |---|---|
//! | `local` | finds this thread's record in a domain, or leases one |
//! | `exit` | keeps a value for each thread, and is told of that thread's exit |
//!
//! A stackful coroutine may move to another thread between two calls, and the compiler assumes
//! that a function stays on one. So thread-locals are touched only in functions that are never
//! inlined, and that run no code of the user's but the allocator.

mod exit;
mod local;

pub(super) use local::{ThreadRecord, end_lease, take_slot};
