//! The handle through which the program's threads reach a server.

use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use super::attach::Attachments;
use super::mailbox::Mailbox;
use super::message::{Message, Text};
use super::metrics::Registry;
use super::stats::OwnMetrics;
use super::wire::json;
use super::{Builder, ClientId, Counter, Dropped, Gauge, Histogram, Metric, Request, Stats};
use crate::channel::Receiver;
use crate::sys::event::EventFd;
use crate::sys::fork::Origin;
use crate::timer;

/// What the handles and the I/O thread share.
pub(super) struct ServerState {
    pub(super) settings: Builder,
    pub(super) registry: Registry,
    pub(super) own: OwnMetrics,
    pub(super) mailbox: Mailbox<Message>,
    /// Signalled when there is mail and the I/O thread sleeps, and when the mailbox has been closed.
    pub(super) mail: EventFd,
    requests: Receiver<Request>,
    attachments: Attachments,
    pub(super) origin: Origin,
}

/// A cloneable handle to a [`Server`](super::Server), for any thread.
///
/// Register metrics during set-up, since that locks and allocates. Recording to them, and sending
/// events and replies, never waits.
#[derive(Clone)]
pub struct Telemetry(pub(super) Arc<ServerState>);

impl Telemetry {
    pub(super) fn new(settings: Builder, requests: Receiver<Request>) -> io::Result<Self> {
        let registry = Registry::default();
        let own = OwnMetrics::register(&registry)?;
        Ok(Self(Arc::new(ServerState {
            mailbox: Mailbox::new(settings.queue_capacity, own.messages_dropped.clone()),
            mail: EventFd::new()?,
            attachments: Attachments::default(),
            origin: Origin::this_process(),
            settings,
            registry,
            own,
            requests,
        })))
    }

    /// The counter with this name and these labels, which is made if it is new.
    ///
    /// Fails if the name is blank, belongs to another kind of metric, or looks the same to
    /// Prometheus as another name; or if a label's key is not one that Prometheus allows.
    pub fn counter(&self, metric: impl Into<Metric>) -> io::Result<Counter> {
        self.0.registry.counter(metric.into())
    }

    /// As [`counter`](Self::counter), for a gauge.
    pub fn gauge(&self, metric: impl Into<Metric>) -> io::Result<Gauge> {
        self.0.registry.gauge(metric.into())
    }

    /// As [`counter`](Self::counter), for a histogram.
    pub fn histogram(&self, metric: impl Into<Metric>) -> io::Result<Histogram> {
        self.0.registry.histogram(metric.into())
    }

    /// Stops showing the series with this name and these labels, and says whether there was one.
    /// The name stays reserved for its kind of metric.
    pub fn remove(&self, metric: impl Into<Metric>) -> bool {
        self.0.registry.remove(&metric.into())
    }

    /// Shows a scheduler's lateness, run time, depth and counts as metrics, labelled with `name`.
    /// It replaces any scheduler attached under that name.
    ///
    /// ```
    /// let server = hazq::telemetry::Server::builder().build()?;
    /// let scheduler = hazq::timer::Scheduler::new(1)?;
    /// server.attach("control", &scheduler)?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn attach(&self, name: &str, scheduler: &timer::Handle) -> io::Result<()> {
        self.0.attachments.attach(&self.0.registry, name, scheduler)
    }

    /// Undoes [`attach`](Self::attach), and says whether there was a scheduler of that name.
    pub fn detach(&self, name: &str) -> bool {
        self.0.attachments.detach(&self.0.registry, name)
    }

    /// Sends `text` to every client, or drops and counts it. Never waits.
    ///
    /// Text of up to 100 bytes is formatted without allocating, so pass `format_args!` rather than
    /// a new `String`. The only system call is to wake the I/O thread if it sleeps. The queue
    /// itself allocates only as [`ArrayQueue`](crate::ArrayQueue) describes.
    ///
    /// ```
    /// let server = hazq::telemetry::Server::builder().build()?;
    /// server.event(format_args!("order {} filled", 7))?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn event(&self, text: impl Display) -> Result<(), Dropped> {
        self.send(None, text)
    }

    /// As [`event`](Self::event), to one client. If that client has gone, nobody gets it.
    pub fn reply(&self, client: ClientId, text: impl Display) -> Result<(), Dropped> {
        self.send(Some(client), text)
    }

    fn send(&self, to: Option<ClientId>, text: impl Display) -> Result<(), Dropped> {
        if self.0.origin.has_forked() {
            return Err(Dropped::Forked);
        }
        let time = json::now();
        let message = Text::format(text).map(|text| Message { to, time, text });
        self.0.mailbox.post(message, || {
            self.0.own.wakeups.increment();
            self.0.mail.signal();
        })
    }

    /// The lines that clients send. Poll it, or block on it until the server shuts down.
    ///
    /// ```
    /// let server = hazq::telemetry::Server::builder().tcp(0).build()?;
    /// let telemetry = server.handle();
    /// let answering = std::thread::spawn(move || {
    ///     for request in telemetry.requests() {
    ///         let _ = telemetry.reply(request.client, request.line.to_uppercase());
    ///     }
    /// });
    /// server.shutdown()?;
    /// answering.join().unwrap();
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn requests(&self) -> &Receiver<Request> {
        &self.0.requests
    }

    /// What the server has dropped and refused so far.
    pub fn stats(&self) -> Stats {
        self.0.own.read()
    }
}

impl fmt::Debug for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Telemetry").field(&self.stats()).finish()
    }
}
