//! A non-blocking socket, and the bytes that wait to go out on it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::sync::Arc;

use socket2::Socket;

use crate::sys::event::{Epoll, Interest};
use crate::sys::net;

/// How much is read from a socket before the others have their turn.
pub(super) const READ_SIZE: usize = 4096;

/// The most buffer that a connection keeps once it has caught up.
const IDLE_BUFFER: usize = 64 << 10;

pub(super) struct Connection {
    socket: Socket,
    epoll: Arc<Epoll>,
    token: u64,
    interest: Interest,
    outbox: VecDeque<u8>,
    /// The peer may send more. One that has finished sending may still be reading.
    reading: bool,
    /// The peer may take more. One that has gone may have left requests to read.
    writing: bool,
    /// The socket was full at the last write, and has not reported room since.
    full: bool,
}

impl Connection {
    pub(super) fn new(socket: Socket, epoll: &Arc<Epoll>, token: u64) -> io::Result<Self> {
        epoll.add(&socket, token, Interest::IN)?;
        Ok(Self {
            socket,
            epoll: Arc::clone(epoll),
            token,
            interest: Interest::IN,
            outbox: VecDeque::new(),
            reading: true,
            writing: true,
            full: false,
        })
    }

    /// Takes note of `event`, and returns what has arrived: an empty slice once, at the end.
    pub(super) fn ready<'a>(&mut self, event: Interest, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        self.full &= !event.contains(Interest::OUT);
        // A peer that only stops sending is not a hang-up.
        let has_hung_up = event.intersects(Interest::HUP | Interest::ERR);
        if has_hung_up {
            self.stop_writing();
        }
        if !(self.reading && (event.contains(Interest::IN) || has_hung_up)) {
            return None;
        }
        match self.socket.read(buffer) {
            Ok(count) => {
                self.reading = count > 0;
                Some(&buffer[..count])
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(_) => {
                self.reading = false;
                self.stop_writing();
                None
            }
        }
    }

    pub(super) fn is_reading(&self) -> bool {
        self.reading
    }

    pub(super) fn is_writing(&self) -> bool {
        self.writing
    }

    /// How many bytes wait to be sent.
    pub(super) fn backlog(&self) -> usize {
        self.outbox.len()
    }

    pub(super) fn queue(&mut self, text: &str) {
        if self.writing {
            self.outbox.extend(text.as_bytes());
        }
    }

    /// Sends as much as the socket takes.
    pub(super) fn write(&mut self) {
        while !self.outbox.is_empty() {
            match net::send(&self.socket, self.outbox.as_slices().0) {
                Ok(count) => drop(self.outbox.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return self.full = true,
                Err(_) => self.stop_writing(),
            }
        }
        self.full = false;
        self.outbox.shrink_to(IDLE_BUFFER);
    }

    fn stop_writing(&mut self) {
        self.writing = false;
        self.outbox.clear();
    }

    /// Writes, asks epoll for what is now needed, and says whether the connection is still of use.
    pub(super) fn flush(&mut self) -> bool {
        if !self.full {
            self.write();
        }
        let interest = match (self.reading, self.backlog() > 0) {
            (true, true) => Interest::IN | Interest::OUT,
            (true, false) => Interest::IN,
            (false, true) => Interest::OUT,
            // Asks for nothing but the hang-up, which is always reported.
            (false, false) => Interest::ET,
        };
        let watched = interest == self.interest
            || (self.epoll.modify(&self.socket, self.token, interest)).is_ok();
        self.interest = interest;
        watched && (self.reading || self.writing)
    }

    /// Closes, after one attempt to send `text`.
    pub(super) fn close_with(mut self, text: &str) {
        self.queue(text);
        self.write();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Closing alone would do neither of these while a forked child has the descriptor.
        let _ = self.epoll.delete(&self.socket);
        let _ = self.socket.shutdown(Shutdown::Write);
        // Closing over unread input resets the connection, which discards output still in flight.
        let _ = io::copy(&mut (&self.socket).take(64 << 10), &mut io::sink());
    }
}
