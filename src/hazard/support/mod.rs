//! Building blocks that know nothing of a domain.
//!
//! | file | job |
//! |---|---|
//! | `announce` | the announce-and-validate loop |
//! | `table` | entries that are claimed and released; a walk visits only the claimed ones |
//! | `pool` | a table whose entries a thread may leave behind while they are still in use |
//! | `departures` | orders the drops of handles that garbage may also hold |

pub(crate) mod announce;
#[cfg(feature = "hazard")]
pub(crate) mod departures;
#[cfg(feature = "hazard")]
pub(crate) mod pool;
pub(crate) mod table;
