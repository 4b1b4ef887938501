//! `select!` and `select_biased!`, and what they expand to. None of the items here is stable.

pub use super::operation::{Permit, choose};
pub use super::run::Case;
pub use crate::channel::wait::Timeout;

/// Waits for the first of several sends and receives that can proceed, and runs its arm.
///
/// | Arm | Runs when |
/// |---|---|
/// | `recv(receiver) -> result => body` | a message has been received, or the channel is empty and disconnected |
/// | `send(sender, message) -> result => body` | the message has been sent, or the channel is disconnected |
/// | `default => body` | no operation can proceed at once |
/// | `default(timeout) => body` | none could within that `Duration` |
///
/// Of several that can proceed, one is chosen at random. Each sender and receiver is evaluated
/// once, in order, and a `message` only if its arm is chosen. Arms are separated as in a `match`,
/// and the value of the whole is that of the arm that ran.
///
/// ```
/// use hazq::channel::{bounded, select, unbounded};
/// use std::time::Duration;
///
/// let (_orders_in, orders) = unbounded::<u32>();
/// let (heartbeats, _monitor) = bounded(1);
/// let event = select! {
///     recv(orders) -> order => format!("order {order:?}"),
///     send(heartbeats, "alive") -> sent => format!("heartbeat {sent:?}"),
///     default(Duration::from_secs(1)) => "idle".to_owned(),
/// };
/// assert_eq!(event, "heartbeat Ok(())");
/// ```
///
/// There is at most one `default`:
///
/// ```compile_fail
/// hazq::channel::select! {
///     default => {}
///     default => {}
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __hazq_select {
    ($($arms:tt)*) => {
        $crate::__hazq_select_arms!((false, 0, [], []) $($arms)*)
    };
}

/// Like [`select!`](crate::channel::select), but of several operations that can proceed it chooses
/// the first.
///
/// ```
/// use hazq::channel::{select_biased, unbounded};
///
/// let ((stop, stopped), (jobs_in, jobs)) = (unbounded(), unbounded());
/// jobs_in.send("job").unwrap();
/// stop.send(()).unwrap();
/// select_biased! {
///     recv(stopped) -> _ => {}
///     recv(jobs) -> _ => unreachable!(),
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __hazq_select_biased {
    ($($arms:tt)*) => {
        $crate::__hazq_select_arms!((true, 0, [], []) $($arms)*)
    };
}

/// Reads the arms one at a time. Its state is whether it is biased, the next index, the operations
/// so far, and the default. Each operation gets a variable `end`, which hygiene keeps distinct.
#[doc(hidden)]
#[macro_export]
macro_rules! __hazq_select_arms {
    (($biased:expr, $index:expr, [$($read:tt)*], $default:tt)
        $kind:ident($end:expr $(, $message:expr)? $(,)?) -> $result:pat => $body:expr $(, $($rest:tt)*)?
    ) => {
        $crate::__hazq_select_arms!(($biased, $index + 1, [
            $($read)* ($kind, end, $index, $end, [$($message)?], $result, $body)
        ], $default) $($($rest)*)?)
    };
    (($biased:expr, $index:expr, [$($read:tt)*], $default:tt)
        $kind:ident($end:expr $(, $message:expr)? $(,)?) -> $result:pat => $body:block $($rest:tt)*
    ) => {
        $crate::__hazq_select_arms!(($biased, $index + 1, [
            $($read)* ($kind, end, $index, $end, [$($message)?], $result, $body)
        ], $default) $($rest)*)
    };
    (($biased:expr, $index:expr, $read:tt, [])
        default $(($($timeout:expr $(,)?)?))? => $body:expr $(, $($rest:tt)*)?
    ) => {
        $crate::__hazq_select_arms!(($biased, $index, $read, [($($($timeout)?)?) $body]) $($($rest)*)?)
    };
    (($biased:expr, $index:expr, $read:tt, [])
        default $(($($timeout:expr $(,)?)?))? => $body:block $($rest:tt)*
    ) => {
        $crate::__hazq_select_arms!(($biased, $index, $read, [($($($timeout)?)?) $body]) $($rest)*)
    };

    (($biased:expr, $count:expr, [], [])) => {
        ::core::compile_error!("a `select!` needs at least one arm")
    };
    (($biased:expr, $count:expr, [$((
        $kind:ident, $name:ident, $index:expr, $end:expr, $message:tt, $result:pat, $body:expr
    ))*], [$($timeout:tt $default:expr)?])) => {
        // The `match` keeps temporaries alive.
        match ($(&$end,)*) {
            ($($name,)*) => {
                // Every arm consumes it, which ends its borrows before the arm's body.
                let choice = $crate::channel::__select::choose(
                    &mut [$($crate::channel::__select::Case::$kind($name, $index)),*],
                    $biased,
                    $crate::__hazq_select_arms!(@timeout $($timeout)?),
                );
                let index = choice.as_ref().map($crate::channel::SelectedOperation::index);
                $(if index == ::core::option::Option::Some($index) {
                    let $result = $crate::__hazq_select_arms!(@$kind choice, $name, $message);
                    $body
                } else)* {
                    ::core::mem::drop(choice);
                    $crate::__hazq_select_arms!(@default $($default)?)
                }
            }
        }
    };

    (@timeout) => { $crate::channel::__select::Timeout::Forever };
    (@timeout ()) => { $crate::channel::__select::Timeout::None };
    (@timeout ($timeout:expr)) => { $crate::channel::__select::Timeout::For($timeout) };
    (@default) => { ::core::unreachable!() };
    (@default $body:expr) => { $body };
    (@recv $choice:ident, $name:ident, []) => { $choice.unwrap().recv($name) };
    (@send $choice:ident, $name:ident, [$message:expr]) => {
        $crate::channel::__select::Permit::new($choice.unwrap(), $name).send($message)
    };

    ($state:tt default $($rest:tt)*) => {
        ::core::compile_error!(
            "a `select!` may have one `default => body` or `default(timeout) => body`, and no more"
        )
    };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "expected `recv(receiver) -> result => body`, `send(sender, message) -> result => body` \
             or `default => body`, with a comma after each body that is not a block"
        )
    };
}
