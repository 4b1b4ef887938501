//! The broadcast channel.
