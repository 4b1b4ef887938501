//! Why a send or a receive failed. A send error hands the message back, and needs no `T: Debug`.

use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};

const NO_RECEIVER: &str = "cannot send: the channel is closed, or every receiver is gone";
const NO_SENDER: &str = "cannot receive: the channel is empty, and is closed or has no sender";

/// The channel is closed, or every receiver is gone. Holds the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

/// Why [`try_send`](super::Sender::try_send) failed, with the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The channel is at its capacity. If that is 0, no receiver is waiting.
    Full(T),
    /// The channel is closed, or every receiver is gone.
    Disconnected(T),
}

/// Why a send with a time limit failed, with the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The channel was still full when the time ran out.
    Timeout(T),
    /// The channel is closed, or every receiver is gone.
    Disconnected(T),
}

/// The channel is empty, and is closed or has no sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvError;

/// Why [`try_recv`](super::Receiver::try_recv) failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// The channel is empty, but a message may yet come.
    Empty,
    /// The channel is empty, and is closed or has no sender.
    Disconnected,
}

/// Why a receive with a time limit failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecvTimeoutError {
    /// The channel was still empty when the time ran out.
    Timeout,
    /// The channel is empty, and is closed or has no sender.
    Disconnected,
}

impl<T> SendError<T> {
    /// Returns the message that was not sent.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Debug for SendError<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SendError").finish_non_exhaustive()
    }
}

impl<T> Display for SendError<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(NO_RECEIVER)
    }
}

impl<T> Error for SendError<T> {}

impl Display for RecvError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(NO_SENDER)
    }
}

impl Error for RecvError {}

/// What the four enums have in common: each is `Disconnected` or one cause that may pass.
macro_rules! two_causes {
    ($error:ident$(<$T:ident>)?, $cause:ident, $is_cause:ident, $text:literal, $disconnected:expr) => {
        impl$(<$T>)? $error$(<$T>)? {
            #[doc = concat!("Whether this is [`", stringify!($cause), "`](Self::", stringify!($cause), ").")]
            pub fn $is_cause(&self) -> bool {
                matches!(self, Self::$cause { .. })
            }

            /// Whether this is [`Disconnected`](Self::Disconnected).
            pub fn is_disconnected(&self) -> bool {
                matches!(self, Self::Disconnected { .. })
            }
        }

        impl$(<$T>)? Display for $error$(<$T>)? {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                f.pad(if self.$is_cause() { $text } else { $disconnected })
            }
        }

        impl$(<$T>)? Error for $error$(<$T>)? {}
    };
}

macro_rules! send_error {
    ($error:ident, $cause:ident, $is_cause:ident, $text:literal) => {
        two_causes!($error<T>, $cause, $is_cause, $text, NO_RECEIVER);

        impl<T> $error<T> {
            /// Returns the message that was not sent.
            pub fn into_inner(self) -> T {
                let (Self::$cause(message) | Self::Disconnected(message)) = self;
                message
            }
        }

        impl<T> Debug for $error<T> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let name = match self {
                    Self::$cause(_) => stringify!($cause),
                    Self::Disconnected(_) => "Disconnected",
                };
                f.debug_tuple(name).finish_non_exhaustive()
            }
        }

        impl<T> From<SendError<T>> for $error<T> {
            fn from(error: SendError<T>) -> Self {
                Self::Disconnected(error.0)
            }
        }
    };
}

macro_rules! recv_error {
    ($error:ident, $cause:ident, $is_cause:ident, $text:literal) => {
        two_causes!($error, $cause, $is_cause, $text, NO_SENDER);

        impl From<RecvError> for $error {
            fn from(_: RecvError) -> Self {
                Self::Disconnected
            }
        }
    };
}

send_error! { TrySendError, Full, is_full, "cannot send: the channel is full" }
send_error! { SendTimeoutError, Timeout, is_timeout, "timed out waiting for room in the channel" }
recv_error! { TryRecvError, Empty, is_empty, "cannot receive: the channel is empty" }
recv_error! { RecvTimeoutError, Timeout, is_timeout, "timed out waiting for a message" }

macro_rules! select_error {
    ($error:ident, $method:ident, $text:literal) => {
        #[doc = concat!("The error of [`Select::", stringify!($method), "`](super::Select::", stringify!($method), "): ", $text, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $error;

        impl Display for $error {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                f.pad($text)
            }
        }

        impl Error for $error {}
    };
}

select_error! { TrySelectError, try_select, "no operation can be selected without waiting" }
select_error! { SelectTimeoutError, select_timeout, "timed out waiting to select an operation" }
select_error! { TryReadyError, try_ready, "no operation is ready" }
select_error! { ReadyTimeoutError, ready_timeout, "timed out waiting for an operation to be ready" }
