//! Models of the ring. Its rings are tiny, so that every model wraps around.
//!
//! | File | Job |
//! |---|---|
//! | `race` | runs scripts of calls, and compares their results with every sequential order |
//! | `items` | pushes, pops and lengths |
//! | `spares` | stalled calls, forced pushes, and cells that run out |
//! | `admission` | closing, reserving, and what a wait list relies on |

mod admission;
mod items;
mod race;
mod spares;
