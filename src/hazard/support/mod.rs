//! Building blocks that know nothing of a domain.
//!
//! | file | job |
//! |---|---|
//! | `announce` | the announce-and-validate loop |
//! | `chunks` | an array that grows, and whose elements keep their address |
//! | `table` | entries that are claimed and released; a walk visits only the claimed ones |
//! | `pool` | a table whose entries a thread may leave behind while they are still in use |
//! | `departures` | orders the drops of handles that garbage may also hold |

pub(crate) mod announce;
#[cfg(any(feature = "broadcast", feature = "timer"))]
pub(crate) mod chunks;
#[cfg(feature = "hazard")]
pub(crate) mod departures;
#[cfg(feature = "hazard")]
pub(crate) mod pool;
pub(crate) mod table;
