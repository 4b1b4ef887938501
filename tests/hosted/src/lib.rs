//! A plug-in with its own copy of hazq. One compiler builds it and its host, so they may share
//! Rust's types and calling convention.

mod hazard;
mod queue;
