//! The core of a domain, which needs neither `std` nor any set-up. The queues are built on it.
//!
//! | file | job |
//! |---|---|
//! | `slot` | the word in which a reader announces an address |
//! | `guests` | the global domain's slots for callers that have no record |
//! | `usage` | finds what a guest calls so often that a slot of its own would pay |
//! | `retire_list` | unlinked objects, and the scan that finds those that no slot protects |
//! | `thread_id` | tells threads apart without registering them |

mod guests;
mod retire_list;
mod slot;
pub(crate) mod thread_id;
mod usage;

pub(crate) use self::guests::{Guest, Guests};
pub(crate) use self::retire_list::{Claimed, RetireList};
pub(crate) use self::slot::{EMPTY, Slot};
