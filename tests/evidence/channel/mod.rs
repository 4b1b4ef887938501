//! The evidence for the channel.

mod linearizable;
mod lock_free;
