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
//! | `queue`, `split`, `array_queue` | the public types |
//! | `buffers`, `waiting` | what the channel's own code runs on |

// The real types have the documentation, and its examples run on these too.
#![allow(missing_docs)]

mod array_queue;
mod buffers;
mod fifo;
mod queue;
mod split;
mod steps;
pub(crate) mod waiting;

pub use self::array_queue::{ArrayQueue, IntoIter as ArrayIntoIter};
pub(crate) use self::buffers::Ring;
pub use self::queue::{IntoIter, Queue};
pub use self::split::{Consumer, Producer};
pub(crate) use self::steps::{Counter, Mutex, MutexGuard, in_model, unmodelled};
