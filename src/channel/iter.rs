//! Iterators over received messages.

use std::iter::FusedIterator;

use super::Receiver;

/// Waits for each message, and ends at disconnection. From [`Receiver::iter`].
pub struct Iter<'a, T>(pub(super) &'a Receiver<T>);

/// Ends whenever the channel is empty. From [`Receiver::try_iter`].
pub struct TryIter<'a, T>(pub(super) &'a Receiver<T>);

/// Like [`Iter`], but owns its receiver.
pub struct IntoIter<T>(Receiver<T>);

/// The messages that [`Receiver::drain`] has taken. It borrows nothing: the lifetime is flume's.
pub type Drain<'a, T> = std::vec::IntoIter<T>;

macro_rules! iterator {
    ($name:ident$(<$borrow:lifetime>)?, $receive:ident) => {
        impl<T> Iterator for $name<$($borrow,)? T> {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.$receive().ok()
            }
        }

        crate::std_traits::opaque_debug!($name $(<$borrow>)?);
    };
}

iterator!(Iter<'_>, recv);
iterator!(TryIter<'_>, try_recv);
iterator!(IntoIter, recv);

impl<T> FusedIterator for Iter<'_, T> {}
impl<T> FusedIterator for IntoIter<T> {}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}
