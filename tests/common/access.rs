//! One interface to a shared queue and to a pair of owned ends, so that a test covers both.

use hazq::{Consumer, Producer, Queue};

/// More pushes and pops than it takes a new thread to get a lease at each end.
pub const BUSY: usize = 2_200;

/// The same for a handle that is not its end's only one.
pub const BUSY_HANDLE: usize = 100;

/// `count`, or under Miri a hundredth of it.
pub const fn scaled(count: usize) -> usize {
    if cfg!(miri) { count / 100 } else { count }
}

/// A thread's way to both ends of a queue. Another thread gets a clone.
pub trait Access<T>: Clone + Send {
    fn push(&mut self, value: T);
    fn try_push(&mut self, value: T) -> Result<(), T>;
    fn push_batch(&mut self, values: impl IntoIterator<Item = T>);
    fn pop(&mut self) -> Option<T>;
    fn pop_batch(&mut self, out: &mut Vec<T>, max: usize) -> usize;
    fn len(&self) -> usize;
    fn is_empty(&self) -> bool;
}

/// Implements `Access` with `$back` as what is pushed to, and `$front` as what is popped from.
macro_rules! access {
    ($type:ty, |$this:ident| $back:expr, $front:expr) => {
        impl<T: Send> Access<T> for $type {
            fn push(&mut $this, value: T) {
                $back.push(value);
            }

            fn try_push(&mut $this, value: T) -> Result<(), T> {
                $back.try_push(value)
            }

            fn push_batch(&mut $this, values: impl IntoIterator<Item = T>) {
                $back.push_batch(values);
            }

            fn pop(&mut $this) -> Option<T> {
                $front.pop()
            }

            fn pop_batch(&mut $this, out: &mut Vec<T>, max: usize) -> usize {
                $front.pop_batch(out, max)
            }

            fn len(&$this) -> usize {
                $back.len()
            }

            fn is_empty(&$this) -> bool {
                $front.is_empty()
            }
        }
    };
}

access!(&Queue<T>, |self| **self, **self);
access!((Producer<T>, Consumer<T>), |self| self.0, self.1);
