//! The standard traits that the queues implement alike.

/// Implements `Debug` with the name alone, so that it needs no `T: Debug`.
macro_rules! opaque_debug {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl<T> core::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                formatter.pad(concat!(stringify!($name), " { .. }"))
            }
        }
    )*};
}

/// Declares the `IntoIter` of a queue that has `pop_mut` and `len`.
macro_rules! into_iter {
    ($queue:ident) => {
        #[doc = concat!("Yields the items of the [`", stringify!($queue), "`] that it owns, oldest first.")]
        pub struct IntoIter<T>($queue<T>);

        impl<T> IntoIterator for $queue<T> {
            type Item = T;
            type IntoIter = IntoIter<T>;

            fn into_iter(self) -> IntoIter<T> {
                IntoIter(self)
            }
        }

        impl<T> Iterator for IntoIter<T> {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.pop_mut()
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                let len = self.0.len();
                (len, Some(len))
            }
        }

        impl<T> ExactSizeIterator for IntoIter<T> {}
        impl<T> core::iter::FusedIterator for IntoIter<T> {}

        $crate::std_traits::opaque_debug!(IntoIter);
    };
}

/// Empties a queue that is being dropped: calls `drop_next` until it finds no item, and goes on even
/// after an item's destructor has panicked.
#[inline(never)]
pub(crate) fn drop_all(drop_next: &mut dyn FnMut() -> bool) {
    struct Rest<'a>(&'a mut dyn FnMut() -> bool);

    impl Drop for Rest<'_> {
        fn drop(&mut self) {
            while self.0() {}
        }
    }

    let after_a_panic = Rest(drop_next);
    while after_a_panic.0() {}
}

pub(crate) use {into_iter, opaque_debug};
