//! Models of the channel.
