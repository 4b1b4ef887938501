//! A server's settings.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::{Server, invalid};
use crate::rt::ThreadConfig;

/// The most messages that a queue can be made for: two gigabytes of them.
const CAPACITY_LIMIT: usize = 1 << 24;

/// Sets up a [`Server`]. Nothing listens unless it is asked for here.
///
/// ```
/// use std::time::Duration;
///
/// let server = hazq::telemetry::Server::builder()
///     .tcp(0)
///     .prometheus("127.0.0.1:0")
///     .snapshot_interval(Duration::from_millis(250))
///     .build()?;
/// assert!(server.tcp_addr().unwrap().ip().is_loopback());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) unix: Option<PathBuf>,
    pub(super) tcp: Option<String>,
    pub(super) prometheus: Option<String>,
    pub(super) snapshot_interval: Duration,
    pub(super) queue_capacity: usize,
    pub(super) request_capacity: usize,
    pub(super) max_request_len: usize,
    pub(super) max_clients: usize,
    pub(super) high_water_mark: usize,
    pub(super) socket_buffer: Option<usize>,
    pub(super) thread: ThreadConfig,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            unix: None,
            tcp: None,
            prometheus: None,
            snapshot_interval: Duration::from_secs(1),
            queue_capacity: 8192,
            request_capacity: 256,
            max_request_len: 4096,
            max_clients: 64,
            high_water_mark: 4 << 20,
            socket_buffer: None,
            thread: ThreadConfig::new(),
        }
    }
}

impl Builder {
    /// Serves JSON lines on a Unix socket that only its owner can use. A socket left behind by a
    /// dead process is replaced; anything else at the path is an error. Shutdown removes it.
    pub fn unix(mut self, path: impl Into<PathBuf>) -> Self {
        self.unix = Some(path.into());
        self
    }

    /// Serves JSON lines on TCP, to anyone who can connect. The address is `"host:port"`, a
    /// `SocketAddr`, or a bare port, which means 127.0.0.1. Port 0 picks a free one.
    pub fn tcp(mut self, address: impl Display) -> Self {
        self.tcp = Some(address.to_string());
        self
    }

    /// Serves Prometheus text over HTTP at `/metrics`. The address is as for [`tcp`](Self::tcp).
    pub fn prometheus(mut self, address: impl Display) -> Self {
        self.prometheus = Some(address.to_string());
        self
    }

    /// How often clients get a snapshot of the metrics: every second by default, and at most every
    /// millisecond. With `Duration::MAX` they get only the last one, at shutdown.
    pub fn snapshot_interval(mut self, interval: Duration) -> Self {
        self.snapshot_interval = interval;
        self
    }

    /// How many events and replies may wait for the I/O thread: 8,192 by default. Room for them is
    /// allocated at the start.
    pub fn queue_capacity(mut self, messages: usize) -> Self {
        self.queue_capacity = messages;
        self
    }

    /// How many requests may wait for the program: 256 by default. More are answered with an error.
    pub fn request_capacity(mut self, requests: usize) -> Self {
        self.request_capacity = requests;
        self
    }

    /// The longest request line: 4,096 bytes by default. A longer one is answered with an error.
    pub fn max_request_len(mut self, bytes: usize) -> Self {
        self.max_request_len = bytes;
        self
    }

    /// How many clients may read JSON lines at once: 64 by default. More are sent an error and
    /// disconnected. The same number of HTTP connections is allowed besides.
    pub fn max_clients(mut self, clients: usize) -> Self {
        self.max_clients = clients;
        self
    }

    /// How far a client may fall behind before it is disconnected: 4 MiB by default, on top of its
    /// socket's buffer and one snapshot.
    pub fn high_water_mark(mut self, bytes: usize) -> Self {
        self.high_water_mark = bytes;
        self
    }

    /// The kernel's send buffer for each connection (`SO_SNDBUF`), instead of the system's choice.
    pub fn socket_buffer(mut self, bytes: usize) -> Self {
        self.socket_buffer = Some(bytes);
        self
    }

    /// Configures the I/O thread. It inherits its CPUs from the thread that builds the server, but
    /// has a real-time priority only if one is given here.
    pub fn thread(mut self, config: ThreadConfig) -> Self {
        self.thread = config;
        self
    }

    /// Opens the sockets and starts the I/O thread.
    pub fn build(self) -> io::Result<Server> {
        for (setting, value, most) in [
            ("queue_capacity", self.queue_capacity, CAPACITY_LIMIT),
            ("request_capacity", self.request_capacity, CAPACITY_LIMIT),
            ("max_request_len", self.max_request_len, usize::MAX),
            ("max_clients", self.max_clients, usize::MAX),
            ("high_water_mark", self.high_water_mark, usize::MAX),
            (
                "socket_buffer",
                self.socket_buffer.unwrap_or(1),
                i32::MAX as usize,
            ),
        ] {
            if value == 0 {
                return Err(invalid(format!("{setting} must not be zero")));
            }
            if value > most {
                return Err(invalid(format!("{setting} must be at most {most}")));
            }
        }
        if self.snapshot_interval < Duration::from_millis(1) {
            return Err(invalid("snapshot_interval must be at least a millisecond"));
        }
        Server::start(self)
    }
}
