//! What a dependent's loom model runs in place of the queues. `docs/loom.md` is the manual.
//!
//! The real code has too many schedules for a model of anything larger, and orders more than it
//! promises. So each call here is one step on a `VecDeque`, and tells loom only of the ordering
//! that is documented. Outside a model the mocks are plain queues behind a lock.
//!
//! | file | job |
//! |---|---|
//! | `steps` | tells loom where threads may switch, and what happens before what |
//! | `fifo` | the one queue behind all the mocks |
//! | `waiting` | sleep, time and chance, for the channel |
//!
//! The files `mock.rs` of `queue` and `array_queue` put a `Fifo` in place of those modules' untyped
//! cores. The public types above those, and the channel, are the ones that ship.

mod fifo;
mod steps;
pub(crate) mod waiting;

pub(crate) use self::fifo::{Bytes, EVERYTHING, Fifo, Room, View};
pub(crate) use self::steps::{Counter, Mutex, MutexGuard, in_model, unmodelled};
