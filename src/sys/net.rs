//! The socket calls that socket2 lacks.

use std::io;

use rustix::fs::{Mode, fchmod};
use socket2::Socket;

/// Sends what fits. A closed peer is an error, never a SIGPIPE, whatever the signal's disposition.
pub(crate) fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

/// Call before binding a Unix socket. Linux gives the new file the socket's own mode, so there is
/// no moment at which others could connect.
pub(crate) fn restrict_to_owner(socket: &Socket) -> io::Result<()> {
    Ok(fchmod(socket, Mode::RUSR | Mode::WUSR)?)
}

/// Whether an error of `accept` leaves the listener in order: no connection was waiting, or the one
/// that was has failed. accept(2) lists the network errors that Linux passes on in this way.
pub(crate) fn concerns_one_connection(error: &io::Error) -> bool {
    use libc::*;
    const NONE_WAITING: [c_int; 2] = [EAGAIN, EINTR];
    const CLOSED: [c_int; 3] = [ECONNABORTED, ECONNRESET, ETIMEDOUT];
    #[rustfmt::skip]
    const NETWORK: [c_int; 8] =
        [ENETDOWN, EPROTO, ENOPROTOOPT, EHOSTDOWN, ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH];
    let mut codes = NONE_WAITING.into_iter().chain(CLOSED).chain(NETWORK);
    codes.any(|code| error.raw_os_error() == Some(code))
}
