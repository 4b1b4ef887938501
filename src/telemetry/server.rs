//! The owner of the I/O thread.

use std::net::SocketAddr;
use std::ops::Deref;
use std::{io, mem, panic};

use super::io::{Listener, Protocol, Reactor};
use super::{Builder, Telemetry};
use crate::channel;
use crate::rt::{JoinHandle, Policy};

/// A running debug server. It dereferences to its [`Telemetry`] handle, and shuts down on drop.
#[derive(Debug)]
#[must_use = "dropping a server shuts it down"]
pub struct Server {
    telemetry: Telemetry,
    tcp_addr: Option<SocketAddr>,
    prometheus_addr: Option<SocketAddr>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Server {
    /// Starts with the default settings, under which nothing listens.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn start(settings: Builder) -> io::Result<Self> {
        let bind = |address: &Option<String>, protocol| {
            let listener = address.as_ref().map(|it| Listener::tcp(it, protocol));
            listener.transpose()
        };
        let tcp = bind(&settings.tcp, Protocol::JsonLines)?;
        let prometheus = bind(&settings.prometheus, Protocol::Http)?;
        let unix = settings.unix.as_deref().map(Listener::unix).transpose()?;
        let tcp_addr = tcp.as_ref().and_then(Listener::address);
        let prometheus_addr = prometheus.as_ref().and_then(Listener::address);
        let listeners = [tcp, prometheus, unix].into_iter().flatten().collect();

        let (requests, received) = channel::bounded(settings.request_capacity);
        let mut config = settings.thread.clone();
        let telemetry = Telemetry::new(settings, received)?;
        let reactor = Reactor::new(telemetry.0.clone(), listeners, requests)?;

        config.name.get_or_insert("hazq-telemetry".to_owned());
        if Policy::current()?.is_real_time() {
            config.policy.get_or_insert(Policy::Normal);
        }
        Ok(Self {
            thread: Some(config.spawn(|| reactor.run())?),
            telemetry,
            tcp_addr,
            prometheus_addr,
        })
    }

    /// A handle for other threads. It stays safe to use after the server has shut down.
    pub fn handle(&self) -> Telemetry {
        self.telemetry.clone()
    }

    /// Where JSON lines are served on TCP, if they are.
    pub fn tcp_addr(&self) -> Option<SocketAddr> {
        self.tcp_addr
    }

    /// Where `/metrics` is served, if it is.
    pub fn prometheus_addr(&self) -> Option<SocketAddr> {
        self.prometheus_addr
    }

    /// Sends what is queued and a last snapshot, gives slow clients a quarter of a second to take
    /// them, and joins the I/O thread. Returns the error that stopped that thread early, if any.
    ///
    /// In a forked child this does nothing, and neither does dropping the server.
    pub fn shutdown(mut self) -> io::Result<()> {
        self.stop()
            .unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    fn stop(&mut self) -> std::thread::Result<io::Result<()>> {
        if self.telemetry.0.origin.has_forked() {
            // The thread is not in this process, and the descriptor that wakes it is shared.
            mem::forget(self.thread.take());
            return Ok(Ok(()));
        }
        self.telemetry.0.mailbox.queue.raw.close();
        self.telemetry.0.mail.signal();
        self.thread.take().map_or(Ok(Ok(())), JoinHandle::join)
    }
}

impl Deref for Server {
    type Target = Telemetry;

    fn deref(&self) -> &Telemetry {
        &self.telemetry
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
