//! Pauses between the retries of a contended operation.
