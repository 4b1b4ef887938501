//! `Queue` and its owned ends beside other queues.
//!
//! | File | Holds |
//! |---|---|
//! | `rivals` | The queues that are compared |
//! | `throughput` | Busy queues: item sizes, patterns, preallocation and scaling |
//! | `occasional` | Producers that work between pushes |
//! | `crowds` | Many queues, and many threads |
//! | `single_calls` | `len`, `is_empty`, and making a queue |
//! | `ends` | Owned ends, and each rival's narrowest flavour |
//! | `tails` | The times of single operations |
//! | `inversion` | The same under priority inversion |

mod crowds;
mod ends;
#[cfg(target_os = "linux")]
mod inversion;
mod occasional;
mod rivals;
mod single_calls;
mod tails;
mod throughput;

use std::time::Duration;

use peers::workloads::{Contender, Load, Traffic, Workload};
use peers::{Suite, Table, nanos_per};

use rivals::{ARRAY_QUEUE, SEG_QUEUE};

pub fn run(suite: &mut Suite) {
    throughput::run(suite);
    occasional::run(suite);
    single_calls::run(suite);
    ends::run(suite);
    tails::run(suite);
    #[cfg(target_os = "linux")]
    inversion::run(suite);
    // Last, since thousands of threads leave their mark on the allocator.
    crowds::run(suite);
}

/// A table that compares with `SegQueue`, and does not count a bounded queue as a peer.
fn table(title: &str, unit: &str) -> Table<'static> {
    Table::new(title, unit)
        .against(SEG_QUEUE)
        .aside(ARRAY_QUEUE)
}

fn per_item(title: &str) -> Table<'static> {
    table(title, "ns per item")
}

fn row<W>(table: &mut Table, name: &str, contenders: &[Contender<W>], workload: W, load: Load)
where
    W: Workload<Outcome = Duration> + 'static,
{
    for &(queue, run) in contenders {
        table.cell(name, queue, move || {
            nanos_per(run(workload, load), load.items)
        });
    }
}

/// `load`, with fewer items for a round trip, which takes far longer for each.
fn load_for(traffic: Traffic, mut load: Load) -> Load {
    if let Traffic::RoundTrip = traffic {
        load.items /= 20;
    }
    load
}
