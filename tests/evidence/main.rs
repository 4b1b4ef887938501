//! Evidence for the guarantees, each check beside a wrong structure that it must catch.

#![cfg(all(not(loom), target_os = "linux"))]

mod array_queue;
mod broadcast;
mod channel;
mod freeze;
mod history;
mod interrupter;
#[cfg(feature = "timer")]
mod inversion;
mod linearizable;
mod lock_free;
#[cfg(any(hazq_no_pool, hazq_tsan))]
mod planted;
mod queue;
mod recorder;
