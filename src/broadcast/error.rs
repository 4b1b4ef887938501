//! Why a receive gave no message.

use std::error::Error;
use std::fmt::{self, Display, Formatter};

/// Declares an error that is `Lagged`, `Disconnected`, or the cause that is given.
macro_rules! recv_error {
    ($(#[$doc:meta])* $error:ident $(, $(#[$cause_doc:meta])* $cause:ident => $text:literal)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $error {
            $($(#[$cause_doc])* $cause,)?
            /// So many messages were replaced before the receiver came to them. It has moved on to
            /// the oldest that is left.
            Lagged(u64),
            /// Every sender is gone, and the receiver has had every message.
            Disconnected,
        }

        impl Display for $error {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$cause => f.pad($text),)?
                    Self::Lagged(missed) => write!(f, "the receiver lagged, and missed {missed}"),
                    Self::Disconnected => f.pad("cannot receive: no message is left, and no sender"),
                }
            }
        }

        impl Error for $error {}

        $(impl From<RecvError> for $error {
            #[doc = concat!("Never gives `", stringify!($cause), "`.")]
            fn from(error: RecvError) -> Self {
                match error {
                    RecvError::Lagged(missed) => Self::Lagged(missed),
                    RecvError::Disconnected => Self::Disconnected,
                }
            }
        })?
    };
}

recv_error! {
    /// Why [`recv`](super::Receiver::recv) gave no message.
    RecvError
}

recv_error! {
    /// Why [`try_recv`](super::Receiver::try_recv) gave no message.
    TryRecvError,
    /// The receiver has had every message, but more may come.
    Empty => "cannot receive: there is no new message"
}

recv_error! {
    /// Why a receive with a time limit gave no message.
    RecvTimeoutError,
    /// There was still no new message when the time ran out.
    Timeout => "timed out waiting for a message"
}
