//! The server's account of itself.

use std::io;

use super::metrics::Registry;
use super::{Counter, Gauge, Metric};

/// What a server has dropped and refused. Each field is also a metric, named `telemetry_<field>`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Clients connected now.
    pub clients: u64,
    /// Clients disconnected for falling behind.
    pub clients_dropped: u64,
    /// Connections turned away at a limit.
    pub clients_refused: u64,
    /// Events and replies that returned [`Dropped`](super::Dropped).
    pub messages_dropped: u64,
    /// Replies whose client had gone.
    pub replies_undelivered: u64,
    /// Request lines answered with an error.
    pub requests_refused: u64,
    /// System calls that senders made to wake the I/O thread.
    pub wakeups: u64,
}

/// The metrics behind [`Stats`].
pub(super) struct OwnMetrics {
    pub(super) clients: Gauge,
    pub(super) clients_dropped: Counter,
    pub(super) clients_refused: Counter,
    pub(super) messages_dropped: Counter,
    pub(super) replies_undelivered: Counter,
    pub(super) requests_refused: Counter,
    pub(super) wakeups: Counter,
}

impl OwnMetrics {
    pub(super) fn register(registry: &Registry) -> io::Result<Self> {
        let metric = |name, help| Metric::new(format!("telemetry_{name}")).help(help);
        let counter = |name, help| registry.counter(metric(name, help));
        Ok(Self {
            clients: registry.gauge(metric("clients", "Clients connected now"))?,
            clients_dropped: counter("clients_dropped", "Clients that fell too far behind")?,
            clients_refused: counter("clients_refused", "Connections turned away at a limit")?,
            messages_dropped: counter("messages_dropped", "Events and replies never queued")?,
            replies_undelivered: counter("replies_undelivered", "Replies whose client had gone")?,
            requests_refused: counter("requests_refused", "Requests answered with an error")?,
            wakeups: counter("wakeups", "System calls made to wake the I/O thread")?,
        })
    }

    pub(super) fn read(&self) -> Stats {
        Stats {
            clients: self.clients.get() as u64,
            clients_dropped: self.clients_dropped.get(),
            clients_refused: self.clients_refused.get(),
            messages_dropped: self.messages_dropped.get(),
            replies_undelivered: self.replies_undelivered.get(),
            requests_refused: self.requests_refused.get(),
            wakeups: self.wakeups.get(),
        }
    }
}
