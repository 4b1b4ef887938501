//! A message whose type has been erased, so that the rendezvous is compiled only once.

/// A trait object that can only be dropped.
pub(super) trait Opaque {}

impl<T> Opaque for T {}

/// A `Box<T>`, which must not outlive `T`.
pub(super) type Boxed = Box<dyn Opaque>;

/// The `Option<T>` in which a caller has its message, or is to get one.
pub(super) trait Message {
    fn is_some(&self) -> bool;
    fn take(&mut self) -> Boxed;

    /// # Safety
    ///
    /// It was taken from an `Option` of the same type.
    unsafe fn put(&mut self, boxed: Boxed);
}

impl<T> Message for Option<T> {
    fn is_some(&self) -> bool {
        self.is_some()
    }

    fn take(&mut self) -> Boxed {
        let message = Box::new(self.take().expect("this send has already completed"));
        // SAFETY: only the lifetime changes, and the box goes nowhere but into a channel of `T`.
        unsafe { std::mem::transmute::<Box<dyn Opaque + '_>, Boxed>(message) }
    }

    unsafe fn put(&mut self, boxed: Boxed) {
        // SAFETY: the caller says that it is a `Box<T>`.
        *self = Some(*unsafe { Box::from_raw(Box::into_raw(boxed).cast()) });
    }
}
