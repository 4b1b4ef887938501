//! The rt module.
