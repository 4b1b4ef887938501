//! The socket calls that need libc's flags.

use std::io;
use std::os::fd::AsRawFd;

use socket2::Socket;

use super::check;

/// Sends what fits. A closed peer is an error, never a SIGPIPE, whatever the signal's disposition.
pub(crate) fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

/// Call before binding a Unix socket. Linux gives the new file the socket's own mode, so there is
/// no moment at which others could connect.
pub(crate) fn restrict_to_owner(socket: &Socket) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    check(unsafe { libc::fchmod(socket.as_raw_fd(), 0o600) }).map(drop)
}
