//! Building blocks that know nothing of a domain.
//!
//! | file | job |
//! |---|---|
//! | `announce` | the announce-and-validate loop |
//! | `chain` | a list that only grows |
//! | `table` | entries that are claimed and released; a walk visits only the claimed ones |
//! | `pool` | a table whose entries a thread may leave behind while they are still in use |
//! | `system_box` | memory that does not come from the global allocator |
//! | `departures` | orders the drops of handles that garbage may also hold |

pub(crate) mod announce;
pub(crate) mod chain;
pub(crate) mod departures;
pub(crate) mod pool;
pub(super) mod system_box;
pub(crate) mod table;
