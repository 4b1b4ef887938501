//! What a domain stores. Nothing here knows which thread is calling, or decides when to scan.
//!
//! | file | job |
//! |---|---|
//! | `registry` | all of one domain, and the scan's side of the fence |
//! | `options` | its thresholds |
//! | `record` | what one thread leases, and the leaseholder's view of it |
//! | `directory` | the quickest way from a thread to its slots |
//! | `slot` | the words in which readers announce |
//! | `thread_list`, `ring`, `retired` | one thread's garbage, its storage, and one object of it |
//! | `backlog` | one cell's old values that wait for their destructor |
//! | `block` | the memory of a cell's values |

pub(super) mod backlog;
pub(super) mod block;
mod directory;
pub(super) mod options;
pub(super) mod record;
pub(super) mod registry;
pub(super) mod retired;
mod ring;
pub(super) mod slot;
pub(super) mod thread_list;
