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
