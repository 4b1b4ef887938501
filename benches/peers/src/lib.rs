//! The harness that every suite uses.
//!
//! A suite fills a [`Table`] with closures, each of which measures one contender once, and hands
//! it to [`Suite::run`]. That calls them in interleaved rounds and prints medians and spread.
//!
//! ```
//! use std::{hint::black_box, time::Instant};
//! use peers::{Suite, Table, nanos_per};
//!
//! fn run(suite: &mut Suite) {
//!     let calls = suite.scale(1_000_000);
//!     let mut table = Table::new("Reading the clock", "ns per call").against("std").mean();
//!     table.cell("1 thread", "std", move || {
//!         let start = Instant::now();
//!         for _ in 0..calls {
//!             black_box(Instant::now());
//!         }
//!         nanos_per(start.elapsed(), calls)
//!     });
//!     suite.run(table);
//! }
//! ```

mod chart;
mod docs;
mod machine;
mod markdown;
mod report;
mod stats;
mod suite;
mod table;
#[path = "../../workloads/mod.rs"]
pub mod workloads;

pub use machine::{cores, machine, thread_counts};
pub use stats::{nanos_per, nanos_per_call, quantile};
pub use suite::{Filter, Options, Suite};
pub use table::Table;
pub use workloads::race;
