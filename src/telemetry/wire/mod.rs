//! The formats that clients read and write. Plain code, with no I/O.

pub(super) mod http;
pub(super) mod json;
pub(super) mod lines;
pub(super) mod prometheus;
