//! The queue workloads, shared by the criterion benchmark and the `peers` package.
//!
//! Each is compiled separately for each queue and item type. Threads share nothing but the queues
//! while the clock runs, and afterwards a checksum shows that every item came out.

mod crowd;
mod fifo;
mod item;
mod many_queues;
mod pattern;
mod race;
mod traffic;
mod worker;

pub use crowd::{Bystanders, IdleSenders, beside_idle_threads};
pub use fifo::{CondvarQueue, Fifo};
pub use item::Item;
pub use many_queues::ManyQueues;
pub use pattern::{PATTERNS, Pattern};
pub use race::race;
pub use traffic::{SEVEN, Traffic};
use worker::Worker;
pub use worker::{Idle, Load, Observer, ROOM, checksum, share};

/// Something to do with any queue.
pub trait Workload: Copy {
    /// What a run measures.
    type Outcome;

    /// Runs once, on new queues. Panics if the items that came out are not those that went in.
    fn run<Q: Fifo>(self, load: Load) -> Self::Outcome;
}

/// A queue's name, and a workload compiled for it.
pub type Contender<W> = (&'static str, fn(W, Load) -> <W as Workload>::Outcome);
