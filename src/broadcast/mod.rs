//! A channel whose every receiver sees every message.
