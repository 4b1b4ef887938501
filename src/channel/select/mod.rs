//! Waiting for the first of several operations.
//!
//! | File | Job |
//! |---|---|
//! | `macros` | `select!` and `select_biased!` |
//! | `run` | choosing a case, and waiting for one |
//! | `operation` | completing the chosen one |
//! | `endpoint` | a sender or receiver of any type of message |

mod endpoint;
pub mod macros;
mod operation;
mod run;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, Instant};

use super::error::{ReadyTimeoutError, SelectTimeoutError, TryReadyError, TrySelectError};
use super::wait::Timeout;
use super::{Receiver, Sender};
pub use operation::SelectedOperation;
use run::{Case, run};

/// Waits for the first of a list of sends and receives that is built at run time. For a fixed list,
/// [`select!`](super::select) is shorter.
///
/// An operation is ready if it would not have to wait, even if it would fail. Of several, one is
/// chosen at random. There are two ways to use it:
///
/// - [`select`](Self::select) commits to an operation, which the caller must then complete.
/// - [`ready`](Self::ready) only names one. Another thread may get there first, so the caller
///   follows it with `try_send` or `try_recv`, in a loop.
///
/// ```
/// use hazq::channel::{Select, unbounded};
///
/// let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| unbounded()).unzip();
/// senders[2].send("hello").unwrap();
///
/// let mut select = Select::new();
/// for receiver in &receivers {
///     select.recv(receiver);
/// }
/// let operation = select.select();
/// let index = operation.index();
/// assert_eq!((index, operation.recv(&receivers[index])), (2, Ok("hello")));
/// ```
#[derive(Default)]
pub struct Select<'a> {
    cases: Vec<Case<'a>>,
    added: usize,
    biased: bool,
}

// SAFETY: a channel's own state may be used from any thread. A select only moves the bytes of a
// message: to read or drop it takes a handle of the channel, which only a thread that may have
// such messages can hold. One that is abandoned goes back to the channel.
unsafe impl Send for Select<'_> {}
// SAFETY: as above.
unsafe impl Sync for Select<'_> {}

impl UnwindSafe for Select<'_> {}
impl RefUnwindSafe for Select<'_> {}

impl<'a> Select<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty list that chooses, of several operations that are ready, the one added first.
    pub fn new_biased() -> Self {
        let biased = true;
        Self {
            biased,
            ..Self::default()
        }
    }

    /// Adds a send, and returns its index. Indices count up from 0, and are never reused.
    pub fn send<T>(&mut self, sender: &'a Sender<T>) -> usize {
        self.add(Case::send(sender, self.added))
    }

    /// Adds a receive, and returns its index.
    pub fn recv<T>(&mut self, receiver: &'a Receiver<T>) -> usize {
        self.add(Case::recv(receiver, self.added))
    }

    #[inline]
    fn add(&mut self, case: Case<'a>) -> usize {
        self.cases.push(case);
        self.added += 1;
        self.added - 1
    }

    /// Removes an operation, as when its channel is disconnected.
    ///
    /// # Panics
    ///
    /// If the list has no operation of that `index`.
    #[track_caller]
    pub fn remove(&mut self, index: usize) {
        match self.cases.iter().position(|case| case.index == index) {
            Some(position) => _ = self.cases.remove(position),
            None => panic!("this `Select` has no operation with the index {index}"),
        }
    }

    /// Commits to an operation that is ready now.
    pub fn try_select(&mut self) -> Result<SelectedOperation<'a>, TrySelectError> {
        self.select_with(Timeout::None).ok_or(TrySelectError)
    }

    /// Waits until an operation is ready, and commits to it.
    ///
    /// # Panics
    ///
    /// If the list is empty.
    #[inline]
    #[track_caller]
    pub fn select(&mut self) -> SelectedOperation<'a> {
        self.assert_not_empty();
        self.select_with(Timeout::Forever).expect(NO_LIMIT)
    }

    /// Like [`select`](Self::select), but waits for at most `timeout`.
    pub fn select_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.select_with(Timeout::For(timeout))
            .ok_or(SelectTimeoutError)
    }

    /// Like [`select`](Self::select), but waits only until `deadline`.
    pub fn select_deadline(
        &mut self,
        deadline: Instant,
    ) -> Result<SelectedOperation<'a>, SelectTimeoutError> {
        self.select_with(Timeout::Until(deadline))
            .ok_or(SelectTimeoutError)
    }

    /// The index of an operation that is ready now.
    pub fn try_ready(&mut self) -> Result<usize, TryReadyError> {
        self.ready_with(Timeout::None).ok_or(TryReadyError)
    }

    /// Waits until an operation is ready, and returns its index.
    ///
    /// At capacity 0 it is ready only while the other end is waiting in a send, a receive or a
    /// [`select`](Self::select). Two threads that both wait in `ready` never meet.
    ///
    /// # Panics
    ///
    /// If the list is empty.
    #[track_caller]
    pub fn ready(&mut self) -> usize {
        self.assert_not_empty();
        self.ready_with(Timeout::Forever).expect(NO_LIMIT)
    }

    /// Like [`ready`](Self::ready), but waits for at most `timeout`.
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, ReadyTimeoutError> {
        self.ready_with(Timeout::For(timeout))
            .ok_or(ReadyTimeoutError)
    }

    /// Like [`ready`](Self::ready), but waits only until `deadline`.
    pub fn ready_deadline(&mut self, deadline: Instant) -> Result<usize, ReadyTimeoutError> {
        self.ready_with(Timeout::Until(deadline))
            .ok_or(ReadyTimeoutError)
    }

    #[inline]
    fn select_with(&mut self, timeout: Timeout) -> Option<SelectedOperation<'a>> {
        operation::choose(&mut self.cases, self.biased, timeout)
    }

    fn ready_with(&mut self, timeout: Timeout) -> Option<usize> {
        run(&mut self.cases, self.biased, timeout, None).map(|at| self.cases[at].index)
    }

    #[inline]
    #[track_caller]
    fn assert_not_empty(&self) {
        assert!(
            !self.cases.is_empty(),
            "a `Select` with no operations would wait for ever"
        );
    }
}

const NO_LIMIT: &str = "a select with no time limit ends with an operation";

impl Clone for Select<'_> {
    fn clone(&self) -> Self {
        Self {
            cases: self
                .cases
                .iter()
                .map(|case| Case::new(case.endpoint, case.index))
                .collect(),
            ..*self
        }
    }
}

impl fmt::Debug for Select<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").finish_non_exhaustive()
    }
}
