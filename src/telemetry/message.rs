//! What passes between the program's threads and the clients.

use std::fmt::{self, Display, Write};
use std::{error, io};

/// The longest event or reply, in bytes.
pub const MAX_MESSAGE_LEN: usize = 64 << 10;

/// The longest text that needs no allocation. With it a [`Message`] takes 128 bytes.
const INLINE_LEN: usize = 102;

/// Names one connection. A server never gives the same id twice, so a late reply cannot reach a
/// later client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub(super) u64);

impl Display for ClientId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A line that a client sent. Answer it with [`Telemetry::reply`](super::Telemetry::reply).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Who sent it.
    pub client: ClientId,
    /// The line, without its ending or the white space around it. Never empty.
    pub line: String,
}

/// Why an event or reply was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dropped {
    /// The queue to the I/O thread is full.
    Full,
    /// The text is longer than [`MAX_MESSAGE_LEN`].
    TooLong,
    /// The text's `Display` implementation failed.
    Unprintable,
    /// The server has shut down.
    ShutDown,
    /// The caller is a forked child, and the server belongs to its parent.
    Forked,
}

impl Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("message dropped: ")?;
        match self {
            Self::Full => write!(f, "the queue is full"),
            Self::TooLong => write!(f, "it is longer than {MAX_MESSAGE_LEN} bytes"),
            Self::Unprintable => write!(f, "formatting it failed"),
            Self::ShutDown => write!(f, "the server has shut down"),
            Self::Forked => write!(
                f,
                "the server belongs to the process that this one was forked from"
            ),
        }
    }
}

impl error::Error for Dropped {}

impl From<Dropped> for io::Error {
    fn from(dropped: Dropped) -> Self {
        Self::other(dropped)
    }
}

pub(crate) struct Message {
    /// `None` for an event, which goes to everyone.
    pub(super) to: Option<ClientId>,
    pub(super) time: u64,
    pub(super) text: Text,
}

/// A string that stays off the heap while it is short.
pub(super) enum Text {
    Inline(u8, [u8; INLINE_LEN]),
    Heap(String),
    /// Formatting went past [`MAX_MESSAGE_LEN`], and was stopped there.
    Overflowed,
}

impl Text {
    pub(super) fn format(text: impl Display) -> Result<Self, Dropped> {
        let mut buffer = Self::Inline(0, [0; INLINE_LEN]);
        match (write!(buffer, "{text}"), buffer) {
            (_, Self::Overflowed) => Err(Dropped::TooLong),
            (Err(fmt::Error), _) => Err(Dropped::Unprintable),
            (Ok(()), text) => Ok(text),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Inline(len, bytes) => std::str::from_utf8(&bytes[..usize::from(*len)])
                .expect("whole strings were written"),
            Self::Heap(text) => text,
            Self::Overflowed => "",
        }
    }
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        match self {
            Self::Inline(len, bytes) if usize::from(*len) + more.len() <= INLINE_LEN => {
                bytes[usize::from(*len)..][..more.len()].copy_from_slice(more.as_bytes());
                *len += more.len() as u8;
            }
            Self::Inline(len, _) if usize::from(*len) + more.len() <= MAX_MESSAGE_LEN => {
                *self = Self::Heap([self.as_str(), more].concat());
            }
            Self::Heap(text) if text.len() + more.len() <= MAX_MESSAGE_LEN => text.push_str(more),
            _ => {
                *self = Self::Overflowed;
                return Err(fmt::Error);
            }
        }
        Ok(())
    }
}
