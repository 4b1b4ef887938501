//! The event loop. Each turn does a bounded share of every kind of work, so none starves another.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem};

use super::clients::Clients;
use super::connection::Connection;
use super::listener::{Listener, Protocol};
use super::scrapers::Scrapers;
use crate::channel::Sender;
use crate::sys::event::{Epoll, Interest};
use crate::sys::net;
use crate::telemetry::handle::ServerState;
use crate::telemetry::metrics::Interval;
use crate::telemetry::wire::json::Line;
use crate::telemetry::{ClientId, Request};

/// Messages delivered, and descriptors served, in one turn.
const BATCH: usize = 256;
/// How long the thread waits for more messages before it asks to be woken. A sender that is back
/// within this time, such as a 1 kHz loop, makes no system call.
const LINGER: Duration = Duration::from_millis(2);
/// How long the listeners are ignored when a connection cannot be accepted.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long shutdown waits for clients to take what is left.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(250);

// Epoll tokens. Those of connections count up from 1 and are never reused, so an event for a
// closed connection finds nothing.
const MAIL: u64 = u64::MAX;
const FIRST_LISTENER: u64 = 1 << 63;

pub(crate) struct Reactor {
    shared: Arc<ServerState>,
    epoll: Arc<Epoll>,
    listeners: Vec<Listener>,
    /// When to watch the listeners again, while they are ignored.
    pause_end: Option<Instant>,
    last_token: u64,
    clients: Clients,
    scrapers: Scrapers,
    last_snapshot: Instant,
    /// `None` while there are no clients, so that an unwatched program is never woken.
    next_snapshot: Option<Instant>,
    /// The count of dropped messages that clients were last told.
    reported_drops: u64,
}

impl Reactor {
    pub(crate) fn new(
        shared: Arc<ServerState>,
        listeners: Vec<Listener>,
        requests: Sender<Request>,
    ) -> io::Result<Self> {
        let epoll = Epoll::new()?;
        epoll.add(&shared.mail, MAIL, Interest::IN)?;
        for (listener, token) in listeners.iter().zip(FIRST_LISTENER..) {
            epoll.add(&listener.socket, token, Interest::IN)?;
        }
        Ok(Self {
            epoll: Arc::new(epoll),
            listeners,
            pause_end: None,
            last_token: 0,
            clients: Clients::new(Arc::clone(&shared), requests),
            scrapers: Scrapers::new(Arc::clone(&shared)),
            last_snapshot: Instant::now(),
            next_snapshot: None,
            reported_drops: 0,
            shared,
        })
    }

    pub(crate) fn run(mut self) -> io::Result<()> {
        let served = self.serve();
        // After an error it is still open.
        self.shared.mailbox.queue.raw.close();
        served.and_then(|()| self.shut_down())
    }

    fn serve(&mut self) -> io::Result<()> {
        while !self.shared.mailbox.queue.raw.is_closed() {
            let delivered = self.deliver_mail();
            let until_due = self.do_timed_work()?;
            self.flush();
            let for_mail = match delivered {
                0 if self.shared.mailbox.may_sleep(self.reported_drops) => None,
                1..BATCH => Some(LINGER),
                _ => Some(Duration::ZERO),
            };
            self.wait_and_dispatch(for_mail.into_iter().chain(until_due).min())?;
        }
        Ok(())
    }

    /// Ends a pause and sends a snapshot if they are due. Returns the time until either is next.
    fn do_timed_work(&mut self) -> io::Result<Option<Duration>> {
        let now = Instant::now();
        if self.pause_end.take_if(|end| *end <= now).is_some() {
            self.watch_listeners(true)?;
        }
        let due = self.next_snapshot.take_if(|due| *due <= now);
        if due.is_some() {
            self.send_snapshot();
        }
        // Counted from when the last was due, so that they do not drift, unless that is a whole
        // interval ago.
        let after = |start: Instant| start.checked_add(self.shared.settings.snapshot_interval);
        let next = due
            .and_then(after)
            .filter(|&next| next > now)
            .or(after(now));
        self.next_snapshot = (self.next_snapshot.or(next)).filter(|_| !self.clients.is_empty());
        let earliest = self.pause_end.into_iter().chain(self.next_snapshot).min();
        Ok(earliest.map(|time| time.saturating_duration_since(Instant::now())))
    }

    /// Sends what is left in the closed queue, and a last snapshot.
    fn shut_down(&mut self) -> io::Result<()> {
        self.watch_listeners(false)?;
        self.listeners.clear();
        while self.deliver_mail() > 0 {
            self.flush();
        }
        self.send_snapshot();
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        loop {
            self.flush();
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !(self.clients.have_backlog() || self.scrapers.have_backlog()) {
                return Ok(());
            }
            self.wait_and_dispatch(Some(left))?;
        }
    }

    fn wait_and_dispatch(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let events = self.epoll.wait::<BATCH>(timeout)?;
        self.shared.mailbox.doorbell.disarm();
        for (token, ready) in events {
            match token {
                MAIL => self.shared.mail.take(),
                FIRST_LISTENER.. => self.accept((token - FIRST_LISTENER) as usize)?,
                _ => {
                    self.clients.ready(ClientId(token), ready);
                    self.scrapers.ready(token, ready);
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) {
        self.clients.flush();
        self.scrapers.flush();
    }

    /// Takes one connection a turn, so that a burst of them cannot outrun their own hang-ups.
    fn accept(&mut self, listener: usize) -> io::Result<()> {
        let listener = &self.listeners[listener];
        let token = self.last_token + 1;
        let socket = listener.accept(self.shared.settings.socket_buffer);
        match socket.and_then(|socket| Connection::new(socket, &self.epoll, token)) {
            Ok(connection) => {
                self.last_token = token;
                match listener.protocol {
                    Protocol::JsonLines => self.clients.admit(ClientId(token), connection),
                    Protocol::Http => self.scrapers.admit(token, connection),
                }
            }
            Err(error) if net::concerns_one_connection(&error) => {}
            // Most likely out of descriptors. The listener stays readable, and would spin the loop.
            Err(_) => {
                self.watch_listeners(false)?;
                self.pause_end = Some(Instant::now() + ACCEPT_PAUSE);
            }
        }
        Ok(())
    }

    fn watch_listeners(&self, watch: bool) -> io::Result<()> {
        // `ET` alone asks for nothing.
        let interest = if watch { Interest::IN } else { Interest::ET };
        let mut listeners = self.listeners.iter().zip(FIRST_LISTENER..);
        listeners.try_for_each(|(it, token)| self.epoll.modify(&it.socket, token, interest))
    }

    /// Hands a batch of messages to their clients, and returns its size.
    fn deliver_mail(&mut self) -> usize {
        let mut delivered = 0;
        let mail = self.shared.mailbox.queue.try_iter();
        for message in mail.take(BATCH) {
            match message.to {
                None => self.clients.broadcast(Line::Message(&message)),
                Some(client) if self.clients.send(client, Line::Message(&message)) => {}
                Some(_) => self.shared.own.replies_undelivered.increment(),
            }
            delivered += 1;
        }
        let stats = self.shared.own.read();
        if mem::replace(&mut self.reported_drops, stats.messages_dropped) != self.reported_drops {
            self.clients.broadcast(Line::Drops(stats));
        }
        delivered
    }

    fn send_snapshot(&mut self) {
        if self.clients.is_empty() {
            return;
        }
        let now = Instant::now();
        let interval = now - mem::replace(&mut self.last_snapshot, now);
        let readings = self.shared.registry.read(Interval::End);
        self.clients.broadcast(Line::Snapshot(interval, &readings));
    }
}
