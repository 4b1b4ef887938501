//! The channel module.
